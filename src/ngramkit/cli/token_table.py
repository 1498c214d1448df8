"""The table that `ngramkit score --tokens` prints: tab-separated, one row per token."""

import numpy as np

from ngramkit.results import BITS_PER_LOG10
from ngramkit.scoring import Scored
from ngramkit.system.arrays import U8
from ngramkit.system.decimals import MOST_FLOAT_BYTES, write_fixed, write_whole
from ngramkit.system.intrinsics import load8, store8
from ngramkit.system.jit import helper, kernel, signed, unsigned
from ngramkit.text.blocks import Block
from ngramkit.text.display import as_cells
from ngramkit.text.markers import EOS, UNK
from ngramkit.text.splitting import Spans, split
from ngramkit.text.tokenizers import Tokenizer

HEADER = b"line\ttoken\tlog_prob\tngram_length\toov\tsurprisal\n"

_DECIMALS = 6
_MOST_ROW_BYTES = 80  # besides the token
_TAB, _NEWLINE, _MINUS = b"\t\n-"
_END_MARKER = unsigned(int.from_bytes(b"</s>", "little"))
_INF = unsigned(int.from_bytes(b"inf", "little"))


def token_rows(
    block: Block, scored: Scored, first_line: int, tokenizer: Tokenizer, factor: float
) -> bytes:
    """Return a scored block's rows, with scores multiplied by `factor`."""
    data = tokenizer.prepare(block)[0]
    for separator in tokenizer.separators.replace("\n", "").encode():
        data = data.replace(bytes([separator]), b" ")
    data = as_cells(data)
    spans = split(data, tokenizer.lines, block.line_count)
    rows = int(scored.framed.starts[block.line_count])
    out = np.empty(len(data) + rows * _MOST_ROW_BYTES + MOST_FLOAT_BYTES, np.uint8)
    return out[: _write_rows(data, spans, scored, first_line, factor, out)].tobytes()


@helper
def _write_score(out: U8, at: int, value: float) -> int:
    if abs(value) < 1e10:
        return write_fixed(out, at, value, _DECIMALS)
    out[at] = _MINUS
    at += value < 0
    store8(out, at, _INF)
    return at + 3


@helper
def write_byte(out: U8, at: int, byte: int) -> int:
    out[at] = byte
    return at + 1


@helper
def write_token(out: U8, at: int, data: bytes, spans: Spans, span: int, word: int) -> int:
    """Write a token as it was typed. `</s>` was not."""
    if word == EOS:
        store8(out, at, _END_MARKER)
        return at + 4
    start = signed(spans.starts[span])
    size = signed(spans.ends[span]) - start
    for done in range(0, size, 8):
        store8(out, at + done, load8(data, start + done))
    return at + size


@kernel
def _write_rows(
    data: bytes,
    spans: Spans,
    scored: Scored,
    first_line: int,
    factor: float,
    out: U8,
) -> int:
    framed, scores, totals = scored
    tab = signed(_TAB)
    at = 0
    for sentence in range(len(totals)):
        word = signed(framed.first_words[sentence])
        for index in range(framed.starts[sentence] + 1, framed.starts[sentence + 1]):
            at = write_byte(out, write_whole(out, at, first_line + sentence), tab)
            at = write_token(out, at, data, spans, word, signed(framed.ids[index]))
            word += 1
            log_prob = scores.log_probs[index]
            at = _write_score(out, write_byte(out, at, tab), log_prob * factor)
            at = write_byte(out, at, tab)
            at = write_whole(out, at, signed(scores.lengths[index]))
            at = write_byte(out, at, tab)
            at = write_whole(out, at, signed(framed.ids[index] == UNK))
            at = _write_score(out, write_byte(out, at, tab), -log_prob * BITS_PER_LOG10)
            at = write_byte(out, at, signed(_NEWLINE))
    return at
