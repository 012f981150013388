"""The sizes for which a configuration that has passed the wide check may be trusted.

What is tried here makes no finding. It only moves the bound past which production refuses.
"""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations
from typing import Any

from ...runtime.binding import buffers
from ...runtime.errors import DeviceError, InputError
from ...runtime.nearest import MAX_RATIO
from ...runtime.values import canonical
from ..local import LocalRunner
from ..resizing import Sizes
from .cases import Cases
from .checked import Passed
from .sizes import passed_key, passed_sizes, small_sizes

#: Fixed capacities lie below this. A tuned size that is larger stands for `MAX_RATIO` times itself.
_LARGE = 1 << 16
_INDEX_LIMIT, _FLOAT_LIMIT = 2**31 - 1, 2**24
#: A default is tried up to this many elements in all, and this much in one size.
_FAR_ELEMENTS, _FAR_SIZE = 3_200_000, 1 << 20
#: Each slice of a table of pointers is an allocation with guard bands of its own.
_FAR_SLICES = 260
#: A value grows only so fast that work by its square would stay below these seconds.
_MOST_SECONDS = 0.15
_STEPS = (16, 4, 2)


def run_seconds(cases: Cases, runner: LocalRunner) -> float | None:
    """What the kernel and its `expect` took. None unless it was right."""
    trial = runner.check(cases.config)
    return trial.samples[0] / 1000 + runner.case.judge.seconds if trial.ok and runner.case else None


def growth_steps(seconds: float) -> list[int]:
    return [step for step in _STEPS if seconds * step * step <= _MOST_SECONDS]


def _is_affordable(cases: Cases, sizes: Sizes) -> bool:
    if cases.resizer.elements(sizes) > _FAR_ELEMENTS:
        return False
    tables = cases.own.case.input_set.tables if cases.own.case else ()
    declared = buffers(cases.resizer.scope(sizes), "in", "out", "inout")
    return all(declared[name].shape[0] <= _FAR_SLICES for name in declared.keys() & tables)


def _grow(cases: Cases, sizes: Sizes, names: list[str], passed: Passed) -> None:
    """Check with these sizes ever larger, until one fails or would cost too much."""
    resizer = cases.resizer
    with suppress(InputError, DeviceError):
        while (seconds := run_seconds(cases, cases.at(resizer.point(sizes).sizes))) is not None:
            point = resizer.point(sizes).sizes
            passed[passed_key(point)] = canonical(point)
            for step in growth_steps(seconds):
                larger = sizes
                for name in names:
                    target = min(step << max(sizes[name].bit_length() - 1, 0), _FAR_SIZE)
                    larger = resizer.moved(larger, name, max(target, sizes[name]))
                if larger != sizes and _is_affordable(cases, larger):
                    sizes = larger
                    break
            else:
                return


def try_far_sizes(cases: Cases, passed: Passed) -> None:
    """For a default, which serves where no winner is near: all sizes together, and each alone."""
    if "far" in passed or cases.given:
        return
    small = small_sizes(cases.resizer)
    known = [cases.spec.point.sizes, *passed_sizes(passed)]
    names = list(small)
    for group in [names, *([name] for name in names)] if len(names) > 1 else [names]:
        best = max(known, key=lambda sizes: math.prod(sizes[name] for name in group))
        start = small | {name: int(best[name]) for name in group}
        if group and 2 * cases.resizer.elements(start) <= _FAR_ELEMENTS:
            _grow(cases, start, group, passed)
    passed["far"] = ""


def size_bounds(cases: Cases, passed: Mapping[str, str]) -> dict[str, Any]:
    """The most of each size, of each product of two, and of the product of all."""
    stated: Mapping[str, Any] = cases.spec.point.sizes
    points: list[Mapping[str, Any]] = [stated, *passed_sizes(passed)]
    free = sorted(cases.resizer.free)
    terms = [*((name,) for name in stated), *combinations(free, 2), tuple(free)]
    elements = cases.resizer.elements(cases.resizer.free)
    # Past 2³¹ elements an int index overflows, which no smaller problem shows.
    factor = min(MAX_RATIO, _INDEX_LIMIT / elements) if elements <= _INDEX_LIMIT else MAX_RATIO
    found = {}
    for term in filter(None, terms):
        own = math.prod(stated[name] for name in term)
        most = max(math.prod(point[name] for name in term) for point in points)
        if isinstance(own, int) and own >= _LARGE:
            # A float can't count past 2²⁴.
            counted = _FLOAT_LIMIT if len(term) == 1 and 2 * own <= _FLOAT_LIMIT else math.inf
            most = max(most, int(min(factor * own, counted)))
        found[" * ".join(term)] = most
    return found


def least_sizes(cases: Cases, passed: Passed) -> dict[str, Any]:
    """As `Coverage.scalars`, for the sizes at whose least allowed values it was not right."""
    resizer, small = cases.resizer, small_sizes(cases.resizer)
    known: list[Mapping[str, Any]] = [resizer.free, *passed_sizes(passed)]
    lowest = {name: min(sizes[name] for sizes in known) for name in small}

    def holds(sizes: Sizes) -> bool:
        """True too where it isn't allowed."""
        with suppress(InputError, DeviceError):
            if resizer.elements(sizes) == math.inf:
                return True
            return run_seconds(cases, cases.at(resizer.point(sizes).sizes)) is not None
        return False

    if "least sizes" not in passed:
        found = {}
        for name in () if cases.given else small:
            below = range(min(lowest[name], 3) - 1, -1, -1)
            wrong = next((n for n in below if not holds(small | {name: n})), None)
            if wrong is not None:
                found[name] = [wrong + 1, None]
        passed["least sizes"] = canonical(found)
    return dict(json.loads(passed["least sizes"]))
