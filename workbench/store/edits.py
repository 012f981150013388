"""How the versions of a kernel's source did on one problem."""

import json
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select

from ..runtime.devices import Device
from ..runtime.nearest import distance
from ..runtime.plan import Point
from ..runtime.sources import Versioned, same_source
from ..runtime.values import Values, canonical
from .models import SourceRow, StudyRow, TrialRow
from .shared import rows, sources_of
from .store import Store
from .trials import of_problems


class StoredEdit(NamedTuple):
    hash: str
    text: str
    #: When it was last tried.
    created_at: str
    #: The latest time of each right configuration, under its canonical spelling.
    times: dict[str, float]


def other_edits(
    store: Store, name: str, source_hash: str, point: Point, device: Device, cache: str
) -> list[StoredEdit]:
    """Every source but `source_hash` that has trials under this name."""
    query = (
        select(SourceRow.id, TrialRow.config, TrialRow.time_ms, TrialRow.created_at)
        .select_from(TrialRow)
        .join(StudyRow)
        .where(SourceRow.hash != source_hash, StudyRow.cache == cache)
        .order_by(TrialRow.id)
    )
    query = of_problems(query, name, [point], device)
    edits: dict[str, StoredEdit] = {}
    sources: dict[int, SourceRow] = {}
    with store.reading() as transaction:
        for source_id, config, time_ms, created_at in transaction.execute(query).all():
            if (source := sources.get(source_id)) is None:
                source = sources[source_id] = transaction.get_one(SourceRow, source_id)
            times = edits[source.hash].times if source.hash in edits else {}
            edits[source.hash] = StoredEdit(source.hash, source.text, created_at, times)
            if time_ms:
                times[canonical(config)] = time_ms
            else:
                times.pop(canonical(config), None)
    return list(edits.values())


class KnownSettings:
    """The best that a database knows for one source on one device, whatever it was named there."""

    def __init__(
        self, store: Store, source: Versioned, names: Collection[str], device: Device, cache: str
    ) -> None:
        """Under `names`, sources that differ from it only in comments count too."""
        self._store, self._cache = store, cache
        related = """
            SELECT id FROM sources WHERE hash = ?1 UNION
            SELECT source_id FROM studies WHERE name IN (SELECT value FROM json_each(?2)) UNION
            SELECT w.source_id FROM slots s JOIN winners w ON w.slot_id = s.id
            WHERE s.name IN (SELECT value FROM json_each(?2))
        """
        won = """
            SELECT s.options, s.sizes, w.config, w.serves_nearby FROM winners w
            JOIN slots s ON s.id = w.slot_id WHERE w.source_id IN (SELECT value FROM json_each(?))
            AND s.backend = ? AND s.device_name = ? AND NOT EXISTS (
                SELECT 1 FROM events WHERE slot_id = s.id AND winner_id = w.id
                AND action = 'withdrawn'
            ) ORDER BY w.id IS s.winner_id, w.created_at
        """
        with store.reading() as transaction:
            sources = sources_of(transaction)
            found = rows(transaction, related, source.hash, canonical(sorted(names)))
            numbers = [n for (n,) in found if sources[n].hash and same_source(sources[n], source)]
            self._where = canonical(numbers), device.backend, device.name
            self._winners = {(row[0], row[1]): row for row in rows(transaction, won, *self._where)}

    def at(self, point: Point) -> Values | None:
        """Its winner for this very problem, else its fastest trial there."""
        options, sizes = map(canonical, point)
        if (options, sizes) in self._winners:
            return dict(json.loads(self._winners[options, sizes]["config"]))
        sql = """
            SELECT t.config, t.time_ms FROM studies s JOIN devices d ON d.id = s.device_id
            JOIN trials t ON t.study_id = s.id WHERE s.source_id IN (SELECT value FROM json_each(?))
            AND d.backend = ? AND d.name = ? AND s.options = ? AND s.sizes = ? AND s.cache = ?
            ORDER BY t.id
        """
        with self._store.reading() as transaction:
            found = rows(transaction, sql, *self._where, options, sizes, self._cache)
        times = {config: time for config, time in dict(map(tuple, found)).items() if time}
        return dict(json.loads(min(times, key=times.__getitem__))) if times else None

    def near(self, point: Point) -> Values | None:
        """The winner that production would lend to this problem."""
        options = canonical(point.options)
        lent = (
            (distance(point.sizes, json.loads(row["sizes"]), True), row["config"])
            for row in self._winners.values()
            if row["options"] == options and row["serves_nearby"]
        )
        nearest = min((each for each in lent if each[0] is not None), default=None)
        return nearest and dict(json.loads(nearest[1]))
