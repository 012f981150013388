"""The rows that many others point at: devices, sources and proofs. Each is made only once."""

import json
import sqlite3
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Text, func, select, tuple_
from sqlalchemy.orm import Session

from ..runtime.coverage import proof_digest
from ..runtime.devices import Device
from ..runtime.plan import Point
from ..runtime.sources import Sources, checksum, is_built_in
from ..runtime.values import canonical
from ..template.definition import Definition
from .models import DeviceRow, ProofRow, RuleRow, SlotRow, SourceRow, StudyRow
from .store import connection_of


def rows(transaction: Session, sql: str, *parameters: object) -> list[sqlite3.Row]:
    """Plain SQL, which sees what the transaction has changed so far."""
    transaction.flush()
    cursor: Any = connection_of(transaction).cursor()
    cursor.row_factory = sqlite3.Row
    return list(cursor.execute(sql, parameters))


def sources_of(transaction: Session, strict: bool = True) -> Sources:
    """It remembers which are current, so take a new one after a change."""
    path = Path(rows(transaction, "PRAGMA database_list")[0]["file"])
    return Sources(partial(rows, transaction), path, strict)


def among(table: type[StudyRow] | type[SlotRow], points: Sequence[Point]) -> ColumnElement[bool]:
    """That a row is of one of these problems, of which there may be any number."""
    if len(points) == 1:
        return (table.options == points[0].options) & (table.sizes == points[0].sizes)
    listed = func.json_each(canonical(points)).table_valued("value").c.value
    parts = (func.json_extract(listed, f"$[{index}]") for index in range(2))
    return tuple_(table.options, table.sizes).in_(select(*parts))


def spelling(table: type[StudyRow] | type[SlotRow]) -> ColumnElement[str]:
    """A row's problem as `canonical` spells a `Point`."""
    return func.printf("[%s,%s]", table.options, table.sizes, type_=Text)


def device_row(transaction: Session, device: Device) -> DeviceRow:
    identity = {"backend": device.backend, "name": device.name, "driver": device.driver}
    if not (device.name and device.backend):  # a whole kind of device, or one that a file names
        identity |= {key: getattr(device, key) for key in ("vendor", "architecture", "type")}
    found = transaction.scalar(select(DeviceRow).filter_by(**identity))
    return found or DeviceRow(
        **{key: value for key, value in device._asdict().items() if key != "address"}
    )


def source_row(transaction: Session, definition: Definition) -> SourceRow:
    plan = definition.plan.to_json()
    found = transaction.scalar(select(SourceRow).filter_by(hash=definition.hash, plan=plan))
    row = found or SourceRow(
        hash=definition.hash,
        text=definition.text,
        plan=plan,
        checksum=checksum(plan),
        built_in=False,
    )
    if is_built_in(definition.name, definition):
        row.built_in = True
    return row


def amend_rule(transaction: Session, row: RuleRow, **changes: object) -> None:
    """By a newer copy, since a rule's row is never changed."""
    columns = {c.name: getattr(row, c.name) for c in RuleRow.__table__.c if c.name != "id"}
    transaction.add(RuleRow(**columns | changes))


def stored_proof(transaction: Session, proof: str) -> str | None:
    """The digest under which this JSON is stored from now on."""
    if not proof:
        return None
    digest = proof_digest(proof)
    if not transaction.scalar(select(ProofRow.id).filter_by(digest=digest)):
        transaction.add(ProofRow(digest=digest, data=json.loads(proof)))
    return digest
