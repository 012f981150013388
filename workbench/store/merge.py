"""Merging another `db.sqlite` into this one.

Rows are matched by what they say, never by their numbers, and those that are missing are added.
What is current then follows from the union of the rows alone. So the order of merges doesn't
matter, and a second merge of the same file finds nothing to do.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy.orm import Session

from ..runtime.values import canonical
from .models import Row
from .snapshot import Snapshot

Fields = Mapping[str, Any]
#: The columns that make two rows the same. For other tables, all but `id` and `imported` do.
_IDENTITY = {
    "devices": ("backend", "name", "driver", "vendor", "architecture", "type"),
    "sources": ("hash", "plan"),
    "studies": (
        *("name", "source_id", "device_id", "options", "sizes", "data_key", "cache", "strategy"),
        *("seed", "created_at"),
    ),
    "slots": ("name", "options", "sizes", "backend", "device_name"),
    "winners": ("slot_id", "source_id", "device_id", "config", "time_ms", "created_at"),
    "events": ("slot_id", "winner_id", "action", "created_at"),
}
#: Of events at the same instant, those later in this list count as later.
_ACTIONS = ("promoted", "restored", "withdrawn", "unpinned", "pinned")


def settled(events: Iterable[tuple[str, Fields]]) -> tuple[int | None, bool]:
    """A slot's winner and whether it is pinned, after these actions on these winners.

    One file's history ends in that file's state. Where two histories interleave, a pin holds, and
    a winner that never raced the one in place displaces it unless it is known to be worse.
    """
    current: Fields | None = None
    pinned = False
    for action, winner in events:
        if action == "pinned":
            current, pinned = winner, True
        elif action == "unpinned":
            pinned = pinned and not (current and _alike(current, winner))
        elif pinned:
            continue
        elif action == "withdrawn":
            current = None if current and _alike(current, winner) else current
        elif action == "restored" or not current or not _outclasses(current, winner):
            current = winner
    return current["id"] if current else None, pinned


def _alike(a: Fields, b: Fields) -> bool:
    return (a["hash"], a["config"]) == (b["hash"], b["config"])


def _outclasses(current: Fields, newer: Fields) -> bool:
    if newer["previous_id"] == current["id"] or newer["hash"] != current["hash"]:
        return False
    checked = [winner["checked_against"] == "expect" for winner in (current, newer)]
    if checked[0] != checked[1]:
        return bool(checked[0])
    if current["time_ms"] is None or current["cache"] != newer["cache"]:
        return False
    return bool(newer["time_ms"] is None or current["time_ms"] < newer["time_ms"])


class _Merge:
    def __init__(self, connection: sqlite3.Connection, theirs: Snapshot) -> None:
        self._connection = connection
        self._theirs = theirs
        #: By table, our number for each of their rows.
        self._numbers: dict[str, dict[int, int]] = defaultdict(dict)
        #: By table, our numbers of the rows that were added.
        self.added: dict[str, list[int]] = defaultdict(list)

    def _read(self, sql: str, *parameters: object) -> Iterable[sqlite3.Row]:
        cursor = self._connection.cursor()
        cursor.row_factory = sqlite3.Row
        return cursor.execute(sql, parameters)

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
        identity = _IDENTITY.get(table, columns)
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

    def _settle_slots(self) -> None:
        if not self.added["events"]:
            return
        histories = defaultdict(list)
        for row in self._read(
            "SELECT e.action, e.created_at AS moment, w.*, c.hash FROM events e "
            "JOIN winners w ON w.id = e.winner_id JOIN sources c ON c.id = w.source_id "
            "WHERE e.slot_id IN (SELECT slot_id FROM events WHERE id >= ?)",
            self.added["events"][0],
        ):
            histories[row["slot_id"]].append(row)

        def order(row: sqlite3.Row) -> tuple[Any, ...]:
            action = _ACTIONS.index(row["action"]) if row["action"] in _ACTIONS else 0
            return row["moment"], action, row["hash"], row["config"], row["time_ms"] or 0

        states = [
            (*settled((row["action"], dict(row)) for row in sorted(rows, key=order)), slot)
            for slot, rows in histories.items()
        ]
        sql = "UPDATE slots SET winner_id = ?, pinned = ? WHERE id = ?"
        self._connection.executemany(sql, states)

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
        ours = self._in_time_order("variants", map(dict, self._read("SELECT * FROM variants")))
        newest: dict[tuple[str, ...], Fields] = {}
        for row in self._in_time_order("variants", [*ours, *self._renumbered("variants").values()]):
            newest.pop(key := (row["name"], row["backend"], row["options"]), None)
            newest[key] = row
        if list(newest.values()) != ours:
            self._rewrite("variants", list(newest.values()))
            self.added["variants"] = [0]

    def run(self) -> None:
        for table in (
            "devices",
            "sources",
            "studies",
            "trials",
            "slots",
            "winners",
            "events",
            "rules",
        ):
            self._add_missing(table)
        self._lower_limits()
        self._link_winners()
        self._settle_slots()
        self._merge_variants()
        if self.added["rules"]:
            rules = map(dict, self._read("SELECT * FROM rules"))
            self._rewrite("rules", self._in_time_order("rules", rules))


def _with_full_histories(theirs: Snapshot) -> Snapshot:
    """A slot's state is replayed from events. Those that a file lacks for it are put back."""
    histories = defaultdict(list)
    for _, event in sorted(theirs["events"].items()):
        histories[event["slot_id"]].append(event)
    events = list(theirs["events"].values())
    for number, slot in theirs["slots"].items():
        if slot["winner_id"] is not None:
            own = [event for event in histories[number] if event["winner_id"] == slot["winner_id"]]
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


def merge(transaction: Session, theirs: Snapshot) -> Counter[str]:
    """Count, by table, the rows that were added."""
    connection: Any = transaction.connection().connection.driver_connection
    work = _Merge(connection, _with_full_histories(theirs))
    work.run()
    return Counter({table: len(numbers) for table, numbers in work.added.items()})
