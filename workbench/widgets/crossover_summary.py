"""A crossover in a notebook. It is all static, so a saved notebook and nbconvert keep it."""

import math

from ..api.crossovers.crossover import Crossover
from ..runtime.values import describe
from ..tuning.trial import duration
from . import markup, palette, svg
from .summary import framed
from .svg import dot, line, log_place, text

_LEFT, _RIGHT = 72, 610
#: The top and bottom of the two panels, and the image's height.
_TIMES, _RATIOS, _HEIGHT = (34, 170), (206, 286), 330
_COLOURS = (palette.TRIAL, palette.CURRENT)


def plot(crossover: Crossover) -> str:
    """SVG: both times, and under them their ratio, which a log scale of times would flatten."""
    results, rule = crossover.results, crossover.rule
    times = [trial.time_ms for result in results for trial in result.trials if trial.time_ms]
    pairs = ((r.value, r.trials[0].time_ms, r.trials[1].time_ms) for r in results)
    ratios = [(value, a / b) for value, a, b in pairs if a and b]
    reach = max([1.05, *(max(ratio, 1 / ratio) for _, ratio in ratios)])

    def x(value: float) -> int:
        return log_place(value, results[0].value, results[-1].value, _LEFT, _RIGHT)

    def y(time_ms: float) -> int:
        return log_place(time_ms, min(times), max(times), _TIMES[1], _TIMES[0])

    def level(ratio: float) -> int:
        return log_place(ratio, 1 / reach, reach, _RATIOS[1], _RATIOS[0])

    faint, parts = 'stroke-opacity="0.3"', []
    for time_ms in (min(times), math.sqrt(min(times) * max(times)), max(times)):
        parts.append(line([(_LEFT, y(time_ms)), (_RIGHT, y(time_ms))], palette.QUIET, faint))
        parts.append(text(_LEFT - 10, y(time_ms) + 4, duration(time_ms)))
    parts.append(line([(_LEFT, level(1)), (_RIGHT, level(1))], palette.QUIET, faint))
    parts.append(text(_LEFT - 10, level(1) + 4, "equal"))
    for index, (knobs, colour) in enumerate(zip(crossover.alternatives, _COLOURS, strict=True)):
        own = ((result.value, result.trials[index].time_ms) for result in results)
        points = [(x(value), y(time_ms)) for value, time_ms in own if time_ms]
        parts += [line(points, colour), *(dot(*point, colour) for point in points)]
        end, outward = _RATIOS[1 - index], -1 if index else 1
        parts.append(text(_LEFT - 10, end + 4, f"{reach:.2f}×", colour=colour))
        words = f"{describe(knobs)} is faster"
        parts.append(text(_LEFT, end + 4 + 12 * outward, words, "start", colour))
        legend = (_RIGHT, "end") if index else (_LEFT, "start")
        parts.append(text(legend[0], 14, f"● {describe(knobs)}", legend[1], colour))
    parts.append(line([(x(value), level(ratio)) for value, ratio in ratios], palette.QUIET, ""))
    parts += [dot(x(value), level(ratio), _COLOURS[ratio > 1]) for value, ratio in ratios]
    if rule.threshold:
        at = x(rule.threshold)
        dashes = 'stroke-width="2" stroke-dasharray="5 4"'
        parts.append(line([(at, _TIMES[0] - 6), (at, _RATIOS[1] + 6)], palette.BEST, dashes))
        side = (at + 6, "start") if at < (_LEFT + _RIGHT) / 2 else (at - 6, "end")
        parts.append(text(side[0], _TIMES[0] + 16, f"{rule.threshold:.3g}", side[1], palette.BEST))
    foot = _HEIGHT - 8
    parts += [text(x(r.value), foot, f"{r.value:.3g}", "middle") for r in (results[0], results[-1])]
    parts.append(text((_LEFT + _RIGHT) // 2, foot, f"{rule.expression}, log scale", "middle"))
    return svg.document(_HEIGHT, parts)


def as_html(crossover: Crossover) -> str:
    names = [describe(knobs) for knobs in crossover.alternatives]
    rows = (
        (describe(r.sizes), *r.times(), names[r.choice], "" if r.loss is None else f"{r.loss:.1f}%")
        for r in crossover.results
    )
    at = f" at {describe(crossover.options)}" if crossover.options else ""
    return framed(
        markup.title(crossover.name, f"crossover{at} on {crossover.device}")
        + markup.notes(crossover.summary())
        + svg.as_image(plot(crossover), "Both times by size")
        + markup.table(["problem", *names, "the rule picks", "loss"], rows)
    )
