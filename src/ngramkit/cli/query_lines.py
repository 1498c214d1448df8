"""The lines that `ngramkit query` prints: `word=id length score`, and each sentence's total."""

import numpy as np

from ngramkit.cli.token_table import write_byte, write_token
from ngramkit.scoring import Scored
from ngramkit.system.arrays import U8
from ngramkit.system.decimals import MOST_FLOAT_BYTES, shortest_digits, write_float32, write_whole
from ngramkit.system.jit import helper, kernel, signed
from ngramkit.text.blocks import Block
from ngramkit.text.display import shown_in_bulk
from ngramkit.text.markers import UNK
from ngramkit.text.splitting import Spans, split
from ngramkit.text.tokenizers import Tokenizer

_EQUALS, _SPACE, _TAB, _NEWLINE = map(int, b"= \t\n")
_TOTAL, _OOV = (np.frombuffer(label, np.uint8) for label in (b"Total: ", b" OOV: "))
_LOG_ZERO = -99.0


def query_lines(
    block: Block, scored: Scored, tokenizer: Tokenizer, words: bool, totals: bool, escaped: bool
) -> bytes:
    data = tokenizer.prepare(block)[0]
    if escaped:
        data = shown_in_bulk(data, keep=tokenizer.separators.encode())
    spans = split(data, tokenizer.lines, block.line_count)
    tokens = int(scored.framed.starts[block.line_count])
    out = np.empty(len(data) + (tokens + 1) * 2 * MOST_FLOAT_BYTES, np.uint8)
    return out[: _write(data, spans, scored, words, totals, out)].tobytes()


@helper
def _write_score(out: U8, at: int, score: float) -> int:
    value = np.float32(score if abs(score) < 1e38 else _LOG_ZERO)
    digits, decimals = shortest_digits(value)
    return write_float32(out, at, value, digits, decimals)


@helper
def _write_label(out: U8, at: int, label: U8) -> int:
    for index in range(len(label)):
        out[at + index] = label[index]
    return at + len(label)


@kernel
def _write(data: bytes, spans: Spans, scored: Scored, words: bool, totals: bool, out: U8) -> int:
    framed, scores, _ = scored
    at = 0
    for sentence in range(len(scored.totals)):
        first = signed(framed.starts[sentence]) + 1
        unknown = 0
        for index in range(first, framed.starts[sentence + 1]):
            word = signed(framed.ids[index])
            unknown += word == UNK
            if words:
                at = write_token(
                    out, at, data, spans, framed.first_words[sentence] + index - first, word
                )
                at = write_whole(out, write_byte(out, at, _EQUALS), word)
                at = write_whole(out, write_byte(out, at, _SPACE), signed(scores.lengths[index]))
                at = _write_score(out, write_byte(out, at, _SPACE), scores.log_probs[index])
                at = write_byte(out, at, _TAB)
        if totals:
            at = _write_score(out, _write_label(out, at, _TOTAL), scored.totals[sentence])
            at = write_byte(out, write_whole(out, _write_label(out, at, _OOV), unknown), _NEWLINE)
    return at
