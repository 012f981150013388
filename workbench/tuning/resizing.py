"""Other sizes at which a configuration is allowed."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from ..runtime.binding import buffers, launches, obstacle, scope_of
from ..runtime.errors import InputError
from ..runtime.expressions import expression
from ..runtime.plan import BUFFER_ROLES, Plan, Point, Scope
from ..runtime.values import Values

Sizes = dict[str, int]
_STEPS = sorted(factor << shift for factor in (1, 3, 5) for shift in range(13))


def power_from(size: int) -> int:
    """The least power of two that is no smaller."""
    return 1 << max(size - 1, 0).bit_length()


def awkward_values(target: int, least_step: int = 1) -> Iterator[int]:
    """From `target` up: odd numbers first, then odd multiples of ever rounder steps."""
    return (step * (-(-max(target, 1) // step) | 1) for step in _STEPS if step >= least_step)


def _halves(size: int, floor: int) -> list[int]:
    """Half, and where that isn't allowed, the power of two below."""
    return [size // 2, power_from(size) // 2] if size > floor else []


class Resizer:
    """Moves the `free` sizes. One whose default follows from others goes on following them."""

    def __init__(
        self,
        plan: Plan,
        limits: Mapping[str, int],
        start: Point,
        config: Values,
        fixed: Collection[str] = (),
        following: bool = True,
    ) -> None:
        self._plan, self._limits, self._start, self._config = plan, limits, start, config
        derived = {
            d.name
            for d in plan.of("size")
            if following
            and set(expression(d.values[0]).names) & start.sizes.keys()
            and d.name not in fixed
            and start.sizes.get(d.name) == scope_of(plan, limits, *start).value(d)
        }
        self._given = {name: size for name, size in start.sizes.items() if name not in derived}
        self.free: Sizes = {
            name: n for name, n in self._given.items() if isinstance(n, int) and name not in fixed
        }

    def point(self, sizes: Sizes) -> Point:
        return self._plan.point({**self._start.options, **self._given, **sizes})

    def untied(self, sizes: Sizes) -> Iterator[Values]:
        """Points at which one size is above the default that follows from the others."""
        loose = Resizer(self._plan, self._limits, self.point(sizes), self._config, following=False)
        for name in (name for name in loose.free if name not in self._given):
            if (moved := loose.moved(loose.free, name, loose.free[name] + 1)) != loose.free:
                yield loose.point(moved).sizes

    def scope(self, sizes: Sizes) -> Scope:
        return scope_of(self._plan, self._limits, *self.point(sizes), self._config)

    def extent(self, sizes: Sizes) -> tuple[float, float]:
        """The work-items, and the elements of all buffers. Infinite where they aren't allowed."""
        try:
            if obstacle(scope := self.scope(sizes)):
                return math.inf, math.inf
            items = sum(math.prod(launch.global_size) for launch in launches(scope))
            return items, sum(math.prod(b.shape) for b in buffers(scope, *BUFFER_ROLES).values())
        except InputError:
            return math.inf, math.inf

    def elements(self, sizes: Sizes) -> float:
        return self.extent(sizes)[1]

    def _first_allowed(self, moves: Iterable[Sizes]) -> Sizes | None:
        return next((sizes for sizes in moves if self.elements(sizes) < math.inf), None)

    def shrunk(
        self,
        sizes: Sizes,
        floor: int,
        enough: Callable[[Sizes], bool] = lambda sizes: False,
        kept: Collection[str] = (),
    ) -> Sizes:
        """Halved again and again, the largest first. That keeps what divisibility they have."""
        while not enough(sizes):
            names = sorted(sizes.keys() - kept, key=lambda name: (-sizes[name], name))
            alone = [sizes | {n: half} for n in names for half in _halves(sizes[n], floor)]
            # For sizes that are tied, as by m == n.
            together = sizes | {n: half for n in names for half in _halves(sizes[n], floor)[:1]}
            if not alone or not (move := self._first_allowed((*alone, together))):
                break
            sizes = move
        return sizes

    def moved(self, sizes: Sizes, name: str, target: int, least_step: int = 1) -> Sizes:
        """With one size at an allowed awkward value, if there is any. Those tied to it follow."""
        most = 8 * max(target, self.free[name])
        values = [value for value in awkward_values(target, least_step) if value <= most]
        if least_step == 1:  # what a `require` leaves may be powers of two, or multiples of 1000
            own = max(self.free[name], 1)
            steps = [own // parts for parts in range(64, 0, -1) if own % parts == 0]
            values += [power_from(target)]
            values += [step * -(-max(target, 1) // step) for step in steps]
        equal = [other for other in sizes if sizes[other] == sizes[name]]
        moves = (sizes | dict.fromkeys(group, v) for group in ([name], equal) for v in values)
        return self._first_allowed(moves) or sizes

    def awkward(self, targets: Sizes, least_step: int = 1) -> Sizes:
        """Each size at an awkward value from its target up, and if possible no two equal."""
        sizes = self.free
        for name, target in targets.items():
            taken = {sizes[other] for other in list(targets)[: list(targets).index(name)]}
            while next(awkward_values(target, least_step)) in taken:
                target += 2 * least_step
            sizes = self.moved(sizes, name, target, least_step)
        return sizes
