"""Another `db.sqlite`, read whole and checked, so that a merge can trust every row."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, Column, Double, Text

from ..runtime.binding import obstacle, scope_of
from ..runtime.coverage import Coverage
from ..runtime.errors import DatabaseError, InputError, NotFoundError, PluginError, WorkbenchError
from ..runtime.expressions import expression
from ..runtime.layout import FORMAT_VERSION, SALVAGE, explain, format_version
from ..runtime.plan import Plan
from ..runtime.sources import read_source
from ..runtime.values import canonical
from ..runtime.waiting import Connection
from ..template.diagnostics import Diagnostic
from .models import EnvelopeRow, ProposalRow, Row

#: By table and `id`, each row's other columns. JSON is left as text.
Snapshot = dict[str, dict[int, dict[str, Any]]]
_STAMP = re.compile(r"[12]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}\+00:00")
_ADDED_TABLES = ("proofs", "ancestors")
#: Ours follow from the winners that are merged, and from the folders that are imported here.
_UNMERGED = (EnvelopeRow.__tablename__, ProposalRow.__tablename__)
TABLES = {name: table for name, table in Row.metadata.tables.items() if name not in _UNMERGED}
#: What SQLite may give for a column of each type. For all others, only a whole number.
_KINDS: dict[type, tuple[type, ...]] = {JSON: (str,), Text: (str,), Double: (int, float)}
_VARIANT = {"buffer_types", "config", "typedefs", "local_bytes", "checked_against"}


def _mapping(*kinds: type) -> Callable[[Any], bool]:
    return lambda data: isinstance(data, dict) and all(type(v) in kinds for v in data.values())


def _listing(*kinds: type) -> Callable[[Any], bool]:
    return lambda data: isinstance(data, list) and all(type(v) in kinds for v in data)


_values = _mapping(int, float, str)
_JSON: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("options", "config", "below", "above"), _values),
    **dict.fromkeys(("typedefs", "buffer_types"), _mapping(str)),
    **dict.fromkeys(("limits", "resources"), _mapping(int, float, bool)),
    "sizes": lambda data: _mapping(int, float)(data) and all(0 <= v < 2**63 for v in data.values()),
    "samples": _listing(int, float),
    "flags": _listing(str),
    "diagnostics": lambda data: isinstance(data, list) and all(map(Diagnostic.from_dict, data)),
    "finished": lambda data: data.keys() == {"evals", "seconds"},
    "variant": lambda data: data == {} or data.keys() - {"coverage"} == _VARIANT,
    "coverage": lambda data: _mapping(int, float)(Coverage(**data).sizes),
    "data": lambda data: data.keys() - {"builds"} == {"sizes", "inputs", "samples"},
    "defaults": lambda data: all(_values(side["config"]) for side in data.values()),
}


def _checker(column: Column[Any]) -> Callable[[Any], Any]:
    """A function that returns a value as it is to be stored, and raises if it can't be."""
    seen: dict[str, str] = {}
    kinds = _KINDS.get(type(column.type), (int,))
    shaped = _JSON.get(column.name, lambda _: True) if isinstance(column.type, JSON) else None

    def check(value: Any) -> Any:
        if value is None and column.nullable:
            return None
        if type(value) not in kinds:
            raise TypeError
        if shaped:
            if value not in seen:
                if not shaped(data := json.loads(value)):
                    raise ValueError
                seen[value] = canonical(data)
            return seen[value]
        if column.name == "created_at" and not (
            _STAMP.fullmatch(value) and datetime.fromisoformat(value)
        ):
            raise ValueError
        return value

    return check


_FAULTS = (ValueError, TypeError, LookupError, AttributeError, RecursionError, WorkbenchError)


def _damaged(what: str) -> InputError:
    return InputError(f"It is damaged: {what}. {SALVAGE}")


def _tables(connection: sqlite3.Connection, is_older: bool) -> Snapshot:
    connection.execute("PRAGMA trusted_schema = OFF")
    connection.execute("BEGIN")
    if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise _damaged(" ".join(str(verdict).split()))
    # A view or a computed column would be the file's own code.
    plain = """SELECT m.name FROM sqlite_master m WHERE m.type = 'table' AND m.rootpage > 0
               AND NOT EXISTS (SELECT 1 FROM pragma_table_xinfo(m.name) WHERE hidden)"""
    present = {name for (name,) in connection.execute(plain)}
    found: Snapshot = {}
    for name, table in TABLES.items():
        if name not in present and is_older and name in _ADDED_TABLES:
            found[name] = {}
            continue
        if name not in present:
            raise _damaged(f"it has no plain table '{name}'")
        # What a later format added may be null, and is so for a file that lacks it.
        held = {row[1] for row in connection.execute(f"PRAGMA table_info({name})")}
        lacked = {c.name for c in table.columns if c.nullable and is_older} - held
        wanted = ", ".join("NULL" if c.name in lacked else f"[{c.name}]" for c in table.columns)
        found[name] = _checked(name, connection.execute(f"SELECT {wanted} FROM {name}"))
    return found


def _checked(table: str, rows: Iterable[Sequence[Any]]) -> dict[int, dict[str, Any]]:
    """Each row has a value for each column, in their order."""
    checks, found = {column.name: _checker(column) for column in TABLES[table].columns}, {}
    for values in rows:
        row = {}
        for (column, check), value in zip(checks.items(), values, strict=True):
            try:
                row[column] = check(value)
            except _FAULTS:
                raise _damaged(f"{table}.{column} is unusable in row {values[0]}") from None
        found[row.pop("id")] = row
    return found


def _check_links(found: Snapshot) -> None:
    for name, table in TABLES.items():
        for link in table.foreign_keys:
            targets, column = found[link.column.table.name], link.parent.name
            for number, row in found[name].items():
                if row[column] is not None and row[column] not in targets:
                    raise _damaged(f"{name}.{column} leads nowhere in row {number}")
    winners = found["winners"]
    pointers = [
        *((row["winner_id"], number) for number, row in found["slots"].items()),
        *((row["winner_id"], row["slot_id"]) for row in found["events"].values()),
        *((row["previous_id"], row["slot_id"]) for row in winners.values()),
    ]
    for winner, slot in pointers:
        if winner is not None and winners[winner]["slot_id"] != slot:
            raise _damaged(f"winner {winner} is in two slots")


def _check_plans(found: Snapshot) -> None:
    """That a lookup can read each plan, and finds a value for each of its knobs."""
    plans: dict[int, Plan] = {}
    evaluated = set()
    try:
        for number, row in found["sources"].items():
            what = f"the plan of source {number} can't be read"
            plans[number] = read_source(row).plan
        for number, row in found["variants"].items():
            what = f"variant {number} doesn't fit its source"
            plans[row["source_id"]].point(json.loads(row["options"]))
        for number, row in found["winners"].items():
            what = f"winner {number} doesn't fit its source"
            plan, config = plans[row["source_id"]], json.loads(row["config"])
            if not config.keys() >= set(plan.names("tune")):
                raise ValueError
            if row["source_id"] not in evaluated:
                evaluated.add(row["source_id"])
                slot, device = found["slots"][row["slot_id"]], found["devices"][row["device_id"]]
                layers = (device["limits"], slot["options"], slot["sizes"], row["config"])
                obstacle(scope_of(plan, *map(json.loads, layers)))
        for number, row in found["rules"].items():
            what = f"the expression of rule {number} can't be read"
            expression(row["expression"])
    except (NotFoundError, PluginError) as error:  # the file is sound, but needs another package
        raise InputError(str(error)) from None
    except _FAULTS:
        raise _damaged(what) from None


def checked_snapshot(tables: Mapping[str, Mapping[int, Mapping[str, Any]]]) -> Snapshot:
    """The same for rows that come from elsewhere than a database."""
    found = {}
    for name, table in TABLES.items():
        rest, rows = table.columns.keys()[1:], tables.get(name, {}).items()
        found[name] = _checked(name, ((number, *map(row.get, rest)) for number, row in rows))
    _check_links(found)
    _check_plans(found)
    return found


def read_snapshot(path: Path, content: bytes | None = None) -> Snapshot:
    """The file at `path`, which is not written to; or `content`, if it had to be unpacked."""
    uri = f"{path.absolute().as_uri()}?mode=ro" if content is None else "file::memory:"
    try:
        with closing(Connection(uri, path)) as source:
            if content is not None:
                source.deserialize(content)
            if (version := format_version(source, path)) == 0:
                raise InputError("It is an empty database.")
            found = _tables(source, version < FORMAT_VERSION)
    except DatabaseError as error:
        raise InputError(str(error)) from None
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_READONLY")):
            raise explain(error, path) from None
        raise _damaged(str(error)) from None
    except UnicodeError:
        raise _damaged("its schema can't be read") from None
    _check_links(found)
    _check_plans(found)
    return found
