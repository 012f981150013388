"""What a failed check means for production: a configuration stops serving where it was shown wrong.

At those sizes its winner is withdrawn. Anywhere else it keeps its exact sizes, and is no default.
A failure speaks only for its own device, since a kernel may well be right on another.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ..runtime.sources import Versioned, same_behaviour, same_source
from ..runtime.values import Values, canonical, describe
from ..tuning.trial import Trial
from .models import DeviceRow, EventRow, RuleRow, SlotRow, StudyRow, VariantRow, WinnerRow, after
from .shared import amend_rule, rows, sources_of
from .slots import log, vacate
from .store import Store

#: A crash in a search may be the machine's doing. One in the finals has come again.
_FAILED = """
    SELECT t.*, s.name, s.options, s.sizes, s.source_id, s.data_key, d.backend, d.name AS device
    FROM trials t {index} CROSS JOIN studies s ON s.id = t.study_id
    CROSS JOIN devices d ON d.id = s.device_id
    WHERE t.status IN ('wrong', 'crashed') AND (t.status = 'wrong' OR t.phase = 'final')
    AND s.checker IS NOT NULL
"""
#: A later study has found it right at the same problem, in the finals or held to something else.
_RIGHT_SINCE = """
    SELECT s.source_id, t.checked_against FROM studies s JOIN devices d ON d.id = s.device_id
    JOIN trials t ON t.study_id = s.id
    WHERE s.name = ? AND s.options = ? AND s.sizes = ? AND d.backend = ? AND d.name = ?
    AND t.config = ? AND t.created_at >= ? AND s.id != ? AND t.status = 'ok'
    AND (t.phase = 'final' OR s.data_key != ? OR s.source_id != ?)
"""
_KEYS = (
    *("name", "options", "sizes", "backend", "device", "config", "created_at"),
    *("study_id", "data_key", "source_id"),
)


class Failure(NamedTuple):
    name: str
    options: Values
    sizes: Values
    backend: str
    device: str
    source: Versioned
    config: Values
    #: What it was compared with. A difference from the default says nothing against an `expect`.
    checked_against: str
    reason: str
    #: A winner that was stored at these sizes after this time has passed there since.
    created_at: str = "9"


def _is_weaker(checked_against: str, other: str) -> bool:
    return checked_against != "expect" and other == "expect"


def _standing(transaction: Session, sql: str, *parameters: object) -> Iterator[Failure]:
    sources = sources_of(transaction)
    for row in rows(transaction, sql, *parameters):
        source = sources[row["source_id"]]
        since = rows(transaction, _RIGHT_SINCE, *(row[key] for key in _KEYS))
        if not any(
            same_behaviour(sources[number], source) and not _is_weaker(way, row["checked_against"])
            for number, way in since
        ):
            options, sizes, config = (json.loads(row[k]) for k in ("options", "sizes", "config"))
            place = row["name"], options, sizes, row["backend"], row["device"]
            reason = f"{row['status']}: {row['message']}"
            yield Failure(*place, source, config, row["checked_against"], reason, row["created_at"])


def known_failure(transaction: Session, study: StudyRow, trial: Trial) -> Failure | None:
    """One of this configuration at other sizes, with the study's code, options and device."""
    sql = _FAILED.format(index="INDEXED BY ix_trials_failed") + (
        "AND t.config = ? AND s.name = ? AND s.options = ? AND s.sizes != ? "
        "AND d.backend = ? AND d.name = ?"
    )
    texts = canonical(trial.config), study.name, canonical(study.options), canonical(study.sizes)
    source = sources_of(transaction)[study.source_id]
    found = _standing(transaction, sql, *texts, study.device.backend, study.device.name)
    for failure in found:
        is_weaker = _is_weaker(failure.checked_against, trial.checked_against)
        if same_behaviour(failure.source, source) and not is_weaker:
            return failure
    return None


def heed_trials(transaction: Session, names: Iterable[str]) -> None:
    """After a merge: each file's winners answer to the other's trials."""
    sql = _FAILED.format(index="INDEXED BY ix_trials_failed") + (
        "AND s.name = ? AND t.config IN (SELECT w.config FROM slots n JOIN winners w "
        "ON w.slot_id = n.id WHERE n.name = ? UNION SELECT config FROM variants WHERE name = ?)"
    )
    for name in names:
        for failure in list(_standing(transaction, sql, name, name, name)):
            heed(transaction, failure)


def withdrawal(transaction: Session, row: WinnerRow) -> str | None:
    """Why this winner may never serve again, if it was shown wrong."""
    sources = sources_of(transaction)
    query = (
        select(EventRow.reason, WinnerRow.source_id)
        .join(WinnerRow, WinnerRow.id == EventRow.winner_id)
        .where(EventRow.slot_id == row.slot_id, EventRow.action == "withdrawn")
        .where(WinnerRow.config == row.config, EventRow.created_at >= row.created_at)
    )
    own = sources[row.source_id]
    found = transaction.execute(query).all()
    return next((reason for reason, source in found if same_source(sources[source], own)), None)


def withdraw_row(transaction: Session, slot: SlotRow, row: WinnerRow, reason: str) -> None:
    if slot.winner_id == row.id:
        vacate(transaction, slot)
    log(transaction, slot, row.id, "withdrawn", reason)


def heed(transaction: Session, failure: Failure) -> None:
    """Apply a failure to all winners of its configuration, earlier ones too, and to defaults."""
    sources, text = sources_of(transaction), canonical(failure.config)

    def concerns(source_id: int, entry: Any) -> bool:
        return (
            entry["config"] == failure.config
            and not _is_weaker(failure.checked_against, entry["checked_against"])
            and same_behaviour(sources[source_id], failure.source)
        )

    query = (
        select(WinnerRow, SlotRow)
        .join(SlotRow, SlotRow.id == WinnerRow.slot_id)
        .filter_by(name=failure.name, options=failure.options, backend=failure.backend)
        .where(SlotRow.device_name == failure.device)
        .where(
            (WinnerRow.config == failure.config)
            | (func.json_extract(WinnerRow.variant, "$.config") == func.json(text))
        )
    )
    for row, slot in transaction.execute(query).all():
        if row.variant and concerns(row.source_id, row.variant):
            row.variant = row.variant | {"config": None}
        if not concerns(row.source_id, vars(row)):
            continue
        if slot.sizes == failure.sizes:
            if row.created_at <= failure.created_at and not withdrawal(transaction, row):
                withdraw_row(transaction, slot, row, failure.reason)
        elif row.serves_nearby:
            row.serves_nearby = False
            at = f"at {describe(failure.sizes)} it is {failure.reason}"
            log(transaction, slot, row.id, "restricted", at)
    _drop_defaults(transaction, failure, concerns)


def _drop_defaults(
    transaction: Session, failure: Failure, concerns: Callable[[int, Any], bool]
) -> None:
    own = {"name": failure.name, "options": failure.options}
    for variant in transaction.scalars(
        select(VariantRow).filter_by(**own, backend=failure.backend)
    ):
        if concerns(variant.source_id, vars(variant)):
            variant.config = None
    here = DeviceRow.backend == failure.backend, DeviceRow.name == failure.device
    query = select(RuleRow).filter_by(**own).join(DeviceRow).where(*here).order_by(RuleRow.id)
    for rule in {rule.source_id: rule for rule in transaction.scalars(query)}.values():
        kept = {side: e for side, e in rule.defaults.items() if not concerns(rule.source_id, e)}
        if kept != rule.defaults:
            amend_rule(transaction, rule, defaults=kept, created_at=after(rule.created_at))
    transaction.flush()


def failure_in(transaction: Session, study: StudyRow, **fields: Any) -> Failure:
    """At the study's sizes, unless `fields` has others."""
    own: dict[str, Any] = {"name": study.name, "options": study.options, "sizes": study.sizes}
    own |= {"backend": study.device.backend, "device": study.device.name}
    return Failure(**own | fields, source=sources_of(transaction)[study.source_id])


def heed_finding(store: Store, study_id: int, **fields: Any) -> None:
    """For what a wide check saw at other sizes, which is no trial. It withdraws no winner."""
    with store.writing() as transaction:
        study = transaction.get_one(StudyRow, study_id)
        heed(transaction, failure_in(transaction, study, **fields, created_at=""))


def consequences(store: Store, study_id: int) -> dict[str, int]:
    """How many slots of the study's kernel were "withdrawn" and "restricted" since it began."""
    sql = """
        SELECT e.action, count(DISTINCT e.slot_id) FROM studies t CROSS JOIN events e
        CROSS JOIN slots s ON s.id = e.slot_id AND s.name = t.name
        WHERE t.id = ? AND e.action IN ('withdrawn', 'restricted') AND e.id > coalesce((
            SELECT id FROM events WHERE created_at < (SELECT created_at FROM studies WHERE id = ?)
            ORDER BY id DESC LIMIT 1
        ), 0) GROUP BY e.action
    """
    with store.reading() as transaction:
        return dict(map(tuple, rows(transaction, sql, study_id, study_id)))
