"""SentencePiece and Hugging Face tokenizers, from the bytes of their files."""

import re
from importlib import import_module
from typing import Any

from ngramkit.errors import NgramkitError, OptionError
from ngramkit.text.blocks import PADDING

SENTENCEPIECE, HUGGING_FACE = "sentencepiece", "huggingface"

_MARKED = re.compile(r"(?s)(\s*<s>\s+)?(.*?)(\s+</s>\s*)?")


class Subwords:
    def __init__(self, kind: str, file: bytes) -> None:
        self._is_sentencepiece = kind == SENTENCEPIECE
        package = "sentencepiece" if self._is_sentencepiece else "tokenizers"
        try:
            library = import_module(package)
        except ImportError as cause:
            raise NgramkitError(f"this tokenizer needs a package: pip install {package}") from cause
        try:
            self._model: Any = (
                library.SentencePieceProcessor(model_proto=file)
                if self._is_sentencepiece
                else library.Tokenizer.from_buffer(file)
            )
            if not self._is_sentencepiece:  # those are for a neural model's window
                self._model.no_truncation()
                self._model.no_padding()
            self._pieces(["a"])
        except Exception as cause:  # both libraries raise plain ones
            raise OptionError(
                "the tokenizer file is neither a SentencePiece model nor a Hugging Face "
                "tokenizer.json that can be read."
            ) from cause

    def cut(self, data: bytes) -> bytes:
        """Return padded lines with spaces between their pieces. Markers around a line stay."""
        lines = [_markers_apart(line) for line in data.decode().split("\n")[:-1]]
        cut = self._pieces([" ".join(middle.split()) for _, middle, _ in lines])
        text = "".join(
            f"{opening} {' '.join(pieces)} {closing}\n"
            for (opening, _, closing), pieces in zip(lines, cut, strict=True)
        )
        return text.encode() + PADDING

    def join(self, pieces: list[str]) -> str:
        if self._is_sentencepiece:
            return str(self._model.decode_pieces(pieces)) if pieces else ""
        decoder = self._model.decoder
        return str(decoder.decode(pieces)) if decoder else " ".join(pieces)

    def _pieces(self, lines: list[str]) -> Any:
        if self._is_sentencepiece:
            return self._model.encode(lines, out_type=str, num_threads=1)
        return [line.tokens for line in self._model.encode_batch(lines, add_special_tokens=False)]


def _markers_apart(line: str) -> tuple[str, ...]:
    match = _MARKED.fullmatch(f" {line} ") if "s>" in line else None
    return match.groups("") if match else ("", line, "")
