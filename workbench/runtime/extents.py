"""The sizes and options that the shapes of arrays settle. A shape may hold torch's symbols."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, product
from typing import Any

from .errors import InputError, TemplateError
from .expressions import expression
from .plan import Directive, Plan, Scope
from .values import Value, Values, is_symbolic, plain

Shapes = Mapping[str, Sequence[int]]
_LARGEST = 1 << 62
_PROBES = (2, 3, 1 << 20)


def _extents(scope: Scope, shapes: Shapes) -> Iterator[tuple[Directive, str, int]]:
    for directive in scope.plan.of("in", "inout", "out"):
        shape = shapes.get(directive.name)
        if shape is not None and len(shape) == len(directive.values):
            with suppress(TemplateError):  # the condition itself needs a size
                if scope.holds(directive):
                    yield from zip([directive] * len(shape), directive.values, shape, strict=True)


def _extent_at(scope: Scope, line: Directive, text: str, name: str, value: Value) -> Any:
    return Scope(scope.plan, scope, {name: value}).value(line, text)


def _solution(scope: Scope, line: Directive, text: str, name: str, extent: int) -> Value | None:
    """The one value of `name` that gives this extent. `cdiv(n, 32)` has many, and so tells none."""
    at, extent = partial(_extent_at, scope, line, text, name), int(extent)
    with suppress(TemplateError, TypeError):  # it reads a knob, or a limit of the device
        if options := scope.plan.listed("option").get(name):
            fitting = [value for value in options if at(value) == extent]
            if text == name and not fitting:
                raise InputError(
                    f"The shape of '{line.name}' gives {name}={extent}, which is not one of its "
                    f"listed values: {', '.join(map(str, options))}."
                )
            return fitting[0] if len(fitting) == 1 else None
        if text == name:
            return extent
        sign = -1 if at(1) > at(_LARGEST) else 1
        least = bisect_left(range(_LARGEST), sign * extent, key=lambda value: sign * at(value))
        return least if at(least) == extent != at(least + 1) else None
    return None


def _formula(scope: Scope, line: Directive, text: str, name: str, extent: Any) -> Value | None:
    """The same without fixing a symbol, where the extent rises or falls evenly with a size."""
    at = partial(_extent_at, scope, line, text, name)
    with suppress(TemplateError, TypeError):
        if options := scope.plan.listed("option").get(name):
            fitting = [value for value in options if at(value) == extent]
            return fitting[0] if len(fitting) == 1 else None
        if text == name:
            return extent  # type: ignore[no-any-return]
        first = at(1)
        if (step := at(2) - first) != 0 and all(at(n + 1) == first + n * step for n in _PROBES):
            value = (extent - first) // step + 1
            return value if not isinstance(value, float) and at(value) == extent else None
    return None


def settled(plan: Plan, shapes: Shapes, given: Mapping[str, object], *kinds: str) -> Values:
    """The values of these kinds, beyond those `given`. An extent may have one unknown in it.

    Options that are not sought have their defaults. Plain names go first, so that `n + 1` is
    checked against an `n` that another array tells, and never overrules it.
    """
    sought, problem = {*plan.names(*kinds)} - {*given}, {*plan.names("size", "option")}
    options = {name: given[name] for name in plan.names("option") if name in given}
    sizes = {name: plain(given[name]) for name in plan.names("size") if name in given}
    has_symbols = any(map(is_symbolic, chain(sizes.values(), *shapes.values())))
    solvers = (_formula, _solution) if has_symbols else (_solution,)
    found: Values = {}
    while True:
        chosen = plan.point(
            options | {n: v for n, v in found.items() if n not in plan.names("size")}
        )
        scope = Scope(plan, chosen.options, sizes, found)
        extents = sorted(_extents(scope, shapes), key=lambda each: each[1] not in sought)
        for solve, (line, text, extent) in product(solvers, extents):
            read = plan.reached(expression(text).names)
            unknown = read & sought - found.keys()
            # A call may replace an `arg`, so its default says nothing of a size.
            if len(unknown) == 1 and read.isdisjoint({*plan.names("arg")} - problem):
                value = solve(scope, line, text, name := unknown.pop(), extent)
                if value is not None:
                    found[name] = value
                    break
        else:
            return found


def options_told(plan: Plan, shapes: Shapes, given: Mapping[str, object]) -> Values:
    """In `[n, LANES * k]`, the option keeps its default, and `k` is left to follow from that."""
    found = settled(plan, shapes, given, "option", "size")
    return {name: value for name, value in found.items() if name in plan.names("option")}


def told_by(plan: Plan, shapes: Shapes, given: Mapping[str, object]) -> Values:
    """The options, and then the sizes."""
    options = options_told(plan, shapes, given)
    return options | settled(plan, shapes, {**given, **options}, "size")
