"""How far apart two problems' sizes are, and finding the nearest among very many.

Sizes are compared on a log scale, each on its own: 4096×16 is not near 256×256. A slot also stores
its `scale`, the sum of its sizes' logarithms. Two problems of n sizes at distance d differ in scale
by at most d √n, so an index on it narrows a search to a thin slice of the table.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

#: A winner serves a request only if no size differs from its own by more than this factor.
MAX_RATIO = 8.0
#: Squared distances are whole numbers of this unit, so that no tie hangs on a rounding error.
_UNIT = 1e-9
FARTHEST = 1 << 62
#: Bounds are this many doublings too wide, for the same reason.
_MARGIN = 1e-6

Sizes = Mapping[str, Any]


def _positive(size: float) -> float:
    return size or 0.5


def scale_of(sizes: Sizes) -> float:
    return sum(math.log2(_positive(sizes[name])) for name in sorted(sizes))


def distance(wanted: Sizes, tuned: Sizes, limited: bool) -> int | None:
    """The square of the doublings between them. None if `limited`, and out of reach."""
    if wanted.keys() != tuned.keys():
        return None if limited else FARTHEST
    steps = [math.log2(_positive(wanted[name]) / _positive(tuned[name])) for name in sorted(wanted)]
    if limited and any(abs(step) > math.log2(MAX_RATIO) for step in steps):
        return None
    return int(sum(step * step for step in steps) / _UNIT + 0.5)


def doublings(wanted: Sizes, tuned: Sizes) -> float:
    return math.sqrt((distance(wanted, tuned, False) or 0) * _UNIT)


class Region(NamedTuple):
    """Where to look. Most of what lies in it is near enough, and nothing outside it is."""

    #: The least scale, the most promising one, and the most.
    scales: tuple[float, float, float]
    #: The least and the most of each size.
    sizes: dict[str, tuple[float, float]]


def region(wanted: Sizes, limited: bool, farthest: int, least: Sizes, most: Sizes) -> Region | None:
    """Holds all up to the distance `farthest`, of those known to lie from `least` to `most`.

    A request outside that box is moved to the box's nearest point. The way there is part of every
    distance, so only what remains of `farthest` is the radius around that point.
    """
    if farthest >= FARTHEST and not limited:
        return Region((-math.inf, scale_of(wanted), math.inf), {})
    reach = math.log2(MAX_RATIO) if limited else math.inf
    logs = {name: math.log2(_positive(size)) for name, size in wanted.items()}
    floors = [math.log2(least[name]) if least.get(name) else -math.inf for name in logs]
    tops = [math.log2(max(most.get(name, math.inf), _positive(0))) for name in logs]
    centre = list(map(min, map(max, logs.values(), floors), tops))
    if (room := farthest * _UNIT + _MARGIN - math.dist(list(logs.values()), centre) ** 2) < 0:
        return None
    lows, highs = [], []
    for own, middle, floor, top in zip(logs.values(), centre, floors, tops, strict=True):
        step = min(math.sqrt(room + (own - middle) ** 2), reach)
        lows.append(max(own - step, floor) - _MARGIN)
        highs.append(min(own + step, top) + _MARGIN)
        if lows[-1] > highs[-1]:
            return None
    scale, slack = sum(centre), math.sqrt(room * len(logs))
    sizes = {
        name: (2**low if low > -1 else 0, 2 ** min(high, 64))  # a size of 0 counts as 0.5
        for name, low, high in zip(logs, lows, highs, strict=True)
    }
    return Region((max(sum(lows), scale - slack), scale, min(sum(highs), scale + slack)), sizes)
