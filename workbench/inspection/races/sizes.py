"""Sizes that a simulator gets through in seconds.

One small problem would hide much: a race between groups needs several of them, and one between
a loop's rounds needs a long loop. So each size in turn stays as long as it can, while the others
shrink. Sizes are halved, which keeps the divisibility that a kernel may be counting on.
"""

import math
from collections.abc import Collection, Mapping

from ...runtime.binding import buffers, launches, obstacle, scope_of, work
from ...runtime.errors import InputError
from ...runtime.expressions import expression
from ...runtime.plan import BUFFER_ROLES, Plan, Point
from ...runtime.values import Values

#: In elements, or in multiplications with their additions. A work-item counts for several.
_BUDGET = 1 << 16
_PER_ITEM = 16
#: No size goes below this while another can still shrink.
_SHORT = 4


def small_points(
    plan: Plan, limits: Mapping[str, int], start: Point, config: Values, fixed: Collection[str]
) -> list[Point]:
    """Points at which `config` is allowed, as it must be at `start`."""
    derived = {
        d.name
        for d in plan.of("size")
        if set(expression(d.values[0]).names) & start.sizes.keys()
        and d.name not in fixed
        and start.sizes.get(d.name) == scope_of(plan, limits, *start).value(d)
    }
    roots = {name: size for name, size in start.sizes.items() if name not in derived}
    free = [name for name, size in roots.items() if isinstance(size, int) and name not in fixed]

    def cost(sizes: Values) -> float:
        """Infinite where the configuration isn't allowed."""
        try:
            scope = scope_of(plan, limits, *plan.point(start.options | sizes), config)
            if obstacle(scope):
                return math.inf
            elements = sum(math.prod(b.shape) for b in buffers(scope, *BUFFER_ROLES).values())
            items = sum(math.prod(launch.global_size) for launch in launches(scope))
            return max(elements, (work(scope, "flops") or 0) / 2, items * _PER_ITEM)
        except InputError:
            return math.inf

    def shrunk(sizes: Values, names: list[str], floor: int) -> Values:
        while cost(sizes) > _BUDGET:
            moves = (
                sizes | {name: smaller}
                for name in sorted(names, key=lambda name: -int(sizes[name]))
                for smaller in _halves(int(sizes[name]))
                if smaller >= floor
            )
            if (move := next((m for m in moves if cost(m) < math.inf), None)) is None:
                break
            sizes = move
        return sizes

    found = [shrunk(roots, free, 1)]
    for long in free:
        others = shrunk(roots, [name for name in free if name != long], _SHORT)
        sizes = shrunk(shrunk(others, [long], _SHORT), free, 1)
        if all(int(sizes[long]) > int(other[long]) for other in found):
            found.append(sizes)
    return [plan.point(start.options | sizes) for sizes in found]


def _halves(size: int) -> list[int]:
    """Half, and where that isn't allowed, the power of two below."""
    return [size // 2, 1 << (size - 1).bit_length() >> 1] if size > 1 else []
