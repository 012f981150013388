"""Sizes that a simulator gets through in seconds.

One small problem would hide much: a race between groups needs several of them, and one between
a loop's rounds needs a long loop. So a check starts with every size small, and from there lets
them grow: each alone while the others are tiny, and then all together.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...runtime.plan import Plan, Point
from ...runtime.values import Values
from ..resizing import Resizer, Sizes

_SMALL, _TINY = 32, 2
#: Sizes stop growing here, however quick the kernel is.
_MOST_ITEMS = 1 << 17
_MOST_ELEMENTS = 1 << 20
#: The share of that for the first run, whose time nothing foretells.
_FIRST_LOAD = 1 / 128
#: In a brief check, sizes grow together only if the stated ones are within this share.
_BRIEF_LOAD = 1 / 16
#: If they are beyond the whole, it stops each size here, which is several times the usual tile.
_BRIEF_SIZE = 2048


class Step(NamedTuple):
    point: Point
    #: The index of the step that it grew from, and how many times longer it may take.
    after: int | None = None
    growth: float = 1
    #: The sizes that grow on the way to it.
    growing: tuple[str, ...] = ()
    #: Whether its sizes have lost the divisibility of the stated ones.
    is_uneven: bool = False
    #: For the first step: its work, where 1 is the most that sizes may grow to.
    load: float = 0


def _load(resizer: Resizer, sizes: Sizes) -> float:
    """1 at the most that sizes may grow to; infinite where they aren't allowed."""
    items, elements = resizer.extent(sizes)
    return max(items / _MOST_ITEMS, elements / _MOST_ELEMENTS)


def ladder(
    plan: Plan,
    limits: Mapping[str, int],
    start: Point,
    config: Values,
    fixed: Collection[str],
    brief: bool = False,
) -> list[Step]:
    """Points at which `config` is allowed, as it must be at `start`. None is larger than that."""
    resizer = Resizer(plan, limits, start, config, fixed)
    stated_load = _load(resizer, resizer.free)
    most = _BRIEF_SIZE if brief and stated_load > 1 else math.inf

    def larger(sizes: Sizes, names: Collection[str]) -> Sizes | None:
        moves = (
            sizes | {n: max(sizes[n], min(by * sizes[n], resizer.free[n])) for n in names}
            for by in (4, 2)
        )
        fitting = (m for m in moves if all(sizes[n] < most for n in names if m[n] != sizes[n]))
        return next((m for m in fitting if m != sizes and _load(resizer, m) <= 1), None)

    least = resizer.shrunk(resizer.free, _SMALL)
    least = resizer.shrunk(least, _TINY, lambda sizes: _load(resizer, sizes) <= _FIRST_LOAD)
    steps, seen = [Step(resizer.point(least), load=_load(resizer, least))], [least]
    together = not brief or stated_load <= _BRIEF_LOAD
    for names in (*((name,) for name in least), *[tuple(least)] * together):
        sizes, after = resizer.shrunk(least, _TINY, kept=names), 0
        while move := larger(sizes, names):
            if move not in seen:
                growth = math.prod(move[name] / sizes[name] for name in names if sizes[name])
                growth = max(growth, _load(resizer, move) / _load(resizer, sizes))
                steps.append(Step(resizer.point(move), after, growth, names))
                seen.append(move)
            sizes, after = move, seen.index(move)
    if brief and (odd := resizer.awkward(least)) != least and _load(resizer, odd) <= 1:
        steps.append(Step(resizer.point(odd), 0, 2, is_uneven=True))
    return steps
