"""The other sizes at which the wide check tries a configuration.

The runtime lends a winner to nearby sizes. Kernels tuned at 4096 often break at 4093, at 4098, at
an odd number of tiles, or past some fixed capacity.
"""

from ...runtime.values import Values, describe
from ..resizing import Sizes
from .cases import Cases

_TINY, _SMALL = 3, 130
#: Large points are scaled back to this many elements, to keep the check quick.
_MOST_ELEMENTS = 1 << 22
#: An `expect` may take time and memory by the square of a size. No point may cost it more seconds.
_MOST_SECONDS = 0.5
#: Odd multiples of this are multiples of the usual tiles, but of few groups of tiles.
_ROUND = 128


def _coarse(target: int) -> int:
    """The next power of two, so that the problems of a sweep share their other sizes."""
    return 1 << max(target - 1, 0).bit_length()


def other_sizes(cases: Cases) -> list[Values]:
    """All small and odd, small and even, and tiny; each round; each large; and all large."""
    resizer, stated = cases.resizer, cases.resizer.free
    setup = cases.own.prepare(cases.limits, cases.cancelled, cases.config)
    targets = {name: max(min(_coarse(n // 7), _SMALL), min(n, 2)) for name, n in stated.items()}
    small = resizer.awkward(targets)
    found = [
        small,
        resizer.awkward(targets, 2),
        resizer.awkward({name: min(n, _TINY) for name, n in stated.items()}),
    ]
    most = max(_MOST_ELEMENTS, 2 * resizer.elements(stated))

    def fits(sizes: Sizes) -> bool:
        share = (elements := resizer.elements(sizes)) / resizer.elements(stated)
        growth = max(share, *(sizes[name] / max(size, 1) for name, size in stated.items()), 0)
        seconds = setup.judge.seconds * share * growth if setup else 0
        return elements <= _MOST_ELEMENTS and seconds <= _MOST_SECONDS

    rounded = {name: min(_coarse(n), 1024) for name, n in stated.items() if n >= _ROUND}
    found += filter(fits, (resizer.moved(small, n, size, _ROUND) for n, size in rounded.items()))
    for name, size in stated.items():
        larger = [
            resizer.moved(small, name, t) for t in (_coarse(7 * size), _coarse(2 * size), size + 1)
        ]
        found += [*filter(fits, larger)][:1] or [
            s for s in larger[-1:] if resizer.elements(s) <= most
        ]
    grown = ({name: _coarse(by * size) for name, size in stated.items()} for by in (7, 4, 2))
    found += [*filter(fits, map(resizer.awkward, grown))][:1]
    points = [resizer.point(sizes).sizes for sizes in found if sizes != stated]
    points += resizer.untied(small)
    return list({describe(sizes): sizes for sizes in points}.values())
