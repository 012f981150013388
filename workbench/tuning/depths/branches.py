"""Sizes at which a kernel takes other paths than at those that are checked anyway.

A fast path for whole tiles or square matrices is never entered at odd, unequal sizes.
"""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...runtime.binding import render
from ...runtime.errors import InputError
from ...runtime.plan import Directive
from ..resizing import Resizer, Sizes, power_from

_MOST_ELEMENTS = 1 << 21
#: Of this many points, those are taken that turn some condition another way.
_SAMPLED, _MOST_TAKEN = 64, 6
_TILE, _SQUARE = 1024, 48
#: A size up to this, which is written into the source, is more likely a case than a length.
_FEW = 32


def _turns(resizer: Resizer, sizes: Sizes, lines: Sequence[Directive]) -> set[tuple[int, bool]]:
    """Which way each condition goes, and each value that is true or false."""
    scope, found = resizer.scope(sizes), set()
    for number, line in enumerate(lines):
        with suppress(InputError):
            if line.condition:
                found.add((number, scope.holds(line)))
            is_value = line.kind in ("let", "arg") and scope.holds(line)
            if is_value and isinstance(value := scope.value(line), bool):
                found.add((~number, value))
    return found


def _sampled(resizer: Resizer, known: Sequence[Sizes]) -> Iterator[Sizes]:
    rng, stated = random.Random(0), resizer.free
    choices = {
        name: sorted(
            {1, 2, 8, 64, 256, power_from(size), 2 * size, *(sizes[name] for sizes in known)}
        )
        for name, size in stated.items()
    }
    for _ in range(_SAMPLED):
        sizes = {name: rng.choice(values) for name, values in choices.items()}
        if len(sizes) > 1 and rng.random() < 0.25:
            one, other = rng.sample(sorted(sizes), 2)
            sizes[one] = sizes[other]
        yield sizes


def _written_in(resizer: Resizer, small: Sizes) -> Iterator[Sizes]:
    for name in (name for name, size in resizer.free.items() if size <= _FEW):
        sizes = [small | {name: 1 << bits} for bits in range(_FEW.bit_length())]
        allowed = [each for each in sizes if resizer.elements(each) <= _MOST_ELEMENTS]
        if len({render(resizer.scope(each)) for each in allowed}) > 1:
            yield from allowed


def branch_sizes(resizer: Resizer, small: Sizes, known: Sequence[Sizes]) -> list[Sizes]:
    """All round, all equal, and each way for the directives' conditions that `known` leave out."""
    stated = resizer.free
    rounded = {name: min(power_from(size), _TILE) for name, size in stated.items()}
    found = [] if all(size == power_from(size) for size in stated.values()) else [rounded]
    found = [resizer.shrunk(s, 64, lambda s: resizer.elements(s) <= _MOST_ELEMENTS) for s in found]
    found += [dict.fromkeys(stated, _SQUARE)] * (len(set(stated.values())) > 1)
    found = [sizes for sizes in found if resizer.elements(sizes) <= _MOST_ELEMENTS]
    found += _written_in(resizer, small)

    plan = resizer.scope(stated).plan
    lines = [
        line
        for line in plan.directives
        if line.kind in ("let", "arg") or (line.condition and line.kind not in ("tune", "require"))
    ]
    seen = set().union(*(_turns(resizer, sizes, lines) for sizes in (stated, *known, *found)))
    if all((number, not way) in seen for number, way in seen):
        return found
    most = len(found) + _MOST_TAKEN
    weighed = [(resizer.elements(sizes), sizes) for sizes in _sampled(resizer, [stated, *known])]
    for elements, sizes in sorted(weighed, key=lambda pair: abs(pair[0] - (1 << 14))):
        if elements > _MOST_ELEMENTS or len(found) == most:
            break
        if not (turns := _turns(resizer, sizes, lines)) <= seen:
            seen |= turns
            found.append(sizes)
    return found
