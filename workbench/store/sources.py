"""Templates and problems as the database holds them, to run them again without their files."""

import json
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..runtime.plan import Point
from ..runtime.sources import Versioned
from ..runtime.values import Values
from ..template.definition import Definition
from .models import SlotRow, SourceRow, StudyRow, VariantRow, WinnerRow
from .names import NOT_RETIRED
from .shared import rows, sources_of
from .store import Store


class Origin(NamedTuple):
    """What a winner was measured with."""

    definition: Definition
    #: As `requests.data_key` made it. None if its study is not in this file.
    data_key: str | None


class StoredProblem(NamedTuple):
    """A slot that nobody has retired, with its winner, or the last one that it had."""

    point: Point
    backend: str
    device: str
    config: Values
    cache: str
    checked_against: str
    source: Versioned
    #: False if that winner was withdrawn, or came in a merge that didn't take over.
    is_held: bool
    #: Whether it is held, and of the name's current source.
    serves: bool


def origin_of(store: Store, winner_id: int) -> Origin:
    with store.reading() as transaction:
        winner = transaction.get_one(WinnerRow, winner_id)
        name = transaction.get_one(SlotRow, winner.slot_id).name
        study = transaction.get(StudyRow, winner.study_id) if winner.study_id else None
        return _origin(transaction, name, winner.source_id, study.data_key if study else None)


def _origin(transaction: Session, name: str, source_id: int, data_key: str | None) -> Origin:
    source, plan = (
        transaction.get_one(SourceRow, source_id),
        sources_of(transaction)[source_id].plan,
    )
    return Origin(Definition(name, source.text, source.hash, plan, (), {}, ()), data_key)


def origins_by_hash(store: Store, start: str) -> list[Origin]:
    """One for each source whose hash starts so, under the name that it last had."""
    sql = """
        SELECT c.hash, name, source_id, data_key FROM sources c JOIN (
            SELECT name, source_id, data_key, created_at FROM studies UNION ALL
            SELECT s.name, w.source_id, t.data_key, w.created_at FROM winners w
            JOIN slots s ON s.id = w.slot_id LEFT JOIN studies t ON t.id = w.study_id
        ) ON source_id = c.id WHERE substr(c.hash, 1, ?) = ? ORDER BY created_at
    """
    with store.reading() as transaction:
        latest = {row[0]: row[1:] for row in rows(transaction, sql, len(start), start)}
        return [_origin(transaction, *found) for found in latest.values()]


def latest_origin(store: Store, name: str) -> Origin | None:
    """That of the newest winner of the source that lookups follow, if it has any."""
    source = select(VariantRow.source_id).filter_by(name=name).order_by(VariantRow.id.desc())
    newest = (
        select(WinnerRow.id, WinnerRow.source_id)
        .join(SlotRow, SlotRow.id == WinnerRow.slot_id)
        .where(SlotRow.name == name, WinnerRow.source_id == source.limit(1).scalar_subquery())
        .order_by(WinnerRow.id.desc())
    )
    with store.reading() as transaction:
        found = transaction.execute(newest.limit(1)).first()
        if found is None or not sources_of(transaction).serves(name, found.source_id):
            return None
    return origin_of(store, found.id)


def stored_problems(store: Store, name: str) -> list[StoredProblem]:
    last = "SELECT id FROM winners WHERE slot_id = s.id ORDER BY created_at DESC LIMIT 1"
    sql = (
        "SELECT s.*, w.config, w.cache, w.checked_against, w.source_id FROM slots s JOIN winners w "
        f"ON w.id = coalesce(s.winner_id, ({last})) WHERE s.name = ? AND {NOT_RETIRED} "
        "ORDER BY s.options, s.scale, s.id"
    )
    with store.reading() as transaction:
        sources = sources_of(transaction)
        return [
            StoredProblem(
                Point(json.loads(row["options"]), json.loads(row["sizes"])),
                row["backend"],
                row["device_name"],
                json.loads(row["config"]),
                row["cache"],
                row["checked_against"],
                sources[row["source_id"]],
                is_held := row["winner_id"] is not None,
                is_held and sources.serves(name, row["source_id"]),
            )
            for row in rows(transaction, sql, name)
        ]
