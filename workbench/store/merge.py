"""Merging another `db.sqlite` into this one.

Rows are matched by what they say, never by their numbers, and those that are missing are added.
`descent` says which source each name then has, and that source's winners follow from the union of
the rows alone. So a second merge of the same file finds nothing to do.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy.orm import Session

from ..runtime.sources import read_source, same_source
from ..runtime.values import canonical
from .descent import Descent, descents
from .failures import heed_trials
from .models import Row
from .names import histories
from .shared import rows as read
from .shared import sources_of
from .slots import Fields, settled
from .snapshot import Snapshot
from .store import connection_of

#: The columns that make two rows the same, with each table after those that it points at.
#: Where none are listed, all but `id` and `imported` do.
_IDENTITY = {
    "devices": ("backend", "name", "driver", "vendor", "architecture", "type"),
    "sources": ("hash", "plan"),
    "proofs": ("digest",),
    "studies": (
        *("name", "source_id", "device_id", "options", "sizes", "data_key", "cache", "strategy"),
        *("seed", "created_at"),
    ),
    "trials": (),
    "slots": ("name", "options", "sizes", "backend", "device_name"),
    "winners": ("slot_id", "source_id", "device_id", "config", "time_ms", "created_at"),
    "events": ("slot_id", "winner_id", "action", "created_at"),
    "rules": (),
}


class _Merge:
    def __init__(self, transaction: Session, theirs: Snapshot, names: dict[str, Descent]) -> None:
        self._transaction, self._names = transaction, names
        self._connection = connection_of(transaction)
        self._sources = sources_of(transaction)
        self._theirs = theirs
        #: By table, our number for each of their rows.
        self._numbers: dict[str, dict[int, int]] = defaultdict(dict)
        #: By table, our numbers of the rows that were added.
        self.added: dict[str, list[int]] = defaultdict(list)

    def _insert(self, table: str, rows: Sequence[Fields]) -> None:
        if rows:
            names = list(rows[0])
            sql = f"INSERT INTO {table} ([{'], ['.join(names)}]) VALUES (:{', :'.join(names)})"
            self._connection.executemany(sql, rows)

    def _renumbered(self, table: str) -> dict[int, dict[str, Any]]:
        """Their rows with our numbers, and marked. A link to rows not yet matched is null."""
        keys = Row.metadata.tables[table].foreign_keys
        links = {key.parent.name: self._numbers[key.column.table.name] for key in keys}
        rows = {}
        for number, theirs in sorted(self._theirs[table].items()):
            row = rows[number] = theirs | {c: ours.get(theirs[c]) for c, ours in links.items()}
            if "imported" in row:
                row["imported"] = row["imported"] or "workbench"
        return rows

    def _add_missing(self, table: str) -> None:
        rows = self._renumbered(table)
        columns = [c.name for c in Row.metadata.tables[table].c if c.name not in ("id", "imported")]
        identity = _IDENTITY[table] or columns
        sql = f"SELECT id, [{'], ['.join(identity)}] FROM {table}"
        if table == "trials":  # by far the largest, and only those of shared studies can match
            shared = set(self._numbers["studies"].values()) - set(self.added["studies"])
            sql += f" WHERE study_id IN (SELECT value FROM json_each('{list(shared)}'))"
        known = {row[1:]: row[0] for row in self._connection.execute(sql)}
        last = self._connection.execute(f"SELECT max(id) FROM {table}").fetchone()[0] or 0
        new: list[Fields] = []
        for number, row in rows.items():
            if (key := tuple(row[name] for name in identity)) not in known:
                known[key] = last + len(new) + 1
                new.append(row | {"id": known[key]})
            self._numbers[table][number] = known[key]
        self._insert(table, new)
        self.added[table] = [row["id"] for row in new]

    def _lower_limits(self) -> None:
        """Equal cards share a row. If two files differ on a limit, the lower one is safe."""
        ours = dict(self._connection.execute("SELECT id, limits FROM devices"))
        for number, row in self._theirs["devices"].items():
            own, other = (
                json.loads(ours[self._numbers["devices"][number]]),
                json.loads(row["limits"]),
            )
            least = other | {
                name: min(value, other.get(name, value)) for name, value in own.items()
            }
            if least != own:
                values = (canonical(least), self._numbers["devices"][number])
                self._connection.execute("UPDATE devices SET limits = ? WHERE id = ?", values)

    def _link_winners(self) -> None:
        """Also for those that came earlier from an export, which has no studies and no history."""
        for column, table in (("previous_id", "winners"), ("study_id", "studies")):
            links = [
                (self._numbers[table][row[column]], self._numbers["winners"][number])
                for number, row in self._theirs["winners"].items()
                if row[column] is not None
            ]
            sql = f"UPDATE winners SET {column} = ? WHERE id = ? AND {column} IS NULL"
            self._connection.executemany(sql, links)

    def _share_checks(self) -> None:
        """A winner that both have may have had a new check in theirs, for better or worse."""
        is_later = """(coverage IS NULL AND :coverage IS NOT NULL
            OR json_array_length(:coverage, '$.devices') > json_array_length(coverage, '$.devices'))
        """
        sql = f"""
            UPDATE winners SET serves_nearby = serves_nearby AND :serves_nearby,
            variant = CASE WHEN {is_later} AND (coverage IS NULL OR
                json_extract(variant, '$.config') NOT NULL) THEN :variant ELSE variant END,
            coverage = CASE WHEN {is_later} THEN :coverage ELSE coverage END,
            race_check = coalesce(race_check, :race_check)
            WHERE id = :id AND (serves_nearby > :serves_nearby OR {is_later})
        """
        ours = self._numbers["winners"]
        theirs = (row | {"id": ours[number]} for number, row in self._theirs["winners"].items())
        if self._connection.executemany(sql, theirs).rowcount > 0:
            self.added["checks"] = [0]

    def _is_kept(self, name: str, source_id: int) -> bool:
        source = self._sources[source_id]
        return not source.plan.code or any(same_source(source, s) for s in self._names[name].kept)

    def _settle_slots(self) -> None:
        """A slot without a winner of its name's source keeps the one that it has, to wait."""
        moved = [name for name, descent in self._names.items() if descent.took_over]
        if not (self.added["events"] or moved):
            return
        where = (
            "s.id IN (SELECT slot_id FROM events WHERE id >= ?) "
            "OR s.name IN (SELECT value FROM json_each(?))"
        )
        first = self.added["events"][0] if self.added["events"] else None
        offered = {
            self._numbers["slots"][number]: self._numbers["winners"].get(slot["winner_id"])
            for number, slot in self._theirs["slots"].items()
        }
        slots = {row["id"]: row for row in read(self._transaction, "SELECT * FROM slots")}
        states = []
        for number, events in histories(self._transaction, where, first, canonical(moved)).items():
            name, held = slots[number]["name"], slots[number]["winner_id"]
            winner, pinned = settled(e for e in events if self._is_kept(name, e["source_id"]))
            if winner is None:
                waiting = held or (None if self._names[name].conflict else offered.get(number))
                own = [e for e in events if e["id"] == waiting]
                if own and not self._is_kept(name, own[0]["source_id"]):
                    winner, pinned = settled(own)[0], False
            states.append((winner, pinned, number))
        sql = "UPDATE slots SET winner_id = ?, pinned = ? WHERE id = ?"
        self._connection.executemany(sql, states)

    def _add_ancestors(self) -> None:
        known = set(self._connection.execute("SELECT name, identity, created_at FROM ancestors"))
        new = [
            {"name": name, "identity": identity, "created_at": moment}
            for name, descent in self._names.items()
            for identity, moment in sorted(descent.ancestors.items())
            if (name, identity, moment) not in known
        ]
        self._insert("ancestors", new)

    def _in_time_order(self, table: str, rows: Iterable[Fields]) -> list[Fields]:
        """The oldest first. Ties go by what the rows say, which is the same in every file."""
        hashes = dict(self._connection.execute("SELECT id, hash FROM sources"))
        sql = f"SELECT id, {', '.join(_IDENTITY['devices'])} FROM devices"
        devices = {row[0]: row[1:] for row in self._connection.execute(sql)}
        columns = [column.name for column in Row.metadata.tables[table].c if column.name != "id"]
        said = [name for name in columns if name not in ("source_id", "device_id", "imported")]

        def order(row: Fields) -> tuple[Any, ...]:
            doubted = row.get("config", "") is None  # a withdrawal takes the default, in place
            where = hashes[row["source_id"]], devices[row["device_id"]]
            return row["created_at"], doubted, *where, canonical([row[name] for name in said])

        return sorted(({name: row[name] for name in columns} for row in rows), key=order)

    def _rewrite(self, table: str, rows: Sequence[Fields]) -> None:
        """Lookups go by the numbers of variants and rules. Nothing else refers to those."""
        self._connection.execute(f"DELETE FROM {table}")
        self._insert(table, rows)

    def _merge_variants(self) -> None:
        ours = self._in_time_order(
            "variants", map(dict, read(self._transaction, "SELECT * FROM variants"))
        )
        newest: dict[tuple[str, ...], Fields] = {}
        for row in self._in_time_order("variants", [*ours, *self._renumbered("variants").values()]):
            if row["name"] not in self._names or self._is_kept(row["name"], row["source_id"]):
                newest.pop(key := (row["name"], row["backend"], row["options"]), None)
                newest[key] = row
        if list(newest.values()) != ours:
            self._rewrite("variants", list(newest.values()))
            self.added["variants"] = [0]

    def run(self) -> None:
        for table in _IDENTITY:
            self._add_missing(table)
        self._lower_limits()
        self._link_winners()
        self._share_checks()
        self._settle_slots()
        self._merge_variants()
        self._add_ancestors()
        if self.added["rules"]:
            rules = map(dict, read(self._transaction, "SELECT * FROM rules"))
            self._rewrite("rules", self._in_time_order("rules", rules))
        studied = {row["name"] for row in self._theirs["studies"].values()}
        heed_trials(self._transaction, sorted(studied | self._names.keys()))


def _with_full_histories(theirs: Snapshot) -> Snapshot:
    """A slot's state is replayed from events. Those that a file lacks for it are put back."""
    logged = defaultdict(list)
    for _, event in sorted(theirs["events"].items()):
        logged[event["slot_id"]].append(event)
    events = list(theirs["events"].values())
    for number, slot in theirs["slots"].items():
        if slot["winner_id"] is not None:
            own = [event for event in logged[number] if event["winner_id"] == slot["winner_id"]]
            moment = (own or [theirs["winners"][slot["winner_id"]]])[-1]["created_at"]
            wanted = {"promoted": not own, "pinned": slot["pinned"]}
            common = {"slot_id": number, "winner_id": slot["winner_id"], "created_at": moment}
            events += [
                {**common, "action": action, "reason": "as in the merged file"}
                for action, applies in wanted.items()
                if applies and all(event["action"] != action for event in own)
            ]
    slots = {number: slot | {"pinned": 0} for number, slot in theirs["slots"].items()}
    return theirs | {"events": dict(enumerate(events)), "slots": slots}


def _without_declined(theirs: Snapshot, names: dict[str, Descent]) -> Snapshot:
    """Where their source doesn't take over, only a withdrawal of theirs touches ours."""

    def is_declined(event: Fields) -> bool:
        descent = names[theirs["slots"][event["slot_id"]]["name"]]
        if not descent.conflict or event["action"] == "withdrawn":
            return False
        source = read_source(theirs["sources"][theirs["winners"][event["winner_id"]]["source_id"]])
        return any(same_source(source, kept) for kept in descent.kept)

    return theirs | {"events": {n: e for n, e in theirs["events"].items() if not is_declined(e)}}


class Merged(NamedTuple):
    #: By table, the rows that were added.
    added: Counter[str]
    #: Which names have, or keep, another source.
    notes: list[str]
    #: The names for which the other file's source did not take over.
    declined: set[str]


def merge(transaction: Session, theirs: Snapshot) -> Merged:
    names = descents(transaction, theirs)
    work = _Merge(transaction, _without_declined(_with_full_histories(theirs), names), names)
    work.run()
    return Merged(
        Counter({table: len(numbers) for table, numbers in work.added.items()}),
        [note for descent in names.values() for note in descent.notes],
        {name for name, descent in names.items() if descent.conflict},
    )
