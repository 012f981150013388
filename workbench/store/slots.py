"""What every change of a slot is made of: its history, and the state that follows from that."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from .models import EventRow, ProposalRow, SlotRow, VariantRow, WinnerRow, after

Fields = Mapping[str, Any]
#: Of events at the same instant, those later in this list count as later.
_ACTIONS = ("promoted", "restored", "restricted", "unpinned", "pinned", "retired", "withdrawn")
#: Each event with its winner's columns.
EVENTS = """
    SELECT e.action, e.reason, e.created_at AS moment, w.*, c.hash FROM events e
    JOIN winners w ON w.id = e.winner_id JOIN sources c ON c.id = w.source_id
"""


def stamp(transaction: Session, slot: SlotRow) -> str:
    """A time after the kernel's last promotion and proposal, and the slot's last event."""
    proposed = select(func.max(ProposalRow.created_at)).where(ProposalRow.name == slot.name)
    promoted = select(func.max(VariantRow.created_at)).where(VariantRow.name == slot.name)
    logged = select(func.max(EventRow.created_at)).where(EventRow.slot_id == slot.id)
    return after(*map(transaction.scalar, (promoted, proposed, logged)))


def log(transaction: Session, slot: SlotRow, winner_id: int, action: str, reason: str) -> None:
    event = EventRow(slot_id=slot.id, winner_id=winner_id, action=action, reason=reason)
    event.created_at = stamp(transaction, slot)
    transaction.add(event)
    transaction.flush()


def publish_variant(transaction: Session, slot: SlotRow, row: WinnerRow) -> None:
    """Make this winner's source the name's, and its default the answer of last resort."""
    key = {"name": slot.name, "backend": slot.backend, "options": slot.options}
    own = {"source_id": row.source_id, "device_id": row.device_id}
    variant = VariantRow(**key, **own, **row.variant, created_at=stamp(transaction, slot))
    transaction.execute(delete(VariantRow).filter_by(**key))
    transaction.add(variant)
    transaction.flush()


def vacate(transaction: Session, slot: SlotRow) -> None:
    """With the last winner the default goes too, or it would serve on where nobody sees it."""
    slot.winner_id, slot.pinned = None, False
    key = {"name": slot.name, "options": slot.options, "backend": slot.backend}
    if not transaction.scalar(select(SlotRow.id).filter_by(**key).where(SlotRow.winner_id > 0)):
        for variant in transaction.scalars(select(VariantRow).filter_by(**key)):
            variant.config = None


def in_time_order(events: Iterable[Fields]) -> list[Fields]:
    """Rows of `EVENTS`. Ties go by what they say, which is the same in every file."""

    def order(row: Fields) -> tuple[Any, ...]:
        action = _ACTIONS.index(row["action"]) if row["action"] in _ACTIONS else 0
        return row["moment"], action, row["hash"], row["config"], row["time_ms"] or 0

    return sorted(events, key=order)


def settled(events: Iterable[Fields]) -> tuple[int | None, bool]:
    """A slot's winner and whether it is pinned, after these events of one source's winners.

    One file's history ends in that file's state. Where two histories interleave, what was shown
    wrong stays out, a pin holds, and a winner that never raced the one in place displaces it
    unless it is known to be worse.
    """
    current: Fields | None = None
    pinned = False
    withdrawn: dict[str, str] = {}
    for event in in_time_order(events):
        action, config = event["action"], event["config"]
        is_alike = current is not None and current["config"] == config
        if action in ("withdrawn", "retired"):
            current, pinned = (None, False) if is_alike else (current, pinned)
            if action == "withdrawn":
                withdrawn[config] = event["moment"]
        elif action == "restricted" or event["created_at"] <= withdrawn.get(config, ""):
            continue
        elif action == "pinned":
            current, pinned = event, True
        elif action == "unpinned":
            pinned = pinned and not is_alike
        elif not pinned and (action == "restored" or not (current and _outclasses(current, event))):
            current = event
    return current["id"] if current else None, pinned


def _outclasses(current: Fields, newer: Fields) -> bool:
    if newer["previous_id"] == current["id"]:
        return False
    checked = [winner["checked_against"] == "expect" for winner in (current, newer)]
    if checked[0] != checked[1]:
        return bool(checked[0])
    if current["time_ms"] is None or current["cache"] != newer["cache"]:
        return False
    return bool(newer["time_ms"] is None or current["time_ms"] < newer["time_ms"])
