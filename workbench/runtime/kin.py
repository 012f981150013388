"""The stored winners of related devices, found through the indexes however many there are."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping

from .nearest import distance, rings
from .plan import Point
from .values import canonical

_WINNERS = """
    FROM slots s {index} CROSS JOIN winners w ON w.id = s.winner_id
    CROSS JOIN devices d ON d.id = w.device_id
"""
_WHOLE = "SELECT w.*, s.sizes, d.name AS device, d.limits" + _WINNERS.format(index="")
_BRIEF = (
    "SELECT w.source_id, w.created_at, s.device_name, s.backend, s.sizes, s.id"
    + _WINNERS.format(index="INDEXED BY ix_slots_nearby")
)

#: The order of winners that match equally well. Row numbers would depend on the order of merges.
_NEWEST = "ORDER BY w.created_at DESC, s.device_name, s.backend"


class Kin:
    """A kernel's winners, for one set of options, on devices whose fields agree with `known`.

    `serves` tells the numbers of its current source from those of other edits.
    """

    def __init__(
        self,
        query: Callable[..., list[sqlite3.Row]],
        name: str,
        point: Point,
        backend: str,
        known: Mapping[str, str],
        serves: Callable[[int], bool],
    ) -> None:
        self._query, self._sizes, self._serves = query, point.sizes, serves
        self._known = tuple(known.values())
        self._alike = "".join(f" AND d.{key} = ? COLLATE NOCASE" for key in known)
        # A slot without a back end holds another tool's entry, which has no source.
        self._where = "WHERE s.name = ? AND s.options = ? AND s.backend != ''"
        self._where += f" AND ? IN ('', s.backend){self._alike}"
        self._values = (name, canonical(point.options), backend, *self._known)

    def exact(self) -> list[sqlite3.Row]:
        sql = f"{_WHOLE} {self._where} AND s.sizes = ? {_NEWEST}"
        rows = self._query(sql, *self._values, canonical(self._sizes))
        return [row for row in rows if self._serves(row["source_id"])]

    def nearby(self, sized: bool) -> Iterator[sqlite3.Row]:
        """Those within reach, the nearest first."""
        names = f"s.device_name IN (SELECT d.name FROM devices d WHERE 1{self._alike})"
        for ring, bounds, inner, outer in rings(self._sizes, sized):
            sql = f"{_BRIEF} {self._where} AND {names} AND w.serves_nearby AND {ring}"
            ranked = []
            rows = self._query(sql, *self._values, *self._known, *bounds)
            for source, stamp, *place, sizes, slot in rows:
                far = distance(self._sizes, json.loads(sizes), sized)
                if far is not None and inner <= far < outer and self._serves(source):
                    ranked.append((far, stamp, place, sizes, slot))
            ranked.sort(key=lambda found: found[2:])
            ranked.sort(key=lambda found: (-found[0], found[1]), reverse=True)
            for *_, slot in ranked:
                yield from self._query(f"{_WHOLE} WHERE s.id = ?", slot)
