"""One name, one source: which of a database's sources a kernel's name stands for.

Lookups, studies, merges and exports all ask here, so that they agree.
"""

import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from .errors import DatabaseError
from .layout import SALVAGE
from .plan import Plan
from .shipped import BuiltIn, built_in

#: Format 1 doesn't mark the package's own sources. These are the hashes that they had then.
_BUILT_INS_OF_FORMAT_1 = {
    *("7a61a0c176cc", "1af2d3e64ef1", "528b1463cd1e", "22c678409d82", "25236e587f51"),
    *("86ae02eb033c", "02ffe0be3654", "dd4d07fc26bf", "fb4b44936d09", "1bfd46029ab6"),
    *("2eb10263083d", "79fdcc462f6b", "aef52f6772da", "5295e6763cd5", "556b825a3c4d"),
}


class Versioned(Protocol):
    """A stored source, a built-in or a template as it was read."""

    @property
    def plan(self) -> Plan: ...

    @property
    def hash(self) -> str: ...


class Source(NamedTuple):
    plan: Plan
    hash: str
    #: Whether it was a built-in, unedited, when it was stored.
    is_packaged: bool


def same_source(one: Versioned, other: Versioned) -> bool:
    """Whether they differ in no more than comments and white space."""
    if one.hash == other.hash:
        return one.plan.backend == other.plan.backend
    return one.plan.identity == other.plan.identity


def same_behaviour(one: Versioned, other: Versioned) -> bool:
    """Whether they launch the same code in the same way, whatever they expect of it."""
    return same_source(one, other) or one.plan.behaviour == other.plan.behaviour


def is_built_in(name: str, source: Versioned) -> bool:
    return (base := built_in(name)) is not None and same_source(base, source)


def checksum(plan: str) -> int:
    return zlib.crc32(plan.encode(errors="replace"))


_parsed = lru_cache(64)(Plan.from_json)


def read_source(row: Mapping[str, Any]) -> Source:
    """Raises `ValueError` if this row of `sources` is damaged."""
    try:
        if row.get("checksum") not in (None, checksum(row["plan"])):
            raise ValueError("its checksum differs")
        if (is_packaged := row.get("built_in")) is None:
            is_packaged = row["hash"][:12] in _BUILT_INS_OF_FORMAT_1
        return Source(_parsed(row["plan"]), row["hash"], bool(is_packaged))
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(repr(error)) from None


class Sources:
    """Those of one state of one database. `query` runs SQL with its parameters.

    What only lists winners, and runs none, need not be `strict` about checksums.
    """

    def __init__(self, query: Callable[..., list[Any]], path: Path, strict: bool = True) -> None:
        self._query, self._path = query, path
        self._ignored = {} if strict else {"checksum": None}
        self._rows: dict[int, Source] = {}
        self._current: dict[str, list[Versioned]] = {}

    def __getitem__(self, number: int | BuiltIn) -> Source:
        if isinstance(number, BuiltIn):
            return Source(number.plan, number.hash, True)
        if number not in self._rows:
            try:
                (row,) = self._query("SELECT * FROM sources WHERE id = ?", number)
                self._rows[number] = read_source(dict(row) | self._ignored)
            except ValueError:
                raise DatabaseError(
                    f"Can't use {self._path}: the plan of source {number} is damaged. {SALVAGE}"
                ) from None
        return self._rows[number]

    def current(self, name: str) -> list[Versioned]:
        """One source, or none. Only sources with no driver in common can share a name."""
        if name not in self._current:
            sql = "SELECT source_id FROM variants WHERE name = ? ORDER BY id DESC"
            numbers = [row[0] for row in self._query(sql, name)]
            self._current[name] = self.among(name, numbers, lambda: self.pinned(name))
        return self._current[name]

    def has_moved(self, name: str) -> bool:
        """Whether the database now says otherwise than `current` did."""
        if (known := self._current.pop(name, None)) is None:
            return False
        now = self.current(name)
        return len(now) != len(known) or not all(map(same_source, now, known))

    def among(
        self, name: str, newest_first: Iterable[int], pinned: Callable[[], Iterable[int]]
    ) -> list[Versioned]:
        """The same, given the sources of the name's variants and of its pinned winners."""
        base = built_in(name)
        found: list[Versioned] = []
        taken: set[str] = set()
        for source in map(self.__getitem__, dict.fromkeys(newest_first)):
            if taken.isdisjoint(source.plan.backends):
                is_upgraded = base and source.is_packaged and not same_source(base, source)
                if base and is_upgraded and not any(same_source(self[n], source) for n in pinned()):
                    return [base]
                found.append(source)
            taken.update(source.plan.backends)
        return found or ([base] if base else [])

    def pinned(self, name: str) -> list[int]:
        sql = (
            "SELECT DISTINCT w.source_id FROM slots s JOIN winners w ON w.id = s.winner_id "
            "WHERE s.name = ? AND s.pinned AND s.backend != ''"
        )
        return [row[0] for row in self._query(sql, name)]

    def is_current(self, name: str, source: Versioned) -> bool:
        return any(same_source(current, source) for current in self.current(name))

    def serves(self, name: str, number: int) -> bool:
        """Whether what was checked against this row may answer for `name`."""
        source = self[number]
        return not source.plan.code or self.is_current(name, source)  # another tool's has no code
