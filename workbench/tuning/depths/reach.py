"""How far a configuration that has passed the wide check may be trusted, in sizes and scalars.

What is tried here makes no finding. It only moves the bound past which production refuses.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ...runtime.arguments import scalar_types
from ...runtime.binding import obstacle
from ...runtime.errors import DeviceError, InputError
from ...runtime.expressions import expression
from ...runtime.nearest import MAX_RATIO
from ...runtime.values import Values, canonical
from ..checking.numbers import is_inexact
from ..checking.variations import Variation
from ..evaluator import Evaluator
from ..resizing import Sizes
from .cases import Cases
from .full import full_check
from .sizes import passed_key, passed_sizes, small_sizes

#: Fixed capacities lie below this. A tuned size that is larger stands for `MAX_RATIO` times itself.
_LARGE = 1 << 16
_INDEX_LIMIT = 2**31 - 1
#: A default is tried up to this many elements in all, and this much in one size.
_FAR_ELEMENTS, _FAR_SIZE = 3_200_000, 1 << 20
#: A value grows only so fast that work by its square would stay below these seconds.
_MOST_SECONDS = 0.15
_STEPS = (16, 4, 2)
_FLOAT_STEPS = (8, 64, 512, 4096)
_MOSTLY = 0.75


def _seconds(cases: Cases, case: Evaluator) -> float | None:
    """What the kernel and its `expect` took. None unless it was right."""
    trial = case.check(cases.config, cases.limits, cases.cancelled)
    return trial.samples[0] / 1000 + case.setup.judge.seconds if trial.ok and case.setup else None


def _steps(seconds: float) -> list[int]:
    return [step for step in _STEPS if seconds * step * step <= _MOST_SECONDS]


def _grow(cases: Cases, sizes: Sizes, names: list[str], passed: dict[str, str]) -> None:
    """Check with these sizes ever larger, until one fails or would cost too much."""
    resizer = cases.resizer
    try:
        while (seconds := _seconds(cases, cases.at(resizer.point(sizes).sizes))) is not None:
            point = resizer.point(sizes).sizes
            passed[passed_key(point)] = canonical(point)
            for step in _steps(seconds):
                larger = sizes
                for name in names:
                    target = min(step << max(sizes[name].bit_length() - 1, 0), _FAR_SIZE)
                    larger = resizer.moved(larger, name, max(target, sizes[name]))
                if larger != sizes and resizer.elements(larger) <= _FAR_ELEMENTS:
                    sizes = larger
                    break
            else:
                return
    except (InputError, DeviceError):
        return


def try_far_sizes(cases: Cases, passed: dict[str, str]) -> None:
    """For a default, which serves where no winner is near: all sizes together, and each alone."""
    if "far" in passed or cases.given:
        return
    small = small_sizes(cases.resizer)
    known = [cases.own.point.sizes, *passed_sizes(passed)]
    names = list(small)
    for group in [names, *([name] for name in names)] if len(names) > 1 else [names]:
        best = max(known, key=lambda sizes: math.prod(sizes[name] for name in group))
        start = small | {name: int(best[name]) for name in group}
        if group and 2 * cases.resizer.elements(start) <= _FAR_ELEMENTS:
            _grow(cases, start, group, passed)
    passed["far"] = ""


def size_bounds(cases: Cases, passed: Mapping[str, str]) -> dict[str, Any]:
    """The most of each size, of each product of two, and of the product of all."""
    stated: Mapping[str, Any] = cases.own.point.sizes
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
            most = max(most, int(factor * own))
        found[" * ".join(term)] = most
    return found


class _Scalar:
    """One argument, tried at ever more distant values."""

    def __init__(self, cases: Cases, sizes: Values, name: str, stated: Any) -> None:
        self._cases, self._sizes, self._name, self._stated = cases, sizes, name, stated

    def _case(self, value: Any) -> Evaluator:
        return self._cases.at(self._sizes, Variation(scalars={self._name: value}))

    def _is_allowed(self, value: Any) -> bool:
        return not obstacle(self._case(value).scope(self._cases.config))

    def _last_allowed(self, allowed: Any, ruled_out: Any, middle: Callable[[Any], Any]) -> Any:
        for _ in range(32):
            if (value := middle(allowed + ruled_out)) in (allowed, ruled_out):
                break
            allowed, ruled_out = (value, ruled_out) if self._is_allowed(value) else (allowed, value)
        return allowed

    def _is_judged(self, case: Evaluator) -> bool:
        cases = self._cases
        usual, own = (
            c.prepare(cases.limits, cases.cancelled, cases.config)
            for c in (cases.at(self._sizes), case)
        )
        return bool(own and usual and own.judge.judged_share >= _MOSTLY * usual.judge.judged_share)

    def _try(self, value: Any) -> float | None:
        """As `_seconds`. Raises `InputError` where `expect` says nothing."""
        if not self._is_judged(case := self._case(value)):
            raise InputError("Its results are undefined there.")
        return _seconds(self._cases, case)

    def float_bound(self, sign: int) -> float | None:
        """None if it is right as far as its `require` lines and its `expect` go."""
        unit = abs(self._stated) or 1.0
        values = [sign * step * max(unit, 1.0) for step in _FLOAT_STEPS]
        if not self._is_allowed(values[-1]):
            edge = self._last_allowed(self._stated, values[-1], lambda both: both / 2)
            values = [*(value for value in values if sign * value < sign * edge), edge]

        def verdict(value: float) -> bool | None:
            try:
                return self._try(value) is not None if self._is_allowed(value) else None
            except InputError:
                return None

        if verdict(values[-1]):
            return None
        # The wide check has tried 2.75 and -1.25 times the stated value.
        reached: float = sign * unit * (2.75 if sign * (self._stated or 1) > 0 else 1.25)
        for value in values:
            if (is_right := verdict(value)) is False:
                return reached
            reached = value if is_right else reached
        return None

    def integer_bound(self, sign: int, dtype: np.dtype[Any]) -> int | None:
        """It may count a loop's rounds, so it grows step by step."""
        limits, reached, distance = np.iinfo(dtype), self._stated, 1
        end = min(limits.max, 1 << 32) if sign > 0 else max(limits.min, -(1 << 32))
        while sign * reached < sign * end:
            value = sign * min(sign * self._stated + distance, sign * end)
            if reached > 0 > value:
                value = 0
            if is_edge := not self._is_allowed(value):
                value = self._last_allowed(reached, value, lambda both: both // 2)
            try:
                seconds = self._try(value)
            except InputError:
                seconds = None
            if seconds is None:
                return self._nearer(reached, value)
            if is_edge:
                return None
            if not (steps := _steps(seconds)):
                return int(value)
            reached, distance = value, max(abs(value - self._stated), 1) * steps[0]
        return None

    def _nearer(self, right: int, wrong: int) -> int:
        """The last right value before one that failed, to within an eighth of their distance."""
        for _ in range(3):
            if (value := (right + wrong) // 2) in (right, wrong):
                break
            try:
                is_right = self._try(value) is not None
            except InputError:
                is_right = False
            right, wrong = (value, wrong) if is_right else (right, value)
        return right


def _bounded_scalars(cases: Cases, fixed: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    own = cases.own
    _, candidate = own.built(own.start(cases.config, cases.limits), cases.cancelled)
    assert candidate is not None
    assert own.setup is not None
    scope, sizes = own.scope(cases.config), full_check(cases)[1]
    read = {} if own.unstated else own.setup.fixture.scalars
    for name, dtype in scalar_types(candidate).items():
        if name in fixed or name not in scope.plan.definitions or name not in scope.named("arg"):
            continue
        follows = expression(scope.named("arg")[name].values[0]).names
        if dtype.kind in "iu" and follows:  # a stride or a length, which was never varied
            yield name, None
        elif isinstance(stated := read.get(name), (int, float)) and dtype.kind != "c":
            scalar = _Scalar(cases, sizes, name, stated)
            if is_inexact(dtype):
                ends: list[Any] = [scalar.float_bound(sign) for sign in (-1, 1)]
            elif dtype.kind in "iu":
                ends = [scalar.integer_bound(sign, dtype) for sign in (-1, 1)]
            else:
                continue
            if ends != [None, None]:
                yield name, ends


def scalar_bounds(cases: Cases, fixed: tuple[str, ...], passed: dict[str, str]) -> dict[str, Any]:
    """As `Coverage.scalars`. Those that are `fixed` have failed near their stated values."""
    if "scalar bounds" not in passed:
        passed["scalar bounds"] = canonical(dict(_bounded_scalars(cases, fixed)))
    return {**json.loads(passed["scalar bounds"]), **dict.fromkeys(fixed)}
