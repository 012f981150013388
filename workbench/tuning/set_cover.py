"""The fewest sets whose union is that of all. Sets are the bits of Python integers."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

#: The exact search gives up after about this many operations on sets, a second or so.
_EFFORT = 2_000_000


class Choice(NamedTuple):
    indices: list[int]
    #: Whether it is proved that no fewer will do.
    exact: bool


def _greedy(sets: Sequence[int], everything: int) -> list[int]:
    chosen: list[int] = []
    left = everything
    while left:
        chosen.append(max(range(len(sets)), key=lambda index: (sets[index] & left).bit_count()))
        left &= ~sets[chosen[-1]]
    for index in chosen.copy():  # later picks may have made an early one needless
        if reduce(or_, (sets[other] for other in chosen if other != index), 0) == everything:
            chosen.remove(index)
    return chosen


def smallest_cover(sets: Sequence[int], effort: int = _EFFORT) -> Choice:
    """Branch and bound from the greedy answer. Of equal sets, the earliest is taken."""
    kept: list[int] = []
    for index in sorted(range(len(sets)), key=lambda index: -sets[index].bit_count()):
        if sets[index] and all(sets[index] & ~sets[other] for other in kept):
            kept.append(index)
    masks = [sets[index] for index in kept]
    everything = reduce(or_, masks, 0)
    holders = {
        element: [place for place, mask in enumerate(masks) if mask >> element & 1]
        for element in range(everything.bit_length())
        if everything >> element & 1
    }
    #: Each element, the rarest first, with all that share a set with it.
    reach = [
        (element, reduce(or_, (masks[place] for place in holders[element])))
        for element in sorted(holders, key=lambda element: len(holders[element]))
    ]
    best = _greedy(masks, everything)
    stack: list[tuple[int, tuple[int, ...]]] = [(everything, ())]
    while stack and effort > 0:
        left, chosen = stack.pop()
        if not left:
            best = min(best, list(chosen), key=len)
            continue
        # Elements of which no two share a set need a set each.
        apart, unreached = [], left
        for element, neighbours in reach:
            if unreached >> element & 1:
                apart.append(element)
                unreached &= ~neighbours
        effort -= len(reach) + len(holders[apart[0]])
        if len(chosen) + len(apart) < len(best):
            options = sorted(holders[apart[0]], key=lambda place: (masks[place] & left).bit_count())
            stack += [(left & ~masks[place], (*chosen, place)) for place in options]
    return Choice(sorted(kept[place] for place in best), not stack)
