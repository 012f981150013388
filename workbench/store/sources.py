"""Templates as the database holds them, so that a winner can be run again without its files."""

from typing import NamedTuple

from sqlalchemy import select

from ..runtime.plan import Plan
from ..template.definition import Definition
from .models import SlotRow, SourceRow, StudyRow, VariantRow, WinnerRow
from .store import Store


class Origin(NamedTuple):
    """What a winner was measured with."""

    definition: Definition
    #: As `Evaluator.data_key` made it. None if its study is not in this file.
    data_key: str | None


def origin_of(store: Store, winner_id: int) -> Origin:
    with store.reading() as transaction:
        winner = transaction.get_one(WinnerRow, winner_id)
        name = transaction.get_one(SlotRow, winner.slot_id).name
        source = transaction.get_one(SourceRow, winner.source_id)
        study = transaction.get(StudyRow, winner.study_id) if winner.study_id else None
        plan = Plan.from_json(source.plan)
        definition = Definition(name, source.text, source.hash, plan, (), {}, ())
        return Origin(definition, study.data_key if study else None)


def latest_origin(store: Store, name: str) -> Origin | None:
    """That of the newest winner of the edit that lookups follow."""
    source = select(VariantRow.source_id).filter_by(name=name).order_by(VariantRow.id.desc())
    newest = (
        select(WinnerRow.id)
        .join(SlotRow, SlotRow.id == WinnerRow.slot_id)
        .where(SlotRow.name == name, WinnerRow.source_id == source.limit(1).scalar_subquery())
        .order_by(WinnerRow.id.desc())
    )
    with store.reading() as transaction:
        winner_id = transaction.scalar(newest.limit(1))
    return None if winner_id is None else origin_of(store, winner_id)
