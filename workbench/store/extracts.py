"""What stands in a database now, read in bulk for exports."""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..runtime.devices import Device, stored_as
from ..runtime.plan import Plan, Point
from ..runtime.values import Values, canonical
from .models import SlotRow, SourceRow, StudyRow, TrialRow, VariantRow, WinnerRow
from .rules import standing_rules
from .shared import rows, sources_of
from .store import Store


@dataclass(frozen=True)
class Record:
    """A current winner, of the database or of those that ship."""

    name: str
    device: Device
    options: Values
    sizes: Values
    config: Values
    time_ms: float | None
    source_hash: str
    #: None if it came without a source.
    plan: Plan | None = field(repr=False, compare=False)
    typedefs: dict[str, str]
    local_bytes: int
    serves_nearby: bool
    spread_ms: float | None = None
    cache: str = "cold"
    checked_against: str = "expect"
    pinned: bool = False
    #: The format that it was imported from. None if it was measured here.
    imported: str | None = None
    #: Its row in `winners`. None if it ships with the package.
    id: int | None = None

    @property
    def shipped(self) -> bool:
        return self.id is None

    @property
    def point(self) -> Point:
        return Point(self.options, self.sizes)


class RuleRecord(NamedTuple):
    """A device's newest crossover rule."""

    id: int
    name: str
    device: Device
    options: Values
    expression: str
    threshold: float
    below: Values
    above: Values
    source_hash: str
    imported: str | None


class Search(NamedTuple):
    """Studies whose times can be compared."""

    name: str
    device: Device
    point: Point
    source_hash: str
    cache: str
    imported: str | None
    studies: list[int]


def _devices(transaction: Session) -> dict[int, Device]:
    return {row["id"]: Device.stored(row) for row in rows(transaction, "SELECT * FROM devices")}


def stored_device(store: Store, backend: str, name: str) -> Device | None:
    with store.reading() as transaction:
        return stored_as(reversed(_devices(transaction).values()), backend, name)


def stored_names(store: Store) -> list[str]:
    """The kernels that have a winner or a rule."""
    query = select(SlotRow.name).where(SlotRow.winner_id.is_not(None)).distinct()
    ruled = {rule.name for rule in stored_rules(store, None)}
    with store.reading() as transaction:
        return sorted(ruled.union(transaction.scalars(query)))


def stored_records(store: Store, name: str | None) -> list[Record]:
    own = ("id", "config", "time_ms", "typedefs", "local_bytes", "serves_nearby", "spread_ms")
    query = select(
        *(WinnerRow.source_id, WinnerRow.device_id, WinnerRow.cache, WinnerRow.checked_against),
        *(getattr(WinnerRow, column) for column in own),
        *(SlotRow.name, SlotRow.options, SlotRow.sizes, SlotRow.pinned, WinnerRow.imported),
    ).join(SlotRow, SlotRow.winner_id == WinnerRow.id)
    if name is not None:
        query = query.where(SlotRow.name == name)
    found = []
    with store.reading() as transaction:
        devices, sources = _devices(transaction), sources_of(transaction)
        serves = cache(sources.serves)
        for row in transaction.execute(query).mappings().all():
            columns = dict(row)
            if serves(row["name"], source_id := columns.pop("source_id")):
                plan, source_hash, _ = sources[source_id]
                device = devices[columns.pop("device_id")]
                # Another tool's entry has a plan without code.
                own_plan = plan if plan.code else None
                found.append(
                    Record(**columns, source_hash=source_hash, plan=own_plan, device=device)
                )
    return found


def stored_rules(store: Store, name: str | None) -> list[RuleRecord]:
    """Without those that were withdrawn, or that are for a source which has since been edited."""
    with store.reading() as transaction:
        devices, sources = _devices(transaction), sources_of(transaction)
        return [
            RuleRecord(
                *(row.id, row.name, devices[row.device_id], row.options, row.expression),
                *(row.threshold or 0.0, row.below, row.above, sources[row.source_id].hash),
                row.imported,
            )
            for row in standing_rules(transaction, name)
        ]


def buffer_types(store: Store, names: set[str]) -> set[str]:
    """The names of the types that these kernels' buffers have, under any options tuned."""
    with store.reading() as transaction:
        found = transaction.execute(select(VariantRow.name, VariantRow.buffer_types))
        return {kind for name, types in found if name in names for kind in types.values()}


def searches(store: Store, name: str | None) -> list[Search]:
    """In the order in which their latest studies began."""
    query = select(StudyRow, SourceRow.hash).join(SourceRow).order_by(StudyRow.id)
    if name is not None:
        query = query.where(StudyRow.name == name)
    found: dict[str, Search] = {}
    with store.reading() as transaction:
        devices = _devices(transaction)
        for row, source_hash in transaction.execute(query):
            shared = (Point(row.options, row.sizes), source_hash, row.cache, row.imported)
            key = canonical([row.name, row.device_id, row.data_key, *shared])
            search = Search(row.name, devices[row.device_id], *shared, [])
            found[key] = found.pop(key, search)
            found[key].studies.append(row.id)
    return list(found.values())


def latest_trials(store: Store, search: Search) -> list[TrialRow]:
    """The last word on each configuration, in the order in which they were first tried."""
    query = select(TrialRow).where(TrialRow.study_id.in_(search.studies)).order_by(TrialRow.id)
    with store.reading() as transaction:
        return list({canonical(row.config): row for row in transaction.scalars(query)}.values())
