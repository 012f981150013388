"""The stored winners of related devices, found through the indexes however many there are.

A search goes through a device's slots once, outward by scale, and narrows as it finds near ones.
Format 2 has envelopes, which tell where a device's winners lie and how far their checks went, so
that most searches which would find nothing never begin.
"""

import heapq
import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .catalogue import Catalogue
from .errors import DatabaseError
from .layout import SALVAGE
from .nearest import FARTHEST, Region, Sizes, distance, region
from .offers import Offer, Sieve, lent, nearest_first
from .plan import Point
from .suitability import RIVALS
from .values import canonical

_JOINED = "CROSS JOIN winners w ON w.id = s.winner_id"
_NEARBY = "slots s INDEXED BY ix_slots_nearby"
_SLICE = "s.name = ? AND s.options = ? AND s.device_name = ? AND s.scale BETWEEN ? AND ?"
#: A slot without a driver holds another tool's entry, which has no source.
_BACKEND = "s.backend != '' AND ? IN ('', s.backend)"
#: The order of winners that match equally well. Row numbers would depend on the order of merges.
_NEWEST = "ORDER BY w.created_at DESC, s.device_name, s.backend, s.sizes"
#: A number ends where its text stops being one. This takes half the time of parsing the JSON.
_SIZE = "CAST(substr(s.sizes, instr(s.sizes, ?) + ?) AS REAL) BETWEEN ? AND ?"
_CHECKED = "coalesce(json_extract(w.coverage, ?) >= ?, 1)"
_LISTED = "IN (SELECT value FROM json_each(?))"
_KIND = "w.source_id || ' ' || w.device_id || ' ' || w.local_bytes || w.config"
_SCALARS = " || coalesce(json_extract(w.coverage, '$.scalars'), '')"
#: SQLite holds large products inexactly, so it is asked for a little less than is needed.
_ALMOST = 1 - 1e-9
#: One is sought at first, then its rivals, and then so many times more whenever none would do.
_MORE = 4
#: A condition in SQL, and then its parameters.
_Term = tuple[Any, ...]


class _Envelope(NamedTuple):
    """A row of `envelopes`, without the entries that are null."""

    source: int
    least: Sizes
    most: Sizes
    checked: Sizes


class _Lender(NamedTuple):
    """The devices of one name, which share a part of the index."""

    name: str
    numbers: list[int]
    #: The newest first. None in format 1.
    envelopes: list[_Envelope] | None


def _bounds(text: str | None) -> dict[str, float]:
    return {key: float(v) for key, v in json.loads(text or "{}").items() if v is not None}


def _spelled(within: Region) -> list[_Term]:
    """A far quicker test than `_SIZE`, if the region is narrow in the size that the JSON has first.

    Numbers of equal length sort as their texts do.
    """
    name = min(within.sizes, default="")
    low, high = (str(int(end)) for end in within.sizes.get(name, (0, 0)))
    if low == "0" or int(high) > 5 * int(low):
        return []
    head, both = f"{{{canonical(name)}:", "AND" if len(high) == len(low) else "OR"
    return [(f"(+s.sizes >= ? {both} +s.sizes <= ?)", head + low, f"{head}{high}~")]


def _as_one(terms: list[_Term]) -> str:
    """Given many conditions, SQLite expects so few rows that it reads and sorts them all."""
    return f"({' AND '.join(term[0] for term in terms) or 1}) IS TRUE"


class Kin:
    """One walk through a kernel's winners, from the request's own device to ever less like ones."""

    def __init__(
        self, catalogue: Catalogue, name: str, point: Point, backend: str, sized: bool, sieve: Sieve
    ) -> None:
        self._catalogue, self._query = catalogue, catalogue.rows
        self._name, self._options, self._wanted = name, canonical(point.options), point.sizes
        self._backend, self._sized, self._sieve = backend, sized, sieve
        self._is_format_1 = not any(row[0] > 1 for row in self._query("PRAGMA user_version"))
        self._kind = _KIND if self._is_format_1 else _KIND + _SCALARS
        #: The devices whose winners have all been offered, and the sources of other edits.
        self._spent: set[int] = set()
        self._stale: set[int] = set()
        self._order: list[str] = []

    def offers(self, level: str, known: Mapping[str, str]) -> Iterator[Offer]:
        """The winners on devices whose fields agree with `known`, the nearest first."""
        alike = " AND ".join(f"d.{key} = ? COLLATE NOCASE" for key in known)
        exact = f"s.name = ? AND s.options = ? AND s.sizes = ? AND {_BACKEND} AND {alike}"
        problem = self._name, self._options, canonical(self._wanted)
        for row in self._whole(exact, *problem, self._backend, *known.values()):
            if self._serves(row["source_id"]):
                yield Offer(row, level, "exact")
        lenders, count, beyond = self._lenders(alike, known), 1, -1
        while found := self._nearest(lenders, count, beyond):
            rows = self._whole(f"s.id {_LISTED}", canonical(list(found)))
            for row in nearest_first((found[row["slot"]], row) for row in rows):
                if row["kind"] not in self._sieve.unfit:
                    yield lent(row, level, self._sized)
            if len(found) < count:
                return
            count, beyond = max(count * _MORE, RIVALS), max(found.values())

    def _whole(self, where: str, *values: object) -> list[Any]:
        return self._query(
            f"SELECT w.*, s.id AS slot, s.sizes, d.name AS device, d.limits, {self._kind} AS kind "
            f"FROM slots s {_JOINED} CROSS JOIN devices d ON d.id = w.device_id "
            f"WHERE {where} {_NEWEST}",
            *values,
        )

    def _serves(self, source: int) -> bool:
        if source not in self._stale and not self._catalogue.sources.serves(self._name, source):
            self._stale.add(source)
        return source not in self._stale

    def _lenders(self, alike: str, known: Mapping[str, str]) -> list[_Lender]:
        """Those that no earlier level has had."""
        where = f"d.backend != '' AND ? IN ('', d.backend) AND {alike}"
        values = [self._backend, *known.values()]
        if self._is_format_1:
            rows = self._query(f"SELECT d.id, d.name FROM devices d WHERE {where}", *values)
        else:
            sql = (
                "SELECT d.id, d.name, e.source_id, e.least, e.most, e.checked "
                "FROM envelopes e JOIN devices d ON d.id = e.device_id "
                f"WHERE e.name = ? AND e.options = ? AND {where} ORDER BY e.id DESC"
            )
            rows = self._query(sql, self._name, self._options, *values)
        found: dict[str, _Lender] = {}
        for number, name, *envelope in rows:
            if number not in self._spent:
                lender = found.setdefault(name, _Lender(name, [], [] if envelope else None))
                lender.numbers.append(number)
                if lender.envelopes is not None:
                    lender.envelopes.append(self._envelope(*envelope))
        self._spent.update(row[0] for row in rows)
        return list(found.values())

    def _envelope(self, source: int, *texts: str | None) -> _Envelope:
        try:
            return _Envelope(source, *map(_bounds, texts))
        except (ValueError, TypeError, AttributeError):
            raise DatabaseError(
                f"Can't use {self._catalogue.path}: an envelope is damaged. {SALVAGE}"
            ) from None

    def _region(self, lender: _Lender, farthest: int) -> Region | None:
        """Where those of its winners lie that are no farther, and that the sieve may let pass."""
        asked = self._wanted, self._sized, farthest
        if lender.envelopes is None:
            return region(*asked, {}, {})
        needs = self._sieve.needs.items()
        envelopes = [
            each
            for each in lender.envelopes
            if each.source not in self._stale
            and all(each.checked.get(term, need) >= need * _ALMOST for term, need in needs)
            and region(*asked, each.least, each.most)
        ]
        # To tell an edit from the current source takes long, so one that serves is enough.
        if not any(self._serves(each.source) for each in envelopes):
            return None
        least = {name: min(e.least.get(name, 0) for e in envelopes) for name in self._wanted}
        most = {name: max(e.most.get(name, 2**63) for e in envelopes) for name in self._wanted}
        return region(*asked, least, most)

    def _nearest(self, lenders: list[_Lender], count: int, beyond: int) -> dict[int, int]:
        """By slot, the distances of the `count` nearest past `beyond`, and of all that tie."""
        found: dict[int, int] = {}
        farthest = FARTHEST
        for lender in lenders:
            if (start := self._region(lender, farthest)) is None:
                continue
            for is_upward in (True, False):
                edge, limit = start.scales[1], 8 + count
                while within := self._region(lender, farthest):
                    rows = self._scan(lender, within, edge, is_upward, limit)
                    for slot, source, sizes, _ in rows:
                        far = distance(self._wanted, json.loads(sizes), self._sized)
                        if far is not None and beyond < far <= farthest and self._serves(source):
                            found[slot] = far
                    if len(found) >= count:
                        farthest = heapq.nsmallest(count, found.values())[-1]
                        found = {slot: far for slot, far in found.items() if far <= farthest}
                    if len(rows) < limit:
                        break
                    edge, limit = rows[-1]["scale"], 2 * limit  # which gets past equal scales
        return found

    def _scan(
        self, lender: _Lender, within: Region, edge: float, is_upward: bool, limit: int
    ) -> list[Any]:
        """The first slots in the region from the scale `edge` on, whose winners pass the sieve."""
        low, _, high = within.scales
        scales = (max(low, edge), high) if is_upward else (low, min(high, edge))
        slot = _spelled(within)
        for name in self._telling_first(lender, within):
            key = f"{canonical(name)}:"
            slot.append((_SIZE, key, len(key), *within.sizes[name]))
        winner: list[_Term] = [
            (_BACKEND, self._backend),
            (f"w.serves_nearby AND w.device_id {_LISTED}", canonical(lender.numbers)),
        ]
        if self._stale:
            winner.append((f"w.source_id NOT {_LISTED}", canonical(list(self._stale))))
        if kinds := self._sieve.unfit | self._sieve.postponed:
            winner.append((f"{self._kind} NOT {_LISTED}", canonical(list(kinds))))
        for term, need in self._sieve.needs.items():
            winner.append((_CHECKED, f'$.sizes."{term}"', need * _ALMOST))
        return self._query(
            f"SELECT s.id, w.source_id, s.sizes, s.scale FROM {_NEARBY} {_JOINED} "
            f"WHERE {_SLICE} AND {_as_one(slot)} AND {_as_one(winner)} "
            f"ORDER BY s.scale {'ASC' if is_upward else 'DESC'} LIMIT ?",
            *(self._name, self._options, lender.name, *scales),
            *(value for term in (*slot, *winner) for value in term[1:]),
            limit,
        )

    def _telling_first(self, lender: _Lender, within: Region) -> list[str]:
        """The region's sizes, those first that rule out most of a few slots near its middle."""
        if len(within.sizes) > 1 and not self._order:
            low, middle, high = within.scales
            sql = f"SELECT s.sizes FROM {_NEARBY} WHERE {_SLICE} ORDER BY s.scale"
            sample = [
                json.loads(row[0])
                for order, *scales in (("ASC", middle, high), ("DESC", low, middle))
                for row in self._query(
                    f"{sql} {order} LIMIT 8", self._name, self._options, lender.name, *scales
                )
            ]
            passing = {
                name: sum(least <= sizes.get(name, 0) <= most for sizes in sample)
                for name, (least, most) in within.sizes.items()
            }
            self._order = sorted(passing, key=passing.__getitem__) if sample else []
        return sorted(within.sizes, key=self._order.index) if self._order else list(within.sizes)
