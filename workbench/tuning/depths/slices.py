"""The cases with which the wide check holds a kernel to its `allow slices`."""

from collections.abc import Iterator

from ...runtime.binding import obstacle, scope_of
from ...runtime.slices import leading_dimensions
from ...runtime.values import Values
from .cases import Cases
from .sizes import small_sizes

#: Among the parts of the wide check that a configuration has passed.
SLICES = "slices"
#: Rows of whole vectors, at such a distance, take a kernel's fastest path.
_ROUND = 16


def spaced_cases(cases: Cases) -> Iterator[tuple[Values, Values]]:
    """Odd and round sizes, each with odd and with round distances, of which no two are equal."""
    spec, resizer = cases.spec, cases.resizer
    if not (names := [*dict.fromkeys(leading_dimensions(spec.plan).values())]):
        return
    odd = small_sizes(resizer)
    for free in (odd, resizer.awkward(odd, _ROUND)):
        point, scope = resizer.point(free), resizer.scope(free)
        for step in (1, _ROUND):
            distances = {
                name: (scope[name] // step + 2 * number + 1) * step
                for number, name in enumerate(names)
            }
            if not obstacle(
                scope_of(spec.plan, spec.device.limits, *point, cases.config, distances)
            ):
                yield point.sizes, distances
