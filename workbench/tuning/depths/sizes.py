"""The other sizes at which the wide check tries a configuration.

The runtime lends a winner to nearby sizes. Kernels tuned at 4096 often break at 4093, at 4098, at
an odd number of tiles, or past some fixed capacity. Targets are rounded up to powers of two,
so that the problems of a sweep share their other sizes.
"""

import json
from collections.abc import Mapping

from ...runtime.sources import is_built_in
from ...runtime.values import Values, describe
from ..resizing import Resizer, Sizes, power_from
from .branches import branch_sizes
from .cases import Cases

_TINY, _LESSER, _SMALL = 3, 16, 130
#: The elements of a problem that has several work-groups, and is quick to run anywhere.
_MEDIUM_ELEMENTS = 1 << 16
#: Large points are scaled back to this many elements, to keep the check quick.
_MOST_ELEMENTS = 1 << 22
#: An `expect` may take time and memory by the square of a size. No point may cost it more seconds,
#: but twice the stated sizes are worth the second figure, since a winner is lent no further.
_MOST_SECONDS, _SECONDS_FOR_TWICE = 0.5, 2.0
#: Odd multiples of this are multiples of the usual tiles, but of few groups of tiles.
_ROUND = 128


def passed_key(sizes: Values) -> str:
    """Among the parts of the wide check that a configuration has passed. Its remark is JSON."""
    return f"at {describe(sizes)}"


def passed_sizes(passed: Mapping[str, str]) -> list[Values]:
    return [json.loads(text) for key, text in passed.items() if key.startswith("at ")]


def _small_targets(stated: Sizes) -> Sizes:
    return {name: max(min(power_from(n // 7), _SMALL), min(n, 2)) for name, n in stated.items()}


def small_sizes(resizer: Resizer) -> Sizes:
    return resizer.awkward(_small_targets(resizer.free))


def medium_sizes(resizer: Resizer) -> Sizes:
    """The stated sizes if they are small enough, else odd ones that are."""
    if resizer.elements(resizer.free) <= _MEDIUM_ELEMENTS:
        return resizer.free
    halved = resizer.shrunk(resizer.free, 16, lambda s: resizer.elements(s) <= _MEDIUM_ELEMENTS)
    return resizer.awkward({name: power_from(size) for name, size in halved.items()})


def other_sizes(cases: Cases) -> list[Values]:
    """All small and odd, small and even, tiny and medium; each round; each large; all large."""
    resizer, stated = cases.resizer, cases.resizer.free
    case = cases.own.prepare(cases.config)
    small = small_sizes(resizer)
    lesser = resizer.awkward({name: min(size, _LESSER) for name, size in small.items()})
    found = [
        small,
        resizer.awkward(_small_targets(stated), 2),
        resizer.awkward({name: min(n, _TINY) for name, n in stated.items()}),
        medium_sizes(resizer),
    ]
    most = max(_MOST_ELEMENTS, 2 * resizer.elements(stated))

    def fits(sizes: Sizes) -> bool:
        share = (elements := resizer.elements(sizes)) / resizer.elements(stated)
        growth = max(share, *(sizes[name] / max(size, 1) for name, size in stated.items()), 0)
        seconds = case.judge.seconds * share * growth if case else 0
        is_near = all(sizes[name] <= power_from(2 * size) + 1 for name, size in stated.items())
        allowed = _SECONDS_FOR_TWICE if is_near else _MOST_SECONDS
        return elements <= _MOST_ELEMENTS and seconds <= allowed

    rounded = {name: min(power_from(n), 1024) for name, n in stated.items() if n >= _ROUND}
    found += filter(fits, (resizer.moved(small, n, size, _ROUND) for n, size in rounded.items()))
    for name, size in stated.items():
        targets = (power_from(7 * size), power_from(2 * size), size + 1)
        larger = [resizer.moved(base, name, t) for t in targets for base in (small, lesser)][:-1]
        found += [*filter(fits, larger)][:1] or [
            s for s in larger[-1:] if resizer.elements(s) <= most
        ]
    # If not all can be large at once, the smallest can, whose product may fill a fixed array.
    rising = sorted(stated, key=stated.__getitem__)
    for count in range(len(rising), 1, -1):
        grown = (
            lesser | {name: power_from(by * stated[name]) for name in rising[:count]}
            for by in (7, 4, 2)
        )
        if together := next(filter(fits, map(resizer.awkward, grown)), None):
            found.append(together)
            break
    # A built-in's paths are tried by its own tests, and each would cost a sweep another build.
    if not is_built_in(cases.spec.definition.name, cases.spec.definition):
        found += filter(fits, branch_sizes(resizer, small, found))
    points = [resizer.point(sizes).sizes for sizes in found if sizes != stated]
    points += resizer.untied(small)
    return list({describe(sizes): sizes for sizes in points}.values())
