"""The figure of a comparison: Score and SR of each row, with its interval and its seeds."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shopfloor.errors import UsageError, require_extra
from shopfloor.evaluation.compare.formats import MAIN_MEASURES, footnotes, marks_of, titles, trial_sentences
from shopfloor.evaluation.tables import printable_line
from shopfloor.storage.files import replacing

# For each kind of file, the metadata that would differ between two drawings of one comparison.
_CHANGING_METADATA = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}
_AXIS_LABELS = {"average_reward": "Score (times 100)", "success_rate": "Success rate (%)"}
_STYLE = {
    "font.size": 9,
    # A name with two dollar signs is no formula.
    "text.parse_math": False,
    "text.usetex": False,
    # Conferences refuse the default, Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "shopfloor",
}
_COLOUR = "#1d4ed8"
_GREY = "#6b7280"
_TITLE_WIDTH = 32
_FOOTNOTE_WIDTH = 112


def save_figure(comparison: Mapping[str, Any], path: Path) -> None:
    """Draw a comparison to a file, whose suffix gives the format."""
    suffix = path.suffix.lower()
    if suffix not in _CHANGING_METADATA:
        raise UsageError(f"Cannot draw a figure to {path}. End its name in one of: {', '.join(_CHANGING_METADATA)}.")
    with require_extra("matplotlib", "plot").rc_context(_STYLE):
        figure = _draw(comparison)
        with replacing(path) as file:
            figure.savefig(file, format=suffix[1:], dpi=200, metadata=_CHANGING_METADATA[suffix])


def _draw(comparison: Mapping[str, Any]) -> Any:
    rows = comparison["runs"]
    marks = footnotes(rows)
    names = []
    for title, row in zip(titles(rows), rows, strict=True):
        marked = f"{title} {_bracketed(marks_of(row, marks))}"
        names.append(textwrap.fill(printable_line(marked), _TITLE_WIDTH))
    remarks = [*trial_sentences(comparison["trial"]), *(f"{_bracketed(mark)} {text}" for text, mark in marks.items())]
    lines = [line for remark in remarks for line in textwrap.wrap(printable_line(remark), _FOOTNOTE_WIDTH)]
    row_inches = 0.17 + 0.15 * max(name.count("\n") + 1 for name in names)
    size = (6.5, 0.9 + row_inches * len(rows) + 0.14 * len(lines))
    figure = require_extra("matplotlib.figure", "plot").Figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, len(MAIN_MEASURES), sharey=True, gridspec_kw={"wspace": 0.08})
    legend: dict[str, Any] = {}
    for axes, measure in zip(panels, MAIN_MEASURES, strict=True):
        for place, row in enumerate(rows):
            legend |= _draw_row(axes, place, row[measure])
        axes.set_xlabel(_AXIS_LABELS[measure])
        axes.grid(axis="x", alpha=0.3)
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), names)
    panels[0].set_ylim(len(rows) - 0.4, -0.5)
    figure.legend(legend.values(), legend.keys(), loc="outside upper right", ncols=len(legend) or 1, frameon=False)
    if lines:
        figure.supxlabel("\n".join(lines), x=0.01, horizontalalignment="left", fontsize=7.5)
    return figure


def _bracketed(marks: str) -> str:
    return marks and f"[{marks}]"


def _draw_row(axes: Any, place: int, measure: Mapping[str, Any]) -> dict[str, Any]:
    """Draw one measure of a row. Gives its marks, by their words in the legend."""
    marks = {}

    def mark(words: str, values: list[float] | None, height: float = place, **style: Any) -> None:
        if values:
            (marks[words],) = axes.plot([100 * value for value in values], [height] * len(values), **style)

    if measure["value"] is None:
        mark("Bounds (incomplete)", measure["bounds"], color=_GREY, linestyle=":", marker="|")
        return marks
    mark("Mean", [measure["value"]], color=_COLOUR, linestyle="", marker="o", markersize=5)
    mark("95% interval", measure["interval"], color=_COLOUR)
    if len(seeds := measure["seed_values"]) > 1:
        mark("Seeds", seeds, place + 0.27, color=_GREY, linestyle="", marker="^", markersize=3.5, alpha=0.7)
    return marks
