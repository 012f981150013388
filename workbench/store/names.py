"""A name's passage from one source to another: when it may, and what goes with it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..runtime.errors import InputError
from ..runtime.sources import Versioned, same_source
from ..runtime.values import Values
from ..template.definition import Definition, kernel_functions
from .models import AncestorRow, SlotRow, VariantRow, WinnerRow, after
from .shared import rows, sources_of
from .slots import EVENTS, Fields, in_time_order, log, publish_variant, settled
from .store import Store

#: The slots `s` that nobody has retired, though their winners may be withdrawn.
NOT_RETIRED = """s.backend != '' AND 'retired' != coalesce(
    (SELECT action FROM events WHERE slot_id = s.id ORDER BY created_at DESC LIMIT 1), 'retired')
"""


class Barred(InputError):
    """Why a name stays at its source."""


def overlapping(sources: Iterable[Versioned], source: Versioned) -> list[Versioned]:
    """Those that can't share a name with it, unless they are the same."""
    return [other for other in sources if {*other.plan.backends} & {*source.plan.backends}]


def is_in_use(transaction: Session, name: str) -> bool:
    sql = f"SELECT 1 FROM slots s WHERE s.name = ? AND {NOT_RETIRED} LIMIT 1"
    return bool(rows(transaction, sql, name))


def _rivals(transaction: Session, name: str, source: Versioned) -> list[Versioned]:
    """The current sources that it would replace, if the name is in use."""
    current = overlapping(sources_of(transaction).current(name), source)
    others = [other for other in current if not same_source(other, source)]
    return others if others and is_in_use(transaction, name) else []


def _expectations(source: Versioned) -> list[tuple[str, list[str]]]:
    return [(d.name, d.values[0].split()) for d in source.plan.of("expect")]


def _check_related(transaction: Session, name: str, source: Versioned) -> None:
    """One that only renames its functions still expects the same."""
    for rival in _rivals(transaction, name, source):
        own, theirs = kernel_functions(source.plan), kernel_functions(rival.plan)
        is_renamed = _expectations(source) and _expectations(source) == _expectations(rival)
        if own and theirs and own.isdisjoint(theirs) and not is_renamed:
            raise InputError(
                f"The database has another kernel named '{name}': it defines "
                f"{', '.join(sorted(theirs))}, and this one {', '.join(sorted(own))}. Give this "
                "one a name of its own with --name or name=, or free the name with "
                "`workbench winners --retire`."
            )


def check_name(store: Store, definition: Definition) -> None:
    """Refuse a template that is no edit of the kernel that has its name."""
    with store.reading() as transaction:
        _check_related(transaction, definition.name, definition)


def is_current(store: Store, definition: Definition) -> bool:
    with store.reading() as transaction:
        return sources_of(transaction).is_current(definition.name, definition)


def check_unpinned(transaction: Session, name: str, source: Versioned, but: int = 0) -> None:
    """Raise `Barred` if a pin, other than that of the slot `but`, holds the name elsewhere."""
    sql = (
        "SELECT w.id, w.source_id FROM slots s JOIN winners w ON w.id = s.winner_id "
        "WHERE s.name = ? AND s.pinned AND s.backend != '' AND s.id != ? ORDER BY w.id"
    )
    if rivals := _rivals(transaction, name, source):
        sources = sources_of(transaction)
        for number, pinned in rows(transaction, sql, name, but):
            if any(same_source(sources[pinned], rival) for rival in rivals):
                raise Barred(
                    f"Winner {number} is pinned, which keeps '{name}' at the source "
                    f"{sources[pinned].hash[:8]}. `workbench winners --unpin {number}` frees it."
                )


def check_edit(
    transaction: Session, name: str, source: Versioned, options: Values, checked_against: str
) -> None:
    """Raise unless an edit whose first winner was checked in this way may take the name over."""
    _check_related(transaction, name, source)
    check_unpinned(transaction, name, source)
    if checked_against != "expect" and (rivals := _rivals(transaction, name, source)):
        sources = sources_of(transaction)
        variants = [
            variant
            for variant in transaction.scalars(select(VariantRow).filter_by(name=name))
            if any(same_source(sources[variant.source_id], rival) for rival in rivals)
        ]
        alike = [variant for variant in variants if variant.options == options] or variants
        if any(variant.checked_against == "expect" for variant in alike):
            raise Barred(
                f"It has no expect for some output, and the current source of '{name}' has. "
                "Add one, or store it under another name with --name."
            )


def ancestors(
    stored: Iterable[Sequence[str]],
    of_format_1: Iterable[Sequence[Any]],
    source_of: Callable[[int], Versioned],
) -> dict[str, str]:
    """By identity, when a name last left each source. Format 1 tells that only by its winners.

    `stored` has identities with their times, and `of_format_1` such winners' sources with theirs.
    """
    found: dict[str, str] = {}
    older = ((source_of(number).plan.identity, moment) for number, moment in of_format_1)
    for identity, moment in (*stored, *older):
        found[identity] = max(moment, found.get(identity, ""))
    return found


def stored_ancestors(transaction: Session, name: str) -> dict[str, str]:
    older = (
        "SELECT w.source_id, max(w.created_at) FROM slots s JOIN winners w ON w.slot_id = s.id "
        "WHERE s.name = ? AND s.backend != '' AND w.coverage IS NULL AND w.imported IS NULL "
        "GROUP BY w.source_id"
    )
    stored = rows(transaction, "SELECT identity, created_at FROM ancestors WHERE name = ?", name)
    return ancestors(stored, rows(transaction, older, name), sources_of(transaction).__getitem__)


def histories(transaction: Session, where: str, *parameters: object) -> dict[int, list[Fields]]:
    """By slot, the rows of `EVENTS` for the slots `s` that meet a condition."""
    found = defaultdict(list)
    sql = f"{EVENTS} JOIN slots s ON s.id = e.slot_id WHERE {where}"
    for row in rows(transaction, sql, *parameters):
        found[row["slot_id"]].append(dict(row))
    return dict(found)


def take_over(transaction: Session, slot: SlotRow, source: Versioned) -> bool:
    """Make way for a winner of `source` in `slot`, and say whether the name had other sources.

    Other slots get back what they once had of it. The rest keep their winners, which now wait.
    """
    name, sources = slot.name, sources_of(transaction)
    variants = transaction.scalars(select(VariantRow).filter_by(name=name)).all()
    stale = [
        variant
        for variant in variants
        if overlapping([other := sources[variant.source_id]], source)
        and not same_source(other, source)
    ]
    leaving = [s for s in overlapping(sources.current(name), source) if not same_source(s, source)]
    if not (stale or leaving):
        return False
    moment = after(*stored_ancestors(transaction, name).values(), *(v.created_at for v in variants))
    for old in leaving:
        transaction.add(AncestorRow(name=name, identity=old.plan.identity, created_at=moment))
    for variant in stale:
        transaction.delete(variant)
    transaction.flush()
    where = "s.name = ? AND s.backend != '' AND s.id != ?"
    for number, events in histories(transaction, where, name, slot.id).items():
        own = (event for event in events if same_source(sources[event["source_id"]], source))
        winner, _ = settled(own)
        if (
            winner is None
            or (other_slot := transaction.get_one(SlotRow, number)).winner_id == winner
        ):
            continue
        if in_time_order(events)[-1]["action"] == "retired":
            log(transaction, other_slot, winner, "retired", "as was its successor")
            continue
        other_slot.winner_id, other_slot.pinned = winner, False
        publish_variant(transaction, other_slot, transaction.get_one(WinnerRow, winner))
        log(transaction, other_slot, winner, "restored", "the name went back to its source")
    return True
