"""SentencePiece and Hugging Face tokenizers, from the bytes of their files."""

import json
import re
from importlib import import_module
from typing import Any

from ngramkit.errors import NgramkitError, OptionError
from ngramkit.text.blocks import PADDING

SENTENCEPIECE, HUGGING_FACE = "sentencepiece", "huggingface"

_MARKED = re.compile(r"(?s)(\s*<s>\s+)?(.*?)(\s+</s>\s*)?")


class _SentencePiece:
    package = "sentencepiece"

    def __init__(self, library: Any, file: bytes) -> None:
        self._model = library.SentencePieceProcessor(model_proto=file)

    def pieces(self, lines: list[str]) -> Any:
        return self._model.encode(lines, out_type=str, num_threads=1)

    def join(self, pieces: list[str]) -> str:
        return str(self._model.decode_pieces(pieces)) if pieces else ""


class _HuggingFace:
    package = "tokenizers"

    def __init__(self, library: Any, file: bytes) -> None:
        settings = json.loads(file) | {"truncation": None, "padding": None}  # a neural model's
        model = library.Tokenizer.from_str(json.dumps(settings))
        self._model = model.compile() if hasattr(model, "compile") else model  # from version 1
        self._ids = self._model.get_vocab()
        self._spelling = {number: piece for piece, number in self._ids.items()}.__getitem__

    def pieces(self, lines: list[str]) -> Any:
        encoded = self._model.encode_batch(lines, add_special_tokens=False)
        return [map(self._spelling, line.ids) for line in encoded]

    def join(self, pieces: list[str]) -> str:
        ids = [self._ids[piece] for piece in pieces if piece in self._ids]
        return str(self._model.decode(ids, skip_special_tokens=False))


class Subwords:
    def __init__(self, kind: str, file: bytes) -> None:
        adapter = _SentencePiece if kind == SENTENCEPIECE else _HuggingFace
        try:
            library = import_module(adapter.package)
        except ImportError as cause:
            message = f"this tokenizer needs a package: pip install {adapter.package}"
            raise NgramkitError(message) from cause
        try:
            self._model = adapter(library, file)
            self._model.pieces(["a"])
        except Exception as cause:  # both libraries raise plain ones
            raise OptionError(
                "the tokenizer file is neither a SentencePiece model nor a Hugging Face "
                "tokenizer.json that can be read."
            ) from cause
        self.join = self._model.join

    def cut(self, data: bytes) -> bytes:
        """Return padded lines with spaces between their pieces. Markers around a line stay."""
        lines = [_markers_apart(line) for line in data.decode().split("\n")[:-1]]
        cut = self._model.pieces([" ".join(middle.split()) for _, middle, _ in lines])
        text = "".join(
            f"{opening} {' '.join(pieces)} {closing}\n"
            for (opening, _, closing), pieces in zip(lines, cut, strict=True)
        )
        return text.encode() + PADDING


def _markers_apart(line: str) -> tuple[str, ...]:
    match = _MARKED.fullmatch(f" {line} ") if "s>" in line else None
    return match.groups("") if match else ("", line, "")
