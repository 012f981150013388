"""How far apart two problems' sizes are, and finding the nearest among very many.

Sizes are compared on a log scale, each on its own: 4096×16 is not near 256×256. A slot also stores
its `scale`, the sum of its sizes' logarithms. Two problems of n sizes at distance d differ in scale
by at most d √n, so an index on it narrows a search to a thin slice of the table.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from .values import canonical

#: A winner serves a request only if no size differs from its own by more than this factor.
MAX_RATIO = 8.0
#: Squared distances are whole numbers of this unit, so that no tie hangs on a rounding error.
_UNIT = 1e-9
_FARTHEST = 1 << 62
#: The search widens through these distances, in doublings.
_RADII = (0.03, 0.09, 0.22, 0.5, 0.9, 1.6)

Sizes = Mapping[str, Any]


def _positive(size: float) -> float:
    return size or 0.5


def scale_of(sizes: Sizes) -> float:
    return sum(math.log2(_positive(sizes[name])) for name in sorted(sizes))


def distance(wanted: Sizes, tuned: Sizes, limited: bool) -> int | None:
    """The square of the doublings between them. None if `limited`, and out of reach."""
    if wanted.keys() != tuned.keys():
        return None if limited else _FARTHEST
    steps = [math.log2(_positive(wanted[name]) / _positive(tuned[name])) for name in sorted(wanted)]
    if limited and any(abs(step) > math.log2(MAX_RATIO) for step in steps):
        return None
    return int(sum(step * step for step in steps) / _UNIT + 0.5)


def _spellings(wanted: Sizes, ratio: float) -> list[tuple[str, str, int]]:
    """Ranges that hold the JSON of all sizes whose first is within `ratio` of the one wanted.

    Numbers of equal length sort as their texts do, and comparing texts is far quicker than parsing.
    Each range comes with the place at which its numbers' whole part has ended.
    """
    if not wanted or wanted[name := min(wanted)] < ratio:
        return []
    head = "{" + canonical(name) + ":"
    low, high = int(wanted[name] / ratio), int(wanted[name] * ratio)
    return [
        (
            f"{head}{max(low, 10 ** (digits - 1))}",
            f"{head}{min(high, 10**digits - 1)}~",
            len(head) + digits + 1,
        )
        for digits in range(len(str(low)), len(str(high)) + 1)
    ]


def rings(wanted: Sizes, limited: bool) -> Iterator[tuple[str, list[Any], int, int]]:
    """Ever wider searches: a condition on the slots `s`, its parameters, and a range of distances.

    The condition holds for all slots in the range, and for few beyond it.
    """
    scale, count, inner = scale_of(wanted), len(wanted), 0
    reach = math.log2(MAX_RATIO)
    for radius in (*_RADII, math.inf):
        outer = int(radius * radius / _UNIT) if radius < math.inf else _FARTHEST + 1
        if radius == math.inf and not limited:
            yield "1", [], inner, outer
            return
        slack = min(radius * math.sqrt(count), reach * count) + 1e-6 if count else 1.0
        ratio = 2 ** min(radius, reach) * (1 + 1e-6)
        terms, parameters = ["s.scale BETWEEN ? AND ?"], list[Any]([scale - slack, scale + slack])
        if ranges := _spellings(wanted, ratio):
            spelled = "s.sizes BETWEEN ? AND ? AND instr(',.}', substr(s.sizes, ?, 1))"
            terms.append(f"({' OR '.join([spelled] * len(ranges))})")
            parameters += [value for each in ranges for value in each]
        for name in filter(str.isascii, wanted):  # older SQLite can't find a key with escapes
            size = _positive(wanted[name])
            terms.append("coalesce(nullif(json_extract(s.sizes, ?), 0), 0.5) BETWEEN ? AND ?")
            parameters += [f'$."{name}"', size / ratio, size * ratio]
        yield " AND ".join(terms), parameters, inner, outer
        inner = outer
