"""The README's chart, drawn from the rows that against_kenlm.py publishes."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def draw_speed_ups(rows: Sequence[str], text: str, path: Path) -> None:
    cells = [[cell.strip(" *") for cell in row.replace("`", "").split("|")[1:-1]] for row in rows]
    found = {row[0]: float(row[-1].removesuffix("x")) for row in cells if row[1] == text}
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(found), list(found.values())), fmt="%.1fx", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel("times KenLM's speed: order 5, 10 million words, two cores")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
