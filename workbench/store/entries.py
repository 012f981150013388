"""Storing what other tools' files hold: tables of configurations, and their searches' results."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from ..runtime.devices import Device, known_vendor
from ..runtime.imported import ORIGINS
from ..runtime.plan import Plan, Point
from ..runtime.values import Values, canonical
from .models import (
    EventRow,
    SlotRow,
    SourceRow,
    StudyRow,
    TrialRow,
    VariantRow,
    WinnerRow,
    after,
)
from .shared import device_row

_NO_SOURCE = {"hash": "", "text": "", "plan": Plan().to_json()}


class Result(NamedTuple):
    config: Values
    status: str = "ok"
    #: None for a failure, and for a row of a table.
    time_ms: float | None = None


class Section(NamedTuple):
    """What a file says of one kernel, problem and device."""

    name: str
    point: Point
    device: Device
    #: The configuration that lookups are to give, if any is right.
    best: Result | None
    #: All that was tried, which a search can learn from.
    results: Sequence[Result] = ()


def label(device: Device) -> str:
    """A name for a device or a kind of device, which tells it from all others."""
    if not device.name:
        return f"any {device}" if str(device) else "any device"
    vendor = "" if known_vendor(device.name) == device.vendor else device.vendor
    details = " ".join(filter(None, (vendor, device.architecture)))
    return f"{device.name} ({details})" if details else device.name


def names_with_source(transaction: Session) -> list[str]:
    return list(transaction.scalars(select(VariantRow.name).distinct()))


def add_sections(transaction: Session, sections: Iterable[Section], origin: str) -> Counter[str]:
    """Store what is new, and count the "winners" and "trials" that were."""
    added: Counter[str] = Counter()
    source = transaction.scalar(select(SourceRow).filter_by(hash="")) or SourceRow(**_NO_SOURCE)
    latest = select(EventRow.created_at).join(SlotRow, SlotRow.id == EventRow.slot_id)
    latest = latest.where(SlotRow.backend == "").order_by(EventRow.created_at.desc()).limit(1)
    stamp = after(transaction.scalar(latest))
    devices: dict[Device, int] = {}
    for section in sections:
        if section.device not in devices:
            row = device_row(transaction, section.device)
            transaction.add_all([source, row])
            transaction.flush()
            devices[section.device] = row.id
        common = {"source_id": source.id, "device_id": devices[section.device], "imported": origin}
        added["trials"] += _add_results(transaction, section, common, stamp)
        added["winners"] += _add_best(transaction, section, common, stamp)
    return added


def _add_results(transaction: Session, section: Section, common: dict[str, Any], stamp: str) -> int:
    if not section.results:
        return 0
    key = {"name": section.name, **section.point._asdict(), **common}
    studies = select(StudyRow.id).filter_by(**key)
    stored = select(TrialRow.config, TrialRow.status, TrialRow.time_ms)
    known = {
        canonical(list(r))
        for r in transaction.execute(stored.where(TrialRow.study_id.in_(studies)))
    }
    new = [r for text, r in {canonical(r): r for r in section.results}.items() if text not in known]
    if not new:
        return 0
    blanks = {"data_key": "", "cache": "", "seed": 0, "timeout_s": 0, "build_timeout_s": 0}
    transaction.add(study := StudyRow(**key, **blanks, strategy="import", created_at=stamp))
    transaction.flush()
    own = {"study_id": study.id, "phase": "search", "batch": 1, "checked_against": "nothing"}
    own |= {"message": "", "fingerprint": "", "flags": [], "resources": {}, "diagnostics": []}
    rows = [
        {**own, **r._asdict(), "samples": [r.time_ms] * (r.status == "ok"), "created_at": stamp}
        for r in new
    ]
    transaction.connection().execute(insert(TrialRow), rows)
    return len(new)


def _add_best(transaction: Session, section: Section, common: dict[str, Any], stamp: str) -> bool:
    """A timed entry gives way only to a faster one, and a table's row to any that is new."""
    if (best := section.best) is None:
        return False
    key = {"name": section.name, **section.point._asdict()}
    key |= {"backend": "", "device_name": label(section.device)}
    slot = transaction.scalar(select(SlotRow).filter_by(**key))
    if slot is None:
        transaction.add(slot := SlotRow(**key))
        transaction.flush()
    else:
        earlier = transaction.scalars(select(WinnerRow).filter_by(slot_id=slot.id)).all()
        if slot.pinned or any(
            (w.config, w.time_ms) == (best.config, best.time_ms) for w in earlier
        ):
            return False
        times = [w.time_ms for w in earlier if w.time_ms is not None]
        if times and (best.time_ms is None or min(times) <= best.time_ms):
            return False
    row = WinnerRow(
        **common,
        slot_id=slot.id,
        previous_id=slot.winner_id,
        config=best.config,
        time_ms=best.time_ms,
        typedefs={},
        variant={},
        local_bytes=0,
        checked_against="nothing",
        serves_nearby=True,
        cache="",
        created_at=stamp,
    )
    transaction.add(row)
    transaction.flush()
    slot.winner_id = row.id
    event = {"action": "promoted", "reason": f"imported from {ORIGINS[common['imported']]}"}
    transaction.add(EventRow(slot_id=slot.id, winner_id=row.id, **event, created_at=stamp))
    return True
