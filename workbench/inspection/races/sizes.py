"""Sizes that a simulator gets through in seconds.

One small problem would hide much: a race between groups needs several of them, and one between
a loop's rounds needs a long loop. So a check starts with every size small, and from there lets
them grow: all together, and then each alone. Halving and doubling keep the divisibility that a
kernel may be counting on.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...runtime.binding import buffers, launches, obstacle, scope_of
from ...runtime.errors import InputError
from ...runtime.expressions import expression
from ...runtime.plan import BUFFER_ROLES, Plan, Point
from ...runtime.values import Values

_SMALL = 32
#: Sizes stop growing here, however quick the kernel is.
_MOST_ITEMS = 1 << 14
_MOST_ELEMENTS = 1 << 17
#: The share of that for the first run, whose time nothing foretells.
_FIRST_LOAD = 1 / 4


class Step(NamedTuple):
    point: Point
    #: The index of the step that it grew from, and how many times longer it may take.
    after: int | None = None
    growth: float = 1


def _halves(size: int, floor: int) -> list[int]:
    """Half, and where that isn't allowed, the power of two below."""
    return [size // 2, 1 << (size - 1).bit_length() >> 1] if size > floor else []


def ladder(
    plan: Plan, limits: Mapping[str, int], start: Point, config: Values, fixed: Collection[str]
) -> list[Step]:
    """Points at which `config` is allowed, as it must be at `start`. None is larger than that."""
    derived = {
        d.name
        for d in plan.of("size")
        if set(expression(d.values[0]).names) & start.sizes.keys()
        and d.name not in fixed
        and start.sizes.get(d.name) == scope_of(plan, limits, *start).value(d)
    }
    given = {name: size for name, size in start.sizes.items() if name not in derived}
    free = {name: n for name, n in given.items() if isinstance(n, int) and name not in fixed}

    def point(sizes: Mapping[str, int]) -> Point:
        return plan.point({**start.options, **given, **sizes})

    def load(sizes: Mapping[str, int]) -> float:
        """1 at the most that sizes may grow to; infinite where `config` isn't allowed."""
        try:
            scope = scope_of(plan, limits, *point(sizes), config)
            if obstacle(scope):
                return math.inf
            items = sum(math.prod(launch.global_size) for launch in launches(scope))
            elements = sum(math.prod(b.shape) for b in buffers(scope, *BUFFER_ROLES).values())
        except InputError:
            return math.inf
        return max(items / _MOST_ITEMS, elements / _MOST_ELEMENTS)

    def smaller(sizes: dict[str, int], floor: int) -> dict[str, int] | None:
        alone = (
            sizes | {name: half}
            for name in sorted(sizes, key=lambda name: -sizes[name])
            for half in _halves(sizes[name], floor)
        )
        # For sizes that are tied, as by m == n.
        together = {name: next(iter(_halves(n, floor)), n) for name, n in sizes.items()}
        return next((m for m in (*alone, together) if m != sizes and load(m) < math.inf), None)

    def larger(sizes: dict[str, int], names: Collection[str]) -> dict[str, int] | None:
        moves = (sizes | {n: min(by * sizes[n], free[n]) for n in names} for by in (4, 2))
        return next((m for m in moves if m != sizes and load(m) <= 1), None)

    least = free
    while move := smaller(least, _SMALL):
        least = move
    while load(least) > _FIRST_LOAD and (move := smaller(least, 2)):
        least = move
    steps, seen = [Step(point(least))], [least]
    for names in (list(free), *([name] for name in free)):
        sizes = least
        while move := larger(sizes, names):
            if move not in seen:
                growth = math.prod(move[name] / sizes[name] for name in names if sizes[name])
                growth = max(growth, load(move) / load(sizes))
                steps.append(Step(point(move), seen.index(sizes), growth))
                seen.append(move)
            sizes = move
    return steps
