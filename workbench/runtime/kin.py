"""The stored winners of related devices, found through the indexes however many there are."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .nearest import distance, rings
from .offers import Offer, lent, nearest_first
from .plan import Point
from .values import canonical

_WINNERS = """
    FROM slots s {index} CROSS JOIN winners w ON w.id = s.winner_id
    CROSS JOIN devices d ON d.id = w.device_id
"""
_WHOLE = "SELECT w.*, s.sizes, d.name AS device, d.limits" + _WINNERS.format(index="")
_BRIEF = "SELECT w.source_id, s.sizes, s.id" + _WINNERS.format(index="INDEXED BY ix_slots_nearby")
#: The order of winners that match equally well. Row numbers would depend on the order of merges.
_NEWEST = "ORDER BY w.created_at DESC, s.device_name, s.backend, s.sizes"


def stored_offers(
    query: Callable[..., list[Any]],
    name: str,
    serves: Callable[[int], bool],
    point: Point,
    backend: str,
    level: str,
    known: Mapping[str, str],
    sized: bool,
) -> Iterator[Offer]:
    """A kernel's winners on devices whose fields agree with `known`, the nearest first.

    `serves` tells the numbers of its current source from those of other edits.
    """
    alike = "".join(f" AND d.{key} = ? COLLATE NOCASE" for key in known)
    # A slot without a back end holds another tool's entry, which has no source.
    where = "WHERE s.name = ? AND s.options = ? AND s.backend != '' AND ? IN ('', s.backend)"
    values = (name, canonical(point.options), backend, *known.values())
    sql = f"{_WHOLE} {where}{alike} AND s.sizes = ? {_NEWEST}"
    for row in query(sql, *values, canonical(point.sizes)):
        if serves(row["source_id"]):
            yield Offer(row, level, "exact")
    names = f"s.device_name IN (SELECT d.name FROM devices d WHERE 1{alike})"
    for ring, bounds, inner, outer in rings(point.sizes, sized):
        sql = f"{_BRIEF} {where}{alike} AND {names} AND w.serves_nearby AND {ring} {_NEWEST}"
        slots = nearest_first(
            (far, slot)
            for source, sizes, slot in query(sql, *values, *known.values(), *bounds)
            if (far := distance(point.sizes, json.loads(sizes), sized)) is not None
            and inner <= far < outer
            and serves(source)
        )
        for slot in slots:
            yield from (lent(row, level, sized) for row in query(f"{_WHOLE} WHERE s.id = ?", slot))
