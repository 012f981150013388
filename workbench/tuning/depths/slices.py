"""The cases with which the wide check holds a kernel to its `allow slices`."""

from collections.abc import Iterator

from ...runtime.binding import obstacle, scope_of
from ...runtime.slices import leading_dimensions
from ...runtime.values import Values
from ..checking.variations import Variation
from .cases import Cases
from .sizes import small_sizes

#: Among the parts of the wide check that a configuration has passed.
SLICES = "slices"
#: Rows of whole vectors, at such a distance, take a kernel's fastest path.
_ROUND = 16


def spaced_cases(cases: Cases) -> Iterator[tuple[Values, Variation]]:
    """Odd and round sizes, with distances that are odd multiples of each power of two up to that.

    No two distances of a case are equal. The roundest are tried again with NaN in the gaps.
    """
    spec, resizer = cases.spec, cases.resizer
    if not (args := leading_dimensions(spec.plan)):
        return
    odd = small_sizes(resizer)
    for free, steps in ((odd, (1, _ROUND)), (resizer.awkward(odd, _ROUND), (1, 2, 4, 8, _ROUND))):
        point, scope = resizer.point(free), resizer.scope(free)
        widths = {name: scope[arg] for name, arg in args.items() if name in spec.plan.names("in")}
        for step in steps:
            distances = {
                arg: (2 * (scope[arg] // (2 * step) + number) + 1) * step
                for number, arg in enumerate(dict.fromkeys(args.values()), 1)
            }
            limits = spec.device.limits
            if not obstacle(scope_of(spec.plan, limits, *point, cases.config, distances)):
                yield point.sizes, Variation(scalars=distances)
                if step == _ROUND and widths:
                    yield point.sizes, Variation(scalars=distances, widths=widths)
