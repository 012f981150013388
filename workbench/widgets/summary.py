"""The static form of a view: what a saved notebook, nbconvert and plain IPython show."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from ..runtime.values import describe
from ..tuning.trial import duration, launch_times
from . import assets, markup, palette, svg
from .headline import comparisons, headline, printed, remarks
from .ledger import Entry, Ledger
from .scene import Scene, explain

_HEIGHT, _MARGIN = 170, 64
#: A sketch of more trials than this shows only some, so that a notebook stays small.
_MOST_POINTS = 300


class Summary(NamedTuple):
    text: str
    body: Markup
    #: Whether it still lacks its result, and so is no match for an earlier one.
    pending: bool = False

    def bundle(self, mark: str = "") -> dict[str, str]:
        return {"text/plain": self.text, "text/html": framed(self.body, mark)}


def title(scene: Scene) -> Markup:
    name = scene.problem.template.name
    return markup.title(name, str(scene.problem).removeprefix(name))


def leaders(ledger: Ledger, count: int) -> Markup:
    """A table of the fastest configurations, each by its latest trial."""
    if len(ranked := ledger.ranked[:count]) < 2:
        return Markup()
    rows = []
    for entry in ranked:
        spread = duration(entry.trial.spread_ms or 0) if entry.trial.samples[1:] else "one run"
        rows.append([*entry.trial.config.values(), entry.outcome, spread])
    return markup.table([*ranked[0].trial.config, "time", "spread"], rows)


def _sketch(entries: Sequence[Entry]) -> Markup:
    """The trials in order, with the best so far."""
    times = [entry.time_ms for entry in entries if entry.time_ms]
    if len(times) < 3:
        return Markup()
    low, high = min(times), max(times)

    def y(time_ms: float) -> int:
        return svg.log_place(time_ms, low, high, _HEIGHT - 26, 24)

    steps: list[tuple[int, int]] = []
    marks, best = [], math.inf
    for index, entry in enumerate(entries):
        x = round(_MARGIN + 6 + (svg.WIDTH - _MARGIN - 12) * index / (len(entries) - 1))
        level, colour = (y(entry.time_ms), palette.TRIAL) if entry.time_ms else (8, palette.FAILED)
        if entry.time_ms and entry.time_ms < best:
            steps += [(x, y(best)), (x, level)] if steps else [(x, level)]
            best = entry.time_ms
        elif index % math.ceil(len(entries) / _MOST_POINTS):
            continue
        marks.append(svg.dot(x, level, colour, 3))
    marks += [svg.text(_MARGIN - 4, y(time_ms) + 4, duration(time_ms)) for time_ms in {low, high}]
    marks.append(svg.text(svg.WIDTH - 4, _HEIGHT - 4, f"{len(entries):,} trials in order"))
    if len(times) < len(entries):
        marks.append(svg.text(_MARGIN - 4, 12, "failed"))
    record = svg.line([*steps, (svg.WIDTH - 6, y(best))], palette.BEST)
    return svg.as_image(svg.document(_HEIGHT, [record, *marks]), "Time of each trial")


def framed(body: Markup, mark: str = "") -> str:
    """HTML for an output. A live view hides the one that bears its `mark`."""
    frame = Markup('<style>{}</style><div class="wb wb-static {} mathjax_ignore">{}</div>')
    return str(frame.format(Markup(assets.text("summary.css")), mark, body))


def of_scene(scene: Scene, lines: Sequence[str] = ()) -> Summary:
    verdict = Markup() if scene.pending else headline(scene)
    trials = _sketch(scene.ledger.entries) + leaders(scene.ledger, 5)
    body = title(scene) + verdict + markup.notes(lines) + trials
    return Summary(as_text(scene, lines), body, scene.pending and not lines)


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
        launch_times(scene.trial) if scene.trial else "",
        printed(scene),
        *remarks(scene),
        *lines,
    ]
    return "\n".join(filter(None, parts))
