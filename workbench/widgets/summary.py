"""The static form of a view: what a saved notebook, nbconvert and plain IPython show."""

import base64
import math
from collections.abc import Sequence

from markupsafe import Markup

from ..runtime.values import describe
from ..tuning.trial import duration
from . import assets, palette
from .headline import comparisons, headline, printed, remarks
from .ledger import Entry, Ledger
from .scene import Scene, explain

_WIDTH, _HEIGHT, _MARGIN = 640, 170, 64
#: A sketch of more trials than this shows only some, so that a notebook stays small.
_MOST_POINTS = 300


def title(scene: Scene) -> Markup:
    problem = scene.problem
    return Markup('<div class="wb-title"><b>{}</b> <span>{}</span></div>').format(
        problem.template.name, str(problem).removeprefix(problem.template.name)
    )


def notes(lines: Sequence[str]) -> Markup:
    return Markup().join(map(Markup('<div class="wb-note">{}</div>').format, lines))


def leaders(ledger: Ledger, count: int) -> Markup:
    """A table of the fastest configurations, each by its latest trial."""
    ranked = sorted((e for e in ledger.standing if e.time_ms), key=lambda e: e.time_ms or 0)[:count]
    if len(ranked) < 2:
        return Markup()

    def row(cell: str, values: Sequence[object]) -> Markup:
        cells = (Markup("<{0}>{1}</{0}>").format(cell, value) for value in values)
        return Markup("<tr>{}</tr>").format(Markup().join(cells))

    rows = [row("th", [*ranked[0].trial.config, "time", "spread"])]
    for entry in ranked:
        spread = duration(entry.trial.spread_ms or 0) if entry.trial.samples[1:] else "one run"
        rows.append(row("td", [*entry.trial.config.values(), entry.outcome, spread]))
    return Markup('<table class="wb-table">{}</table>').format(Markup().join(rows))


def _sketch(entries: Sequence[Entry]) -> Markup:
    """The trials in order, as an image, which viewers that strip scripts and SVG still show."""
    times = [entry.time_ms for entry in entries if entry.time_ms]
    if len(times) < 3:
        return Markup()
    low, high = min(times), max(times)
    span = math.log(high / low) or 1.0

    def y(time_ms: float) -> int:
        return round(_HEIGHT - 26 - (_HEIGHT - 50) * math.log(time_ms / low) / span)

    steps: list[str] = []
    marks, best = [], math.inf
    for index, entry in enumerate(entries):
        x = round(_MARGIN + 6 + (_WIDTH - _MARGIN - 12) * index / (len(entries) - 1))
        if entry.time_ms and entry.time_ms < best:
            best = entry.time_ms
            steps.append(f"H{x}V{y(best)}" if steps else f"M{x} {y(best)}")
        elif index % math.ceil(len(entries) / _MOST_POINTS):
            continue
        level, colour = (y(entry.time_ms), palette.TRIAL) if entry.time_ms else (8, palette.FAILED)
        marks.append(f'<circle cx="{x}" cy="{level}" r="3" fill="{colour}"/>')
    labels = [(_MARGIN - 4, y(time_ms) + 4, duration(time_ms)) for time_ms in {low, high}]
    labels.append((_WIDTH - 4, _HEIGHT - 4, f"{len(entries):,} trials in order"))
    if len(times) < len(entries):
        labels.append((_MARGIN - 4, 12, "failed"))
    image = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'font-family="sans-serif" font-size="11" text-anchor="end" fill="{palette.QUIET}">'
        f'<path d="{"".join(steps)}H{_WIDTH - 6}" fill="none" stroke="{palette.BEST}" '
        f'stroke-width="2"/>{"".join(marks)}'
        + "".join(f'<text x="{x}" y="{level}">{text}</text>' for x, level, text in labels)
        + "</svg>"
    )
    return Markup(
        '<img class="wb-sketch" alt="Time of each trial" src="data:image/svg+xml;base64,{}">'
    ).format(base64.b64encode(image.encode()).decode())


def framed(body: Markup, mark: str = "") -> str:
    """HTML for an output. A live view hides the one that bears its `mark`."""
    frame = Markup('<style>{}</style><div class="wb wb-static {} mathjax_ignore">{}</div>')
    return str(frame.format(Markup(assets.text("summary.css")), mark, body))


def as_html(scene: Scene, lines: Sequence[str] = (), mark: str = "") -> str:
    verdict = Markup() if scene.pending else headline(scene)
    trials = _sketch(scene.ledger.entries) + leaders(scene.ledger, 5)
    return framed(title(scene) + verdict + notes(lines) + trials, mark)


def as_text(scene: Scene, lines: Sequence[str] = ()) -> str:
    setting = describe(scene.config) or "no knobs"
    if scene.trial:
        outcome = scene.trial.outcome()
    else:
        outcome = explain(scene.error) if scene.error else "not measured yet"
    gains = "; ".join(f"{figure} {rival}" for figure, rival, _ in comparisons(scene))
    parts = [
        str(scene.problem),
        f"{setting}: {outcome}",
        gains,
        printed(scene),
        *remarks(scene),
        *lines,
    ]
    return "\n".join(filter(None, parts))
