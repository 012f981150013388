"""How the other versions of a kernel's source did on one problem."""

from typing import NamedTuple

from sqlalchemy import select

from ..runtime.devices import Device
from ..runtime.plan import Point
from ..runtime.values import canonical
from .models import SourceRow, StudyRow, TrialRow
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
