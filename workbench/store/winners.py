"""Winners and their history.

A slot is one kernel name, set of options and sizes, back end and device. It points at its current
winner. Winner rows are never changed or removed, so any earlier one can be put back.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session

from ..runtime.devices import Device
from ..runtime.errors import InputError, NotFoundError
from ..runtime.plan import Point
from ..runtime.values import Values
from ..tuning.trial import Trial
from .models import DeviceRow, EventRow, SlotRow, SourceRow, StudyRow, VariantRow, WinnerRow, after
from .shared import restricted_source
from .store import Store


@dataclass(frozen=True)
class Winner:
    id: int
    slot: int
    name: str
    options: Values
    sizes: Values
    backend: str
    device: str
    driver: str
    config: Values
    time_ms: float | None
    spread_ms: float | None
    cache: str
    checked_against: str
    #: Whether lookups may lend it to other sizes.
    serves_nearby: bool
    source_hash: str
    created_at: str
    #: Whether it is its slot's winner now, and if so whether it is pinned there.
    current: bool
    pinned: bool
    #: The winner that it replaced.
    previous: int | None
    #: The format that it was imported from, in which case it was not checked here.
    imported: str | None = None
    #: How races were sought in it: a key of `RACE_CHECKS`, or None if they weren't.
    race_check: str | None = None


class Event(NamedTuple):
    """A line of a slot's history: "promoted", "withdrawn", "pinned", "unpinned" or "restored"."""

    action: str
    reason: str
    created_at: str
    winner: Winner


class Entry(NamedTuple):
    """A checked trial, with what the runtime needs to know of its build."""

    trial: Trial
    typedefs: dict[str, str]
    buffer_types: dict[str, str]
    serves_nearby: bool
    #: None if races were not sought.
    race_check: str | None = None
    #: The scalar arguments that it is right for only at their defaults.
    fixed_scalars: tuple[str, ...] = ()

    @property
    def serves_anywhere(self) -> bool:
        """Whether it can be an answer of last resort."""
        return self.serves_nearby and not self.fixed_scalars

    def columns(self) -> dict[str, Any]:
        return {
            "typedefs": self.typedefs,
            "local_bytes": self.trial.resources.get("local_bytes", 0),
            "checked_against": self.trial.checked_against,
        }


class Overtaken(Exception):
    """The slot changed while its winner was being challenged."""


def _query() -> Select[Any]:
    """Columns in the order of `Winner`'s fields. Whole ORM rows would cost four times as much."""
    w, s = WinnerRow, SlotRow
    current = s.winner_id.is_not_distinct_from(w.id)
    columns: list[Any] = [
        *(w.id, s.id, s.name, s.options, s.sizes, s.backend, s.device_name, DeviceRow.driver),
        *(w.config, w.time_ms, w.spread_ms, w.cache, w.checked_against, w.serves_nearby),
        *(SourceRow.hash, w.created_at, current, current & s.pinned, w.previous_id, w.imported),
        w.race_check,
    ]
    return (
        select(*columns)
        .select_from(w)
        .join(s, s.id == w.slot_id)
        .join(DeviceRow, DeviceRow.id == w.device_id)
        .join(SourceRow, SourceRow.id == w.source_id)
    )


def _winners(rows: Iterable[Any]) -> list[Winner]:
    return [Winner(*row) for row in rows]


def numbered(transaction: Session, ids: Sequence[int]) -> list[Winner]:
    """The winners with these numbers, in that order."""
    found = {w.id: w for w in _winners(transaction.execute(_query().where(WinnerRow.id.in_(ids))))}
    return [found[number] for number in ids if number in found]


def place(name: str, device: str, options: Values, sizes: Values) -> tuple[Any, ...]:
    """What lists of winners are sorted by."""
    return name, device, str(options), *sizes.values()


def _get(transaction: Session, winner_id: int) -> Winner:
    if 0 < winner_id < 2**63 and (found := numbered(transaction, [winner_id])):
        return found[0]
    raise NotFoundError(f"There is no winner {winner_id}. `workbench winners` lists their numbers.")


def check_owner(store: Store, winner_id: int, name: str) -> None:
    """Refuse the number of another kernel's winner."""
    with store.reading() as transaction:
        if (owner := _get(transaction, winner_id).name) != name:
            raise InputError(f"Winner {winner_id} belongs to '{owner}', and not to '{name}'.")


def list_winners(
    store: Store, name: str | None = None, device: Device | None = None
) -> list[Winner]:
    """The current winners, by kernel, device and sizes."""
    query = _query().where(SlotRow.winner_id == WinnerRow.id)
    if name is not None:
        query = query.where(SlotRow.name == name)
    if device is not None:
        query = query.where(SlotRow.backend == device.backend, SlotRow.device_name == device.name)
    with store.reading() as transaction:
        found = _winners(transaction.execute(query))
    return sorted(found, key=lambda w: (place(w.name, w.device, w.options, w.sizes), w.id))


def _slot_key(name: str, point: Point, backend: str, device_name: str) -> dict[str, Any]:
    return {"name": name, **point._asdict(), "backend": backend, "device_name": device_name}


def current_winner(store: Store, name: str, point: Point, device: Device) -> Winner | None:
    key = _slot_key(name, point, device.backend, device.name)
    with store.reading() as transaction:
        winner_id = transaction.scalar(select(SlotRow.winner_id).filter_by(**key))
        return None if winner_id is None else _get(transaction, winner_id)


def history(store: Store, winner_id: int) -> list[Event]:
    """All that happened in this winner's slot, the latest first."""
    with store.reading() as transaction:
        slot = _get(transaction, winner_id).slot
        winners = {
            w.id: w for w in _winners(transaction.execute(_query().where(SlotRow.id == slot)))
        }
        events = transaction.scalars(
            select(EventRow).filter_by(slot_id=slot).order_by(EventRow.id.desc())
        )
        return [Event(e.action, e.reason, e.created_at, winners[e.winner_id]) for e in events]


def _stamp(transaction: Session, slot: SlotRow) -> str:
    """A time after the kernel's last promotion and the slot's last event."""
    promoted = select(func.max(VariantRow.created_at)).where(VariantRow.name == slot.name)
    logged = select(func.max(EventRow.created_at)).where(EventRow.slot_id == slot.id)
    return after(transaction.scalar(promoted), transaction.scalar(logged))


def _log(transaction: Session, slot: SlotRow, winner_id: int, action: str, reason: str) -> None:
    event = EventRow(slot_id=slot.id, winner_id=winner_id, action=action, reason=reason)
    event.created_at = _stamp(transaction, slot)
    transaction.add(event)
    transaction.flush()


def _publish_variant(transaction: Session, slot: SlotRow, row: WinnerRow) -> None:
    """Make this winner's source the one that names the kernel's arguments and its default."""
    key = {"name": slot.name, "backend": slot.backend, "options": slot.options}
    own = {"source_id": row.source_id, "device_id": row.device_id}
    variant = VariantRow(**key, **own, **row.variant, created_at=_stamp(transaction, slot))
    transaction.execute(delete(VariantRow).filter_by(**key))
    transaction.add(variant)


def _restore(transaction: Session, slot: SlotRow, winner_id: int) -> None:
    """Put a winner back. If that undoes an edit, the edit's signature and default go too."""
    row = transaction.get_one(WinnerRow, winner_id)
    leaving = transaction.get(WinnerRow, slot.winner_id) if slot.winner_id else None
    slot.winner_id = winner_id
    if slot.backend and (leaving is None or leaving.source_id != row.source_id):
        _publish_variant(transaction, slot, row)


def promote(
    store: Store,
    study_id: int,
    entry: Entry,
    default: Entry | None,
    replacing: Winner | None,
    reason: str,
) -> Winner:
    """Make `entry` its slot's winner, provided the slot still holds `replacing`, unpinned.

    `default` becomes the answer of last resort for this kernel and these options.
    """
    fallback = default.trial.config if default and default.serves_anywhere else None
    variant = {"config": fallback, "buffer_types": entry.buffer_types}
    variant |= (default or entry).columns()
    return _promote(store, study_id, entry, variant, replacing, reason)


def _promote(
    store: Store,
    study_id: int,
    entry: Entry,
    variant: dict[str, Any],
    replacing: Winner | None,
    reason: str,
) -> Winner:
    with store.writing() as transaction:
        study = transaction.get_one(StudyRow, study_id)
        backend = study.device.backend
        key = _slot_key(study.name, Point(study.options, study.sizes), backend, study.device.name)
        slot = transaction.scalar(select(SlotRow).filter_by(**key)) or SlotRow(**key)
        if slot.pinned or slot.winner_id != (replacing.id if replacing else None):
            raise Overtaken
        source = restricted_source(transaction, study.source, entry.fixed_scalars)
        transaction.add_all([slot, source])
        transaction.flush()
        row = WinnerRow(
            slot_id=slot.id,
            previous_id=slot.winner_id,
            study_id=study_id,
            config=entry.trial.config,
            serves_nearby=entry.serves_nearby,
            time_ms=entry.trial.time_ms,
            spread_ms=entry.trial.spread_ms,
            cache=entry.trial.cache,
            race_check=entry.race_check,
            source_id=source.id,
            device_id=study.device_id,
            variant=variant,
            created_at=_stamp(transaction, slot),
            **entry.columns(),
        )
        transaction.add(row)
        transaction.flush()
        slot.winner_id = row.id
        _publish_variant(transaction, slot, row)
        _log(transaction, slot, row.id, "promoted", reason)
        return _get(transaction, row.id)


def substitute(store: Store, study_id: int, entry: Entry, replacing: Winner, reason: str) -> Winner:
    """Promote another configuration of the same source. The answer of last resort is kept."""
    with store.reading() as transaction:
        variant = transaction.get_one(WinnerRow, replacing.id).variant
    return _promote(store, study_id, entry, variant, replacing, reason)


def withdraw(store: Store, winner: Winner, reason: str) -> None:
    """Leave a slot without a winner, because its own has turned out wrong."""
    with store.writing() as transaction:
        slot = transaction.get_one(SlotRow, winner.slot)
        if slot.pinned or slot.winner_id != winner.id:
            raise Overtaken
        slot.winner_id = None
        same = select(SourceRow.id).filter_by(hash=winner.source_hash)
        variants = select(VariantRow).filter_by(
            name=slot.name, backend=slot.backend, options=slot.options
        )
        for variant in transaction.scalars(variants.where(VariantRow.source_id.in_(same))):
            variant.config = None  # the default is from the same source, and now in doubt too
        _log(transaction, slot, winner.id, "withdrawn", reason)


def pin(store: Store, winner_id: int, pinned: bool = True) -> Winner:
    """Pin a winner, current or earlier, so that no study replaces it; or free its slot again."""
    with store.writing() as transaction:
        slot = transaction.get_one(SlotRow, _get(transaction, winner_id).slot)
        if pinned:
            _restore(transaction, slot, winner_id)
        elif slot.winner_id != winner_id:
            raise InputError(
                f"Winner {winner_id} is not the current one of its slot, so it isn't pinned."
            )
        slot.pinned = pinned
        _log(transaction, slot, winner_id, "pinned" if pinned else "unpinned", "on request")
        return _get(transaction, winner_id)


def roll_back(store: Store, winner_id: int) -> Winner:
    """Put back the winner that this current one replaced."""
    with store.writing() as transaction:
        winner = _get(transaction, winner_id)
        if not winner.current:
            raise InputError(
                f"Winner {winner_id} has been replaced already. Pin it to bring it back."
            )
        if winner.pinned:
            raise InputError(f"Winner {winner_id} is pinned. Unpin it first.")
        if winner.previous is None:
            raise InputError(
                f"Winner {winner_id} replaced no other, so there is nothing to roll back to."
            )
        slot = transaction.get_one(SlotRow, winner.slot)
        _restore(transaction, slot, winner.previous)
        _log(transaction, slot, winner.previous, "restored", f"rolled back from winner {winner_id}")
        return _get(transaction, winner.previous)
