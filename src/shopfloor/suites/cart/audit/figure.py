"""An audit of evaluators as an SVG figure: what each passes of each kind of episode, and its confusion matrix."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from shopfloor.suites.cart.audit.evaluators import CheckAudit

# In pixels.
_MARGIN = 24
_LABELS = 270
_COLUMN = 150
_ROW = 34
_GAP = 4
_INK = "#1f2933"
_FAINT = "#52606d"
# Fill and ink. Blue and orange stay apart for colour-blind readers, and errors are also bold.
_SOUND = ("#dbeafe", "#1e3a8a")
_MISTAKEN = ("#c2410c", "#ffffff")


def render_figure(audit: CheckAudit) -> str:
    """The text of the SVG file."""
    kinds = audit.kinds
    top = _MARGIN + 84
    matrix_top = top + len(kinds) * _ROW + 20
    width = 2 * _MARGIN + _LABELS + len(audit.checks) * _COLUMN
    height = matrix_top + 2 * _ROW + _MARGIN
    title = f"Which checks can be trusted? {len(audit.cases):,} labelled episodes"
    parts = [
        f"<title>{title}</title>",
        '<rect width="100%" height="100%" rx="8" fill="#ffffff"/>',
        _text(_MARGIN, _MARGIN + 14, title, 'font-size="19" font-weight="bold"'),
        _text(_MARGIN, _MARGIN + 38, "Orange marks a wrong verdict. A positive is a pass.", f'fill="{_FAINT}"'),
        _text(_MARGIN, matrix_top + 20, "Passed: true and false positives"),
        _text(_MARGIN, matrix_top + _ROW + 20, "Failed: false and true negatives"),
    ]
    for number, row in enumerate(kinds):
        y = top + number * _ROW + 20
        parts.append(_text(_MARGIN, y, _short(row.kind, 26)))
        label = "should pass" if row.right else "should fail"
        parts.append(_text(_MARGIN + _LABELS - 12, y, label, f'text-anchor="end" font-size="12" fill="{_FAINT}"'))
    for number, check in enumerate(audit.checks):
        x = _MARGIN + _LABELS + number * _COLUMN
        heading = _short(check.rpartition(":")[2], 17)
        parts.append(_text(x + (_COLUMN - _GAP) // 2, top - 12, heading, 'text-anchor="middle" font-weight="bold"'))
        for place, row in enumerate(kinds):
            passed = row.passed[check]
            is_error = passed != (row.cases if row.right else 0)
            parts += _cell(x, top + place * _ROW, _COLUMN, f"{passed:,} of {row.cases:,} pass", is_error)
        for place, (cell, count) in enumerate(audit.matrix(check).items()):
            left = x + place % 2 * _COLUMN // 2
            y = matrix_top + place // 2 * _ROW
            parts += _cell(left, y, _COLUMN // 2, f"{cell} {count:,}", cell.startswith("F") and count > 0)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="{_INK}">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def _cell(x: int, y: int, width: int, words: str, is_error: bool) -> Iterator[str]:
    fill, ink = _MISTAKEN if is_error else _SOUND
    yield f'<rect x="{x}" y="{y}" width="{width - _GAP}" height="{_ROW - _GAP}" rx="4" fill="{fill}"/>'
    style = f'text-anchor="middle" font-size="13" fill="{ink}"' + (' font-weight="bold"' if is_error else "")
    yield _text(x + (width - _GAP) // 2, y + 20, words, style)


def _text(x: int, y: int, words: str, style: str = "") -> str:
    printable = "".join(character if character.isprintable() else " " for character in words)
    attributes = f'x="{x}" y="{y}" {style}'.rstrip()
    return f"<text {attributes}>{escape(printable)}</text>"


def _short(words: str, most: int) -> str:
    return words if len(words) <= most else f"{words[: most - 1]}…"
