"""Winners and their history.

A slot is one kernel name, set of options and sizes, driver and device. It points at its current
winner. Winner rows are never removed, so any earlier one that wasn't shown wrong can be put back.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from ..runtime.coverage import Coverage, checker
from ..runtime.devices import Device
from ..runtime.errors import InputError, NotFoundError
from ..runtime.plan import Point
from ..runtime.sources import Versioned, same_source
from ..runtime.values import Values
from ..tuning.requests import Reach
from ..tuning.trial import Trial
from .failures import known_failure, withdrawal
from .models import DeviceRow, EventRow, SlotRow, SourceRow, StudyRow, VariantRow, WinnerRow
from .names import check_edit, check_unpinned, take_over
from .shared import among, sources_of, stored_proof
from .slots import log, publish_variant, stamp, vacate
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
    #: Equal for sources that differ only in comments and white space.
    source_identity: str = ""
    #: Whether it is of another source than its name's, and so doesn't serve.
    waiting: bool = False

    def is_of(self, source: Versioned) -> bool:
        return self.source_hash == source.hash or self.source_identity == source.plan.identity


class Event(NamedTuple):
    """A line of a slot's history. `schema/README.md` lists the actions."""

    action: str
    reason: str
    created_at: str
    winner: Winner

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"winner": vars(self.winner)}


class Entry(NamedTuple):
    """A checked trial, with what the runtime needs to know of its build."""

    trial: Trial
    typedefs: dict[str, str]
    buffer_types: dict[str, str]
    serves_nearby: bool
    #: None if races were not sought.
    race_check: str | None = None
    reach: Reach | None = None

    def columns(self, transaction: Session) -> dict[str, Any]:
        """Its proof is stored on the way."""
        coverage = None
        if self.reach:
            proof = stored_proof(transaction, self.reach.proof)
            coverage = Coverage(self.reach.sizes, self.reach.scalars, proof, [])._asdict()
        return {
            "typedefs": self.typedefs,
            "local_bytes": self.trial.resources.get("local_bytes", 0),
            "checked_against": self.trial.checked_against,
            "coverage": coverage,
        }


class Promoted(NamedTuple):
    winner: Winner
    #: Whether the name had winners of another source until now.
    took_over: bool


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
        *(w.race_check, w.source_id),
    ]
    return (
        select(*columns)
        .select_from(w)
        .join(s, s.id == w.slot_id)
        .join(DeviceRow, DeviceRow.id == w.device_id)
        .join(SourceRow, SourceRow.id == w.source_id)
    )


def _winners(transaction: Session, query: Select[Any]) -> list[Winner]:
    sources, found = sources_of(transaction, strict=False), []
    states: dict[tuple[str, int], tuple[str, bool]] = {}
    row: Any
    for row in transaction.execute(query).all():
        *columns, source = row
        if (key := (columns[2], source)) not in states:
            states[key] = sources[source].plan.identity, not sources.serves(*key)
        found.append(Winner(*columns, *states[key]))  # type: ignore[call-arg]
    return found


def numbered(transaction: Session, ids: Sequence[int]) -> list[Winner]:
    """The winners with these numbers, in that order."""
    found = {w.id: w for w in _winners(transaction, _query().where(WinnerRow.id.in_(ids)))}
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
    store: Store, name: str | None = None, device: Device | None = None, waiting: bool = False
) -> list[Winner]:
    """The winners that serve, by kernel, device and sizes. With `waiting`, those that wait too."""
    query = _query().where(SlotRow.winner_id == WinnerRow.id)
    if name is not None:
        query = query.where(SlotRow.name == name)
    if device is not None:
        query = query.where(SlotRow.backend == device.backend, SlotRow.device_name == device.name)
    with store.reading() as transaction:
        found = [w for w in _winners(transaction, query) if waiting or not w.waiting]
    return sorted(found, key=lambda w: (place(w.name, w.device, w.options, w.sizes), w.id))


def _slot_key(name: str, point: Point, backend: str, device_name: str) -> dict[str, Any]:
    return {"name": name, **point._asdict(), "backend": backend, "device_name": device_name}


def current_winners(
    store: Store, name: str, points: Sequence[Point], device: Device
) -> list[Winner]:
    """Of those problems that have one, in any order."""
    here = SlotRow.backend == device.backend, SlotRow.device_name == device.name
    slots = select(SlotRow.winner_id).where(SlotRow.name == name, among(SlotRow, points), *here)
    with store.reading() as transaction:
        return _winners(transaction, _query().where(WinnerRow.id.in_(slots.correlate(None))))


def current_winner(store: Store, name: str, point: Point, device: Device) -> Winner | None:
    return next(iter(current_winners(store, name, [point], device)), None)


def history(store: Store, winner_id: int) -> list[Event]:
    """All that happened in this winner's slot, the latest first."""
    with store.reading() as transaction:
        slot = _get(transaction, winner_id).slot
        winners = {w.id: w for w in _winners(transaction, _query().where(SlotRow.id == slot))}
        events = transaction.scalars(
            select(EventRow).filter_by(slot_id=slot).order_by(EventRow.id.desc())
        )
        return [Event(e.action, e.reason, e.created_at, winners[e.winner_id]) for e in events]


def _restore(transaction: Session, slot: SlotRow, winner_id: int) -> None:
    """Put a winner back. If that undoes an edit, the whole name goes back with it."""
    row = transaction.get_one(WinnerRow, winner_id)
    if reason := withdrawal(transaction, row):
        raise InputError(
            f"Winner {winner_id} was withdrawn, so it can't come back. It is {reason.rstrip('.')}. "
            "Tune its problem again."
        )
    leaving = transaction.get(WinnerRow, slot.winner_id) if slot.winner_id else None
    if slot.backend:
        source = sources_of(transaction)[row.source_id]
        check_unpinned(transaction, slot.name, source, but=slot.id)
        if (
            take_over(transaction, slot, source)
            or not leaving
            or leaving.source_id != row.source_id
        ):
            publish_variant(transaction, slot, row)
    slot.winner_id = winner_id


def _last_resort(
    transaction: Session, study: StudyRow, entry: Entry, default: Entry | None
) -> dict[str, Any]:
    """The columns of the variant. A default keeps the reach that it had from other problems."""
    variant = {"config": None, "buffer_types": entry.buffer_types}
    variant |= (default or entry).columns(transaction)
    if not (default and default.serves_nearby) or known_failure(transaction, study, default.trial):
        return variant | {"coverage": None}
    key = {"name": study.name, "options": study.options, "device_id": study.device_id}
    old = transaction.scalar(select(VariantRow).filter_by(**key, config=default.trial.config))
    sources = sources_of(transaction)
    coverage: Any = variant["coverage"]
    is_same = old and same_source(sources[old.source_id], sources[study.source_id])
    if is_same and old and old.coverage and coverage:
        earlier, bounds = old.coverage["sizes"], coverage["sizes"].items()
        coverage["sizes"] = {term: max(most, earlier.get(term, most)) for term, most in bounds}
    return variant | {"config": default.trial.config}


def promote(
    store: Store,
    study_id: int,
    entry: Entry,
    default: Entry | None,
    replacing: Winner | None,
    reason: str,
) -> Promoted:
    """Make `entry` its slot's winner, provided the slot still holds `replacing`, unpinned.

    `default` becomes the answer of last resort for this kernel and these options. Raises `Barred`
    if the study's source may not take the name over.
    """
    with store.writing() as transaction:
        study = transaction.get_one(StudyRow, study_id)
        variant = _last_resort(transaction, study, entry, default)
        return _promote(transaction, study, entry, variant, replacing, reason)


def substitute(store: Store, study_id: int, entry: Entry, replacing: Winner, reason: str) -> None:
    """Promote another configuration of the current source. The answer of last resort is kept."""
    with store.writing() as transaction:
        if _get(transaction, replacing.id).waiting:
            raise Overtaken
        variant = transaction.get_one(WinnerRow, replacing.id).variant
        study = transaction.get_one(StudyRow, study_id)
        _promote(transaction, study, entry, variant, replacing, reason)


def _promote(
    transaction: Session,
    study: StudyRow,
    entry: Entry,
    variant: dict[str, Any],
    replacing: Winner | None,
    reason: str,
) -> Promoted:
    point, config = Point(study.options, study.sizes), entry.trial.config
    key = _slot_key(study.name, point, study.device.backend, study.device.name)
    slot = transaction.scalar(select(SlotRow).filter_by(**key)) or SlotRow(**key)
    if slot.winner_id != (replacing.id if replacing else None):
        raise Overtaken
    source = sources_of(transaction)[study.source_id]
    check_edit(transaction, study.name, source, study.options, entry.trial.checked_against)
    if slot.pinned and replacing:
        if not _get(transaction, replacing.id).waiting:
            raise Overtaken
        slot.pinned = False
        log(transaction, slot, replacing.id, "unpinned", "the name has left its source")
    transaction.add(slot)
    transaction.flush()
    took_over = take_over(transaction, slot, source)
    row = WinnerRow(
        slot_id=slot.id,
        previous_id=slot.winner_id,
        study_id=study.id,
        config=config,
        serves_nearby=entry.serves_nearby and not known_failure(transaction, study, entry.trial),
        time_ms=entry.trial.time_ms,
        spread_ms=entry.trial.spread_ms,
        cache=entry.trial.cache,
        race_check=entry.race_check,
        source_id=study.source_id,
        device_id=study.device_id,
        variant=variant,
        created_at=stamp(transaction, slot),
        **entry.columns(transaction),
    )
    transaction.add(row)
    transaction.flush()
    slot.winner_id = row.id
    publish_variant(transaction, slot, row)
    log(transaction, slot, row.id, "promoted", reason)
    return Promoted(_get(transaction, row.id), took_over)


def coverage_of(store: Store, winner_id: int) -> Coverage | None:
    with store.reading() as transaction:
        return Coverage.of(vars(transaction.get_one(WinnerRow, winner_id)))


def confirm(
    store: Store, study_id: int, winner_id: int, entry: Entry, default: Entry | None
) -> None:
    """Record a new wide check of a winner and of its default. Its time and its pin stay."""
    with store.writing() as transaction:
        row, study = (
            transaction.get_one(WinnerRow, winner_id),
            transaction.get_one(StudyRow, study_id),
        )
        slot, device = transaction.get_one(SlotRow, row.slot_id), study.device
        here = checker(Device(device.name, backend=device.backend, driver=device.driver))

        def checked_here(new: dict[str, Any] | None, old: dict[str, Any] | None) -> Any:
            earlier = [each for each in (old or {}).get("devices", ()) if each != here]
            return new and new | {"devices": [*earlier, here]}

        lends = entry.serves_nearby and not known_failure(transaction, study, entry.trial)
        if row.serves_nearby and not lends:
            log(transaction, slot, row.id, "restricted", "a new check didn't pass at other sizes")
        row.serves_nearby, row.race_check = lends, entry.race_check
        row.coverage = checked_here(entry.columns(transaction)["coverage"], row.coverage)
        variant = _last_resort(transaction, study, entry, default)
        variant["coverage"] = checked_here(variant["coverage"], row.variant.get("coverage"))
        row.variant = variant
        if slot.winner_id == row.id and not _get(transaction, row.id).waiting:
            publish_variant(transaction, slot, row)


def lent_configs(store: Store, name: str, point: Point, device: Device) -> list[Values]:
    """Those that production may run at a problem on a device, for want of a winner there."""
    own = {"name": name, "options": point.options, "backend": device.backend}
    winners = (
        select(WinnerRow.config)
        .join(SlotRow, SlotRow.winner_id == WinnerRow.id)
        .filter_by(**own, device_name=device.name)
        .where(WinnerRow.serves_nearby)
        .distinct()
    )
    defaults = select(VariantRow.config).filter_by(**own).where(VariantRow.config.is_not(None))
    with store.reading() as transaction:
        return list(transaction.scalars(winners.union(defaults)))


def retire(store: Store, winner_id: int) -> Winner:
    """Stop serving a winner, and drop its problem from those that `sweep --stored` tunes."""
    with store.writing() as transaction:
        slot = transaction.get_one(SlotRow, _get(transaction, winner_id).slot)
        if slot.winner_id not in (winner_id, None):
            raise InputError(
                f"Winner {winner_id} has been replaced by {slot.winner_id}, and doesn't serve."
            )
        vacate(transaction, slot)
        log(transaction, slot, winner_id, "retired", "on request")
        return _get(transaction, winner_id)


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
        log(transaction, slot, winner_id, "pinned" if pinned else "unpinned", "on request")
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
                f"Winner {winner_id} replaced no other, so there is nothing to roll back to. "
                "To undo an edit, pin a winner of the earlier source."
            )
        slot = transaction.get_one(SlotRow, winner.slot)
        _restore(transaction, slot, winner.previous)
        log(transaction, slot, winner.previous, "restored", f"rolled back from winner {winner_id}")
        if (restored := _get(transaction, winner.previous)).waiting:
            raise InputError(
                f"Winner {restored.id} is for an earlier release's {restored.name}. "
                "Only a pin keeps a built-in at such a source."
            )
        return restored
