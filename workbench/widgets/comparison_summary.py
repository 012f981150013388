"""A comparison of two edits in a notebook. It is all static, so a saved notebook keeps it."""

from markupsafe import Markup

from ..api.comparison import HEADINGS, Comparison, Row
from ..api.template import definition_of
from . import listings, markup, palette, svg
from .summary import framed

_LEFT, _RIGHT, _TOP, _PITCH = 230, 560, 26, 20
#: A longer list shows only its extremes, so that a notebook stays small.
_MOST_ROWS = 30
_LONGEST_LABEL = 36
_STYLE = (
    ".wb-added { color: var(--wb-good); } .wb-removed { color: var(--wb-bad); } "
    ".wb-hunk { color: var(--wb-quiet); }"
)


def _shown(rows: list[Row]) -> list[Row]:
    if len(rows) <= _MOST_ROWS:
        return rows
    ranked = sorted(range(len(rows)), key=lambda index: rows[index].speedup or 0)
    return [rows[i] for i in sorted(ranked[: _MOST_ROWS // 2] + ranked[-_MOST_ROWS // 2 :])]


def _plot(rows: list[Row]) -> Markup:
    """A bar for each problem, from equal speed to its ratio on a log scale."""
    if not (ratios := [row.speedup for row in rows if row.speedup]):
        return Markup()
    low, high = min(1 / 1.1, *ratios), max(1.1, *ratios)
    middle, foot = svg.log_place(1, low, high, _LEFT, _RIGHT), _TOP + _PITCH * len(rows)
    parts = [svg.line([(middle, _TOP - 8), (middle, foot)], palette.QUIET, 'stroke-opacity="0.6"')]
    parts.append(svg.text(middle - 6, 12, "← slower", "end", palette.FAILED))
    parts.append(svg.text(middle + 6, 12, "faster →", "start", palette.BEST))
    for index, row in enumerate(rows):
        y, label = _TOP + _PITCH * index + 4, row.problem
        label = label if len(label) <= _LONGEST_LABEL else f"…{label[1 - _LONGEST_LABEL :]}"
        colour = palette.BEST if (row.speedup or 0) > 1 else palette.FAILED
        colour = palette.QUIET if row.tied or row.verdict == "right" else colour
        end = svg.log_place(row.speedup or 1, low, high, _LEFT, _RIGHT)
        parts.append(svg.text(_LEFT - 12, y + 4, label))
        parts.append(svg.line([(middle, y), (end, y)], colour, 'stroke-width="11"'))
        parts.append(svg.text(max(middle, end) + 6, y + 4, row.verdict, "start", colour))
    return svg.as_image(svg.document(foot + 4, parts), "The new edit's speed at each problem")


def _difference(comparison: Comparison) -> Markup:
    """Of the texts or, where only an include has changed, of the code that they expand to."""
    old, new = definition_of(comparison.old), definition_of(comparison.new)
    if old.hash == new.hash:
        return markup.notes(["The sources are the same."])
    if old.text.splitlines() == new.text.splitlines():
        return listings.difference(old.plan.code, new.plan.code)
    return listings.difference(old.text, new.text)


def as_html(comparison: Comparison) -> str:
    rows, total = _shown(comparison.rows), len(comparison.rows)
    edits = f"{comparison.old.hash[:8]} → {comparison.new.hash[:8]} on {comparison.device}"
    rest = f"These are the {len(rows)} extremes of {total:,} rows; to_pandas() has them all."
    return framed(
        Markup("<style>{}</style>").format(Markup(_STYLE))
        + markup.title(comparison.new.name, edits)
        + markup.notes(comparison.summary())
        + _plot(rows)
        + markup.table([heading.lower() for heading in HEADINGS], (row.cells() for row in rows))
        + markup.notes([rest] * (len(rows) < total))
        + _difference(comparison)
    )
