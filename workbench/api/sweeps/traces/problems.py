"""The problems that a trace poses to a template, the heaviest first."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from ....runtime.binding import scope_of
from ....runtime.errors import InputError, TemplateError
from ....runtime.plan import Plan, Point
from ....runtime.values import Value, Values, counted
from ....template.definition import kernel_functions
from .choice import Chooser
from .fitting import Fit, Fitter
from .operands import Misfit, Operands, operands_of
from .timeline import Call, Timeline
from .variants import read_by
from .workload import Skipped, Weight, Workload

#: A `require` that reads more combinations of knobs is left for the search to judge.
_MOST_SETTINGS = 4096


class _Posed(NamedTuple):
    point: Point
    fit: Fit
    #: The sizes that the user gave, though the shapes tell them.
    replaced: set[str]
    #: Those that nothing tells.
    untold: set[str]


class _Poser:
    """From a call to a problem for each combination of the values that the user gave."""

    def __init__(self, plan: Plan, axes: Mapping[str, Sequence[Value]]) -> None:
        self._launch_plan, self._sizes = plan, {*plan.names("size")}
        options = plan.names("option")
        fitter = cache(lambda given: Fitter(plan, dict(given)))
        self.grid: list[tuple[Fitter, Values]] = []
        for combination in product(*axes.values()):
            given = dict(zip(axes, combination, strict=True))
            own = fitter(tuple(item for item in given.items() if item[0] in options))
            self.grid.append((own, {n: v for n, v in given.items() if n not in options}))
        #: Their defaults follow from other sizes, and so are no guesses.
        self._derived = {d.name for d in plan.of("size") if read_by(plan, d.values) & self._sizes}
        self._requirements = []
        for line in plan.of("require"):
            read = read_by(plan, (*line.values, line.condition))
            if not read.isdisjoint(plan.names("size", "option")):
                knobs = {n: values for n, values in plan.listed("tune").items() if n in read}
                self._requirements.append((line, knobs))

    def posed(self, operands: Operands) -> list[_Posed]:
        @cache
        def freely(fitter: Fitter) -> Fit:
            return fitter.fit(operands, {})

        found, refusals = [], []
        for fitter, sizes in self.grid:
            try:
                found.append(self._one(operands, fitter, sizes, freely))
            except Misfit as refusal:
                refusals.append(refusal)
        if not found:
            raise refusals[0]
        return found

    def _one(
        self, operands: Operands, fitter: Fitter, sizes: Values, freely: Callable[[Fitter], Fit]
    ) -> _Posed:
        try:
            fit = freely(fitter)
            replaced = {n for n in sizes if fit.values.get(n, sizes[n]) != sizes[n]}
        except Misfit:  # an extent may have two unknowns, of which the user gave one
            if not sizes:
                raise
            fit, replaced = fitter.fit(operands, sizes), set()
        try:
            point = self._launch_plan.point(values := fit.values | sizes)
        except InputError as error:
            raise Misfit(f"that give no problem ({str(error).rstrip('.')})") from None
        self._check_allowed(point)
        return _Posed(point, fit, replaced, point.sizes.keys() - values.keys() - self._derived)

    def _check_allowed(self, point: Point) -> None:
        for line, knobs in self._requirements:
            with suppress(TemplateError):  # it reads a limit of the device
                for tried, values in enumerate(product(*knobs.values())):
                    scope = scope_of(
                        self._launch_plan, {}, *point, dict(zip(knobs, values, strict=True))
                    )
                    if tried == _MOST_SETTINGS or not scope.holds(line) or scope.value(line):
                        break
                else:
                    raise Misfit(f"that 'require {line.values[0]}' excludes")


def _clock(timeline: Timeline, calls: Sequence[Call]) -> tuple[str, Callable[[Call], float], float]:
    """What weighs these calls, each one's weight, and that of the whole trace."""
    if any(call.device_us for call in calls):
        return "device", lambda call: call.device_us, timeline.device_us
    if any(call.host_us for call in calls):
        return "host", lambda call: call.host_us, timeline.host_us
    return "calls", lambda call: call.calls, sum(call.calls for call in calls)


def _example(call: Call) -> str:
    dims = call.inputs[0] if isinstance(call.inputs[0], list) else []
    return f"{call.operator}({', '.join(map(str, islice(filter(None, dims), 4)))})"


def _remarks(taken: Sequence[tuple[Call, list[_Posed]]]) -> Iterator[str]:
    """Wherever a problem is not quite what the model ran."""
    every = [each for _, posed in taken for each in posed]
    if types := sorted({each.fit.foreign_type for each in every} - {""}):
        yield f"The trace has {' and '.join(types)}, but the template's own types were kept."
    if relaid := sum(call.calls for call, posed in taken if all(p.fit.is_relaid for p in posed)):
        yield (
            f"In {counted(relaid, 'call')} a matrix is stored the other way round than in the "
            "template, so only the sizes were taken."
        )
    if names := sorted({name for each in every for name in each.replaced}):
        yield f"The given values of {', '.join(names)} replace those in the trace."
    if names := sorted({name for each in every for name in each.untold}):
        yield f"No shape tells {', '.join(names)}, so the default holds. Give others with --at."


def _sorted_out(
    calls: Sequence[Call], poser: _Poser, most: int
) -> tuple[list[tuple[Call, list[_Posed]]], dict[str, list[Call]]]:
    """The calls that are taken, with their problems, and the others by why they are not."""
    fitting, skipped = [], dict[str, list[Call]]()
    pose, seen = cache(poser.posed), set[str]()
    for call in calls:
        try:
            if len(seen) + len(poser.grid) > most:
                raise Misfit(f"beyond the {most:,} problems that a sweep takes")
            fitting.append((call, posed := pose(operands_of(call))))
            seen.update(str(each.point) for each in posed)
        except Misfit as reason:
            skipped.setdefault(str(reason), []).append(call)
    # A trace that has none of the template's types still tells the shapes.
    has_own_type = any(not posed[0].fit.foreign_type for _, posed in fitting)
    taken = []
    for call, posed in fitting:
        if has_own_type and (foreign := posed[0].fit.foreign_type):
            skipped.setdefault(f"in {foreign}, which the template doesn't take", []).append(call)
        else:
            taken.append((call, posed))
    return taken, skipped


def traced_problems(
    path: Path,
    plan: Plan,
    name: str,
    axes: Mapping[str, Sequence[Value]],
    operator: str | None,
    advice: str,
    most: int,
) -> tuple[list[Point], Workload]:
    """`axes` has the values that the user gave, and `advice` says how to choose an operator."""
    for axis, values in axes.items():  # a slip is refused before a long read
        for value in values if axis not in plan.names("option") else ():
            plan.point({n: v[0] for n, v in axes.items()} | {axis: value})
    poser, timeline = _Poser(plan, axes), Timeline(path)
    chooser = Chooser(str(path), timeline, *poser.grid[0], advice)
    if operator is None:
        operators, reason = chooser.chosen(name, kernel_functions(plan))
    else:
        operators, reason = chooser.asked_for(operator)
    calls = timeline.calls(operators)
    taken, left = _sorted_out(calls, poser, most)
    clock, weight, whole = _clock(timeline, [call for call, _ in taken] or calls)
    skipped = [
        Skipped(why, sum(c.calls for c in own), sum(map(weight, own)) / whole, _example(own[0]))
        for why, own in left.items()
    ]
    skipped.sort(key=lambda each: -each.share)
    if not taken:
        raise InputError(
            f"No call of {', '.join(operators)} in {path} gives {name} a problem. "
            f"{' '.join(map(str, skipped))} {advice}"
        )
    points: dict[str, Point] = {}
    counts, times = Counter[str](), dict[str, float]()
    for call, posed in taken:
        for key, point in (own := {str(each.point): each.point for each in posed}).items():
            points[key] = point
            counts[key] += call.calls
            times[key] = times.get(key, 0.0) + weight(call) / len(own)
    order, total = sorted(points, key=lambda key: -times[key]), sum(times.values())
    named = {each for call, _ in taken for each in (call.outer, call.operator)}
    workload = Workload(
        str(path),
        [each for each in operators if each in named],
        reason,
        clock,
        sum(call.calls for call, _ in taken),
        total / whole,
        [Weight(counts[key], times[key] / total) for key in order],
        skipped,
        list(_remarks(taken)),
    )
    return [points[key] for key in order], workload
