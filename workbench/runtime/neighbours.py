"""Other sizes at which a configuration runs the same source, with perhaps a new grid or launch."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from .binding import BoundPlan, bind, obstacle, scope_of
from .errors import InputError
from .nearest import MAX_RATIO
from .selection import Selection
from .values import Values

#: By these factors the sizes may differ at which a winner serves, and at which a default may.
_LENT = (1 / MAX_RATIO, MAX_RATIO)
_ANY = tuple(MAX_RATIO**power for power in (-4, -2, -1, 1, 2, 4))


def _scaled(sizes: Values, fixed: Collection[str], factors: tuple[float, ...]) -> Iterator[Values]:
    """All together, and each alone."""
    free = {name: size for name, size in sizes.items() if type(size) is int and name not in fixed}
    for factor in factors:
        for names in (free, *([name] for name in free if len(free) > 1)):
            yield sizes | {name: max(int(free[name] * factor), 1) for name in names}


def _is_alike(one: BoundPlan, other: BoundPlan) -> bool:
    """To build for a source, an instance or a work-group that follows the sizes is to guess."""
    groups = {(launch.kernel, launch.local_size) for launch in one.launches}
    kernels = {kernel for kernel, _ in groups}
    return one.build._replace(kernels=()) == other.build._replace(kernels=()) and all(
        local and ((kernel, local) in groups or (kernel not in kernels and "<" not in kernel))
        for kernel, _, local, *_ in other.launches
    )


def neighbours(
    selection: Selection,
    bound: BoundPlan,
    sizes: Values,
    fixed: Collection[str],
    limits: Mapping[str, int],
) -> Iterator[BoundPlan]:
    """`bound` is the selection at `sizes`, of which those named in `fixed` stay."""
    coverage = selection._coverage
    for scaled in _scaled(sizes, fixed, _ANY if selection.tuned_sizes is None else _LENT):
        scope = scope_of(selection._plan, limits, selection.options, scaled, selection.config)
        with suppress(InputError):
            is_served = not ((coverage and coverage.beyond(scaled)) or obstacle(scope))
            if is_served and _is_alike(bound, other := bind(scope)):
                yield other
