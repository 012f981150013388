"""What a lookup may answer with, and the one order in which near misses are tried."""

from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
#: A winner, a default or an imported entry, with the columns that the database's winners have.
Row = Mapping[str, Any]


class Offer(NamedTuple):
    row: Row
    device_match: str = "default"
    size_match: str = "any"
    #: Whether the next nearest may be preferred to it, if that suits the sizes better.
    has_rivals: bool = False


class Sieve:
    """What one lookup has learnt so far, by which it leaves thousands of stored winners unread.

    A stored winner's row has a `kind`. Those of one kind all meet the same obstacles and rules.
    """

    def __init__(self) -> None:
        #: The kinds that can't run there, and those that a crossover rule puts last.
        self.unfit: set[str] = set()
        self.postponed: set[str] = set()
        #: The sizes and products that checks must reach, once an offer without them is in hand.
        self.needs: dict[str, float] = {}


def kinds_of(row: Row) -> set[str]:
    """Its own, or none if it is no stored winner."""
    return {kind} if (kind := dict(row).get("kind")) else set()


def lent(row: Row, level: str, sized: bool) -> Offer:
    """For other sizes than its own. A request that names no size is near to none."""
    return Offer(row, level, "nearest" if sized else "any", sized)


def nearest_first(candidates: Iterable[tuple[float | None, T]]) -> list[T]:
    """By their distances, without those out of reach. Ties keep the order in which they come."""
    reached = (each for each in candidates if each[0] is not None)
    return [candidate for _, candidate in sorted(reached, key=itemgetter(0))]
