"""The values of its scalars for which a configuration may be trusted.

What is tried here makes no finding. It only moves the bound past which production refuses.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...runtime.arguments import scalar_types
from ...runtime.binding import obstacle, scope_of
from ...runtime.errors import InputError
from ...runtime.slices import leading_dimensions
from ...runtime.values import Values, canonical
from ..checking.arguments import follows_problem, moved
from ..checking.numbers import is_inexact
from ..checking.variations import Variation
from .cases import MOSTLY, Cases
from .checked import Checked, Passed
from .reach import growth_steps, run_seconds
from .sizes import small_sizes
from .slices import SLICES

_FLOAT_STEPS = (8, 64, 512, 4096)
#: An integer may choose a mode or a shift, so it takes each value this near, and each power of two.
_EVERY, _EVERY_POWER = 8, 256
_ROUGH_DISTANCES = ((-1,), (1, 16, 256))


class _Scalar:
    """One argument, tried at ever more distant values."""

    def __init__(self, cases: Cases, sizes: Values, name: str, stated: Any) -> None:
        self._cases, self.sizes, self._name, self.stated = cases, sizes, name, stated

    def _is_allowed(self, value: Any) -> bool:
        spec = self._cases.spec
        layers = spec.point.options, self.sizes, {self._name: value}, self._cases.config
        return not obstacle(scope_of(spec.plan, spec.device.limits, *layers))

    def _last_allowed(self, allowed: Any, ruled_out: Any, middle: Callable[[Any], Any]) -> Any:
        for _ in range(32):
            if (value := middle(allowed + ruled_out)) in (allowed, ruled_out):
                break
            allowed, ruled_out = (value, ruled_out) if self._is_allowed(value) else (allowed, value)
        return allowed

    def _try(self, value: Any) -> float | None:
        """As `run_seconds`. Raises `InputError` where `expect` says nothing.

        A new NaN in the default's results was most likely read outside a buffer.
        """
        cases = self._cases
        runner = cases.at(self.sizes, Variation(scalars={self._name: value}))
        # Without an `expect`, it takes a run to get those results.
        seconds = run_seconds(cases, runner) if runner.maker.unstated else None
        judged = cases.judged_share(runner)
        if judged < (1 if runner.maker.unstated else MOSTLY) * self._usual_share:
            raise InputError("Its results are undefined there.")
        return seconds if runner.maker.unstated else run_seconds(cases, runner)

    @cached_property
    def _usual_share(self) -> float:
        runner = self._cases.at(self.sizes)
        if runner.maker.unstated and not (runner.case and runner.case.judge.bounds):
            run_seconds(self._cases, runner)
        return self._cases.judged_share(runner)

    def rough_bounds(self) -> list[Any]:
        """For an integer that `expect` doesn't read. A library's kernel may have a dozen."""
        ends: list[Any] = []
        for distances in _ROUGH_DISTANCES:
            reached = self.stated
            for value in filter(self._is_allowed, (self.stated + far for far in distances)):
                if (seconds := self._judged_right(value)) is None:
                    break
                reached = value
                if not growth_steps(16 * seconds):
                    break
            else:
                reached = None
            ends.append(reached)
        return ends

    def float_bound(self, sign: int) -> float | None:
        """None if it is right as far as its `require` lines and its `expect` go."""
        unit = abs(self.stated) or 1.0
        values = [sign * step * max(unit, 1.0) for step in _FLOAT_STEPS]
        if not self._is_allowed(values[-1]):
            edge = self._last_allowed(self.stated, values[-1], lambda both: both / 2)
            values = [*(value for value in values if sign * value < sign * edge), edge]

        def verdict(value: float) -> bool | None:
            try:
                return self._try(value) is not None if self._is_allowed(value) else None
            except InputError:
                return None

        if verdict(values[-1]):
            return None
        # The wide check has tried 2.75 and -1.25 times the stated value.
        reached: float = sign * unit * (2.75 if sign * (self.stated or 1) > 0 else 1.25)
        for value in values:
            if (is_right := verdict(value)) is False:
                return reached
            reached = value if is_right else reached
        return None

    def integer_bounds(self, dtype: np.dtype[Any]) -> list[Any]:
        """Those that shrink with the sizes, as a shift's do, hold only from these sizes up."""
        ends, cases = [self._integer_bound(sign, dtype) for sign in (-1, 1)], self._cases
        if ends == [None, None] or cases.given:
            return ends
        small = cases.resizer.point(small_sizes(cases.resizer)).sizes
        holds = _Scalar(cases, small, self._name, self.stated).moves(list(filter(None, ends)))
        return ends if holds else [*ends, self.sizes]

    def _integer_bound(self, sign: int, dtype: np.dtype[Any]) -> int | None:
        """It may count a loop's rounds, so it grows step by step."""
        limits, reached, step = np.iinfo(dtype), self.stated, 2
        end = min(limits.max, 1 << 32) if sign > 0 else max(limits.min, -(1 << 32))
        while sign * reached < sign * end:
            if abs(reached - self.stated) < _EVERY or abs(reached) < _EVERY:
                value = reached + sign
            elif sign * reached < 0:  # on its way to zero
                value = int(reached / 4)
            else:
                factor = 2 if abs(reached) < _EVERY_POWER else step
                value = sign * min(factor << abs(reached).bit_length() - 1, sign * end)
            # A `require` may leave only odd values, multiples or powers of two.
            further = [*range(value, value + 65 * sign, sign), sign << abs(value).bit_length()]
            allowed = (v for v in further if sign * v <= sign * end and self._is_allowed(v))
            value = next(allowed, value)
            if is_edge := not self._is_allowed(value):
                value = self._last_allowed(reached, value, lambda both: both // 2)
            if (seconds := self._judged_right(value)) is None:
                return self._nearer(reached, value)
            if is_edge:
                return None
            if not (steps := growth_steps(seconds)) and sign * value > 0:
                return int(value)
            reached, step = value, max(steps, default=2)
        return None

    def _judged_right(self, value: Any) -> float | None:
        try:
            return self._try(value)
        except InputError:
            return None

    def moves(self, others: list[Any]) -> bool:
        """Whether it is right at those of these values that are allowed."""
        allowed = filter(self._is_allowed, others)
        return all(self._judged_right(value) is not None for value in allowed)

    def _nearer(self, right: int, wrong: int) -> int:
        """The last right value before one that failed, to within an eighth of their distance."""
        for _ in range(3):
            if (value := (right + wrong) // 2) in (right, wrong):
                break
            is_right = self._judged_right(value) is not None
            right, wrong = (value, wrong) if is_right else (right, value)
        return right


def _other_integers(value: Any, dtype: np.dtype[Any], sizes: Values) -> Iterator[Any]:
    """A vector or a struct with one of its integers changed, unless that is a size."""
    if isinstance(value, tuple):
        is_struct = dtype.names and len(dtype.names) == len(value)
        for at, item in enumerate(value):
            for other in _other_integers(item, dtype[at].base if is_struct else dtype, sizes):
                yield (*value[:at], other, *value[at + 1 :])
    elif dtype.kind in "iu" and isinstance(value, int) and value not in sizes.values():
        yield from (value + 1, 2 * value + 2)


def _without_expect(cases: Cases) -> Cases:
    """The same, held to the default configuration's results."""
    spec, plan = cases.spec, cases.spec.plan
    definition = replace(spec.definition, plan=plan.without("expect"))
    spec = replace(spec, definition=definition, checks=replace(spec.checks, expect=None))
    return Cases(cases.own.moved(spec, Checked()), cases.config)


def _bounds(scalar: _Scalar, dtype: np.dtype[Any], was_moved: bool) -> list[Any] | None:
    """None if it must keep its stated value."""
    stated = scalar.stated
    near = list(_other_integers(stated, dtype, scalar.sizes)) if isinstance(stated, tuple) else []
    near += [] if was_moved else [moved(stated, dtype, factor) for factor in (2.75, -1.25)]
    if not scalar.moves([value for value in near if value != stated]):
        return None
    if isinstance(stated, (int, float)) and dtype.kind in "iu":
        return scalar.integer_bounds(dtype)
    if isinstance(stated, (int, float)) and is_inexact(dtype) and dtype.kind != "c":
        return [scalar.float_bound(sign) for sign in (-1, 1)]
    return [None, None]


def _bounded_scalars(
    cases: Cases, sizes: Values, fixed: tuple[str, ...]
) -> Iterator[tuple[str, Any]]:
    """For one that `expect` doesn't read, the default configuration says what is right."""
    own = cases.own
    candidate = own.candidate(cases.config)
    assert own.case is not None
    scope = own.spec.scope(cases.config)
    is_default = cases.config == own.spec.space.nearest_to_default()
    compared = _without_expect(cases)
    for name, dtype in scalar_types(candidate).items():
        if name in fixed or name not in scope.plan.definitions or name not in scope.named("arg"):
            continue
        stated, is_read = scope[name], name in own.case.input_set.scalars
        is_integer = dtype.kind in "iu" and not isinstance(stated, tuple)
        if is_integer and follows_problem(scope, name):
            yield name, None  # a stride or a length, which was never varied
        elif is_read or is_integer or not is_default:  # an integer may lead out of a buffer
            scalar = _Scalar(cases if is_read else compared, sizes, name, stated)
            if is_integer and not is_read:
                ends: list[Any] | None = scalar.rough_bounds()
            else:
                ends = _bounds(scalar, dtype, is_read and not own.maker.unstated)
            if ends != [None, None]:
                yield name, ends


def scalar_bounds(
    cases: Cases, sizes: Values, fixed: tuple[str, ...], passed: Passed
) -> dict[str, Any]:
    """As `Coverage.scalars`. Those that are `fixed` have failed near their stated values."""
    if "scalar bounds" not in passed:
        free = leading_dimensions(cases.spec.plan).values() if SLICES in passed else ()
        passed["scalar bounds"] = canonical(dict(_bounded_scalars(cases, sizes, (*fixed, *free))))
    return {**json.loads(passed["scalar bounds"]), **dict.fromkeys(fixed)}
