"""An explanation as a table for the terminal, and as HTML."""

import math
from collections.abc import Iterable, Sequence
from html import escape

from ngramkit.explanation.factors import Factor, conditional
from ngramkit.text.display import shown

_HEADINGS = ("factor", "probability", "bits", "from")
_DARKEST_BITS = 20
_CELL = "padding:2px 14px 2px 0;text-align:{};vertical-align:top"


def number(log_prob: float) -> str:
    """Return 10^log_prob to four digits, even where it is too small for a float."""
    if not math.isfinite(log_prob) or abs(log_prob) < 300:
        return f"{10**log_prob:.4g}"
    return f"{10 ** (log_prob % 1):.4g}e{math.floor(log_prob)}"


def as_text(factors: Sequence[Factor], summary: Sequence[str]) -> str:
    rows = [_HEADINGS, *map(_row, factors)]
    width = max(len(row[0]) for row in rows)
    lines = [f"{name:<{width}}  {prob:>11}  {bits:>6}  {work}" for name, prob, bits, work in rows]
    return "\n".join([*lines, *map(shown, summary)])


def as_html(factors: Sequence[Factor], summary: Sequence[str]) -> str:
    """Return a fragment with its styles inline, as notebooks need."""
    words = " ".join(
        _chip(factor.token, factor.surprisal, f"{factor.surprisal:.2f} bits") for factor in factors
    )
    key = " ".join(_chip(str(bits), bits, "") for bits in range(0, _DARKEST_BITS + 1, 5))
    rows = [_html_row("th", _HEADINGS), *(_html_row("td", _row(factor)) for factor in factors)]
    notes = escape("\n".join(map(shown, summary)))
    return (
        f'<div style="font-family:sans-serif;margin-bottom:2em">'
        f'<p style="font-size:1.3em;line-height:1.9">{words}</p>'
        f'<p style="font-size:.8em">Surprisal in bits: {key}</p>'
        f'<table style="border-collapse:collapse">{"".join(rows)}</table>'
        f'<p style="white-space:pre-wrap">{notes}</p></div>'
    )


def as_page(fragments: Iterable[str]) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width"><title>Surprisal, word by word</title>'
        '</head>\n<body style="margin:2em">\n' + "\n".join(fragments) + "\n</body></html>\n"
    )


def _row(factor: Factor) -> tuple[str, str, str, str]:
    name = conditional([*factor.context, factor.token])
    return shown(name), number(factor.log_prob), f"{factor.surprisal:.2f}", shown(factor.working)


def _html_row(tag: str, cells: Sequence[str]) -> str:
    sides = ("left", "right", "right", "left")
    parts = (
        f'<{tag} style="{_CELL.format(side)}">{escape(text)}</{tag}>'
        for side, text in zip(sides, cells, strict=True)
    )
    return f"<tr>{''.join(parts)}</tr>"


def _chip(text: str, bits: float, title: str) -> str:
    """One hue that darkens with surprisal, so that it reads without colour vision too."""
    lightness = 97 - 45 * min(max(bits, 0) / _DARKEST_BITS, 1)
    style = f"background:hsl(20,95%,{lightness:.0f}%);color:#000;padding:3px 6px;border-radius:4px"
    return f'<bdi style="{style}" title="{title}">{escape(shown(text))}</bdi>'
