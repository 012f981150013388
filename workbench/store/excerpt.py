"""A new database with chosen winners and rules, all that they refer to, and nothing else."""

import re
import sqlite3
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from ..runtime.failures import Failed, failed_trials
from ..runtime.nearest import scale_of
from ..runtime.shipped import built_in
from ..runtime.sources import checksum
from ..runtime.values import canonical
from ..template.definition import load_definition
from .extracts import Record, RuleRecord
from .names import stored_ancestors
from .shared import rows, sources_of
from .store import Store, connection_of

#: The reason in the one event that each winner keeps of its history.
EXPORTED = "exported"
#: Shipped winners have no date, and must be older than any of the user's.
_NO_DATE = "1970-01-01T00:00:00.000+00:00"
#: The `data_key` of a study with the usual seed, tolerances, inputs and `expect`.
USUAL_CHECK = canonical([0, None, None])
#: The columns whose JSON may name a proof.
_COVERED, PROOF = ("coverage", "variant", "defaults"), re.compile(r'"proof":"(\w+)"')
#: Every configuration that a kernel has or had in service.
_SETTINGS = """
    SELECT w.config FROM winners w JOIN slots s ON s.id = w.slot_id AND s.name = ?
    UNION SELECT config FROM variants WHERE name = ?
    UNION SELECT json_extract(side.value, '$.config') FROM rules, json_each(defaults) side
    WHERE name = ?
"""
Row = dict[str, Any]


def standing_failures(transaction: Session, name: str) -> list[Failed]:
    """What was found wrong of a configuration that another device, or another file, may serve."""
    settings = {config for (config,) in rows(transaction, _SETTINGS, *[name] * 3)}
    failures = failed_trials(partial(rows, transaction), sources_of(transaction), name)
    return [failed for failed in failures if failed.config in settings or built_in(name)]


class _Copy:
    """Rows get new numbers, so that nothing which was left out shows in the bytes."""

    def __init__(self, source: sqlite3.Connection, target: sqlite3.Connection) -> None:
        self._source, self._target = source, target
        self._shared: dict[object, int] = {}

    def read(self, table: str, where: str = "1", *values: object) -> Iterable[Row]:
        cursor = self._source.execute(f"SELECT * FROM {table} WHERE {where} ORDER BY id", values)
        names = [column[0] for column in cursor.description]
        return (dict(zip(names, row, strict=True)) for row in cursor)

    def add(self, table: str, row: Mapping[str, Any]) -> int:
        names = [name for name in row if name != "id"]
        values = [canonical(v) if isinstance(v := row[name], dict) else v for name in names]
        marks = ", ".join("?" * len(names))
        sql = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({marks})"
        return self._target.execute(sql, values).lastrowid or 0

    def share(self, table: str, row: Row) -> int:
        """A device, a source or a proof is added once."""
        identity = {k: v for k, v in row.items() if k not in ("id", "limits")}
        if (key := canonical(identity)) not in self._shared:
            self._shared[key] = self.add(table, row)
        return self._shared[key]

    def linked(self, row: Row) -> Row:
        """`row`, pointing at copies of its source, its device and its proofs."""
        for table, column in (("sources", "source_id"), ("devices", "device_id")):
            if (key := (table, row[column])) not in self._shared:
                (original,) = self.read(table, "id = ?", row[column])
                self._shared[key] = self.share(table, original)
            row[column] = self._shared[key]
        for digest in PROOF.findall(" ".join(str(row.get(column)) for column in _COVERED)):
            for proof in self.read("proofs", "digest = ?", digest):
                self.share("proofs", proof)
        return row

    def _study(self, winner: Row) -> int | None:
        """Kept, without its trials, if `verify` and a sweep need it to check as it did."""
        where = "id = ? AND data_key NOT IN ('', ?)"
        for study in self.read("studies", where, winner.get("study_id"), USUAL_CHECK):
            return self.add("studies", self.linked(study) | {"finished": None})
        return None

    def _arrival(self, slot: Row, winner: Row) -> Row:
        """The event that put it in its slot, so that a merge knows of a pin or a rollback."""
        actions = "('pinned')" if slot["pinned"] else "('promoted', 'restored')"
        where = f"slot_id = ? AND winner_id = ? AND action IN {actions}"
        events = self.read("events", where, slot.get("id"), winner.get("id"))
        made_up = {"action": "promoted", "created_at": winner["created_at"]}
        return max(events, key=lambda event: event["created_at"], default=made_up)

    def add_winner(self, slot: Row, winner: Row) -> None:
        slot_id = self.add("slots", slot | {"winner_id": None})
        alone = {"slot_id": slot_id, "previous_id": None, "study_id": self._study(winner)}
        ids = {"winner_id": self.add("winners", winner | alone), "slot_id": slot_id}
        self._target.execute("UPDATE slots SET winner_id = :winner_id WHERE id = :slot_id", ids)
        self.add("events", self._arrival(slot, winner) | ids | {"reason": EXPORTED})

    def add_failure(self, failed: Failed) -> None:
        (trial,) = self.read("trials", "id = ?", failed.trial)
        (study,) = self.read("studies", "id = ?", trial["study_id"])
        study_id = self.add("studies", self.linked(study) | {"finished": None})
        self.add("trials", trial | {"study_id": study_id})

    def add_shipped(self, record: Record) -> None:
        """It needs no variant, since the built-in stays under it."""
        base, device = built_in(record.name), record.device._asdict()
        assert base is not None
        del device["address"]
        if (key := ("shipped", record.name)) not in self._shared:
            text = load_definition(record.name).text
            source = {"hash": base.hash, "text": text, "plan": (plan := base.plan.to_json())}
            marks = {"checksum": checksum(plan), "built_in": 1}
            self._shared[key] = self.share("sources", source | marks)
        slot = {"name": record.name, **record.point._asdict(), "pinned": False}
        slot |= {"backend": device["backend"], "device_name": device["name"]}
        build = {name: getattr(record, name) for name in ("config", "typedefs", "local_bytes")}
        build["checked_against"] = record.checked_against
        types = next(
            types
            for options, types in base.typed(record.options)
            if options.items() <= record.options.items()
        )
        winner = {
            **build,
            **{name: getattr(record, name) for name in ("serves_nearby", "time_ms", "cache")},
            "source_id": self._shared[key],
            "device_id": self.share("devices", device),
            "variant": build | {"config": None, "buffer_types": types},
            "imported": "workbench",
            "created_at": _NO_DATE,
        }
        self.add_winner(slot | {"scale": scale_of(record.sizes)}, winner)


def excerpt(
    store: Store,
    winners: Sequence[Record],
    rules: Sequence[RuleRecord],
    variants: Collection[tuple[str, str]],
) -> bytes:
    """The file's bytes. `variants` has the kernels and drivers whose defaults are kept."""
    with tempfile.TemporaryDirectory() as folder, store.reading() as transaction:
        path = Store(Path(folder, "db.sqlite")).path
        with closing(sqlite3.connect(path)) as target:
            copy = _Copy(connection_of(transaction), target)
            for record in winners:
                if record.id is None:
                    copy.add_shipped(record)
                else:
                    (winner,) = copy.read("winners", "id = ?", record.id)
                    (slot,) = copy.read("slots", "id = ?", winner["slot_id"])
                    copy.add_winner(slot, copy.linked(winner))
            # Among variants and among rules, the order of the rows says which is the newest.
            sources = sources_of(transaction)
            for variant in copy.read("variants"):
                is_wanted = (variant["name"], variant["backend"]) in variants
                if is_wanted and sources.serves(variant["name"], variant["source_id"]):
                    copy.add("variants", copy.linked(variant))
            for name in sorted({name for name, _ in variants}):  # so that a merge sees the descent
                current = {source.plan.identity for source in sources.current(name)}
                for identity, moment in sorted(stored_ancestors(transaction, name).items()):
                    if identity not in current:
                        copy.add(
                            "ancestors", {"name": name, "identity": identity, "created_at": moment}
                        )
            for number in sorted(rule.id for rule in rules):
                (rule,) = copy.read("rules", "id = ?", number)
                copy.add("rules", copy.linked(rule))
            for name in sorted({name for name, _ in variants}):
                for failed in standing_failures(transaction, name):
                    copy.add_failure(failed)
            target.commit()
            target.execute("VACUUM")
        return path.read_bytes()
