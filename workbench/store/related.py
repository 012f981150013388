"""What the database knows of a kernel at other sizes, on other devices and in earlier edits."""

import json
import math
from collections import defaultdict
from typing import Any

from sqlalchemy import select

from ..runtime.shipped import built_in
from ..runtime.values import Values, canonical
from ..tuning.search import Prior
from .models import DeviceRow, SourceRow, StudyRow, TrialRow
from .store import Store
from .trials import Subject

_MOST = 4
#: Of one related problem, only this many of the latest trials are read.
_MOST_TRIALS = 2000


def _apart(subject: Subject, sizes: Any) -> float:
    total = 0.0
    for name, own in subject.point.sizes.items():
        theirs = sizes.get(name)
        if isinstance(own, (int, float)) and own > 0 and theirs and theirs > 0:
            total += abs(math.log2(theirs / own))
        else:
            total += theirs != own
    return total


def _remoteness(study: Any, subject: Subject) -> float:
    """How unlike the subject a study was, in doublings of a size. 0 is the very same problem."""
    device = subject.device
    penalties = (
        (study.data_key != subject.data_key or study.driver != device.driver, 0.1),
        (study.cache != subject.cache, 0.5),
        (study.hash != subject.definition.hash, 0.75),
        (study.options != subject.point.options, 2),
        (study.backend != device.backend, 0.5),
        (study.device != device.name, 1),
        (study.architecture != device.architecture, 1),
        (study.vendor != device.vendor, 2),
        (study.type != device.type, 8),
    )
    return _apart(subject, study.sizes) + sum(penalty for differs, penalty in penalties if differs)


def related_results(store: Store, subject: Subject) -> list[Prior]:
    """The results of the most closely related problems, the closest first."""
    studies = (
        select(
            *(StudyRow.id, StudyRow.options, StudyRow.sizes, StudyRow.data_key, StudyRow.cache),
            *(DeviceRow.backend, DeviceRow.vendor, DeviceRow.architecture, DeviceRow.type),
            *(DeviceRow.name.label("device"), DeviceRow.driver, SourceRow.hash),
        )
        .join(SourceRow)
        .join(DeviceRow)
        .where(StudyRow.name == subject.definition.name)
        .order_by(StudyRow.id.desc())  # so that of two earlier edits, the later comes first
    )
    problems: dict[tuple[float, str], list[int]] = defaultdict(list)
    found: list[Prior] = []
    with store.reading() as transaction:
        for study in transaction.execute(studies):
            if remoteness := _remoteness(study, subject):
                problems[remoteness, canonical(study[1:])].append(study.id)
        for problem in sorted(problems, key=lambda problem: problem[0]):
            trials = (
                select(TrialRow.config, TrialRow.time_ms)
                .where(TrialRow.study_id.in_(problems[problem][:100]))
                .where(TrialRow.status != "invalid")
                .order_by(TrialRow.id.desc())
                .limit(_MOST_TRIALS)
            )
            latest: dict[str, tuple[Values, float | None]] = {}
            for config, time_ms in transaction.execute(trials):
                latest.setdefault(canonical(config), (config, time_ms))
            if any(time_ms for _, time_ms in latest.values()):
                found.append(list(latest.values()))
            if len(found) == _MOST:
                break
    return [*_shipped(subject), *found][:_MOST]


def _shipped(subject: Subject) -> list[Prior]:
    """A built-in's winner for this card, or a short study might store one that is slower."""
    base, device = built_in(subject.definition.name), subject.device
    if base is None or base.hash != subject.definition.hash:
        return []
    rows = base.winners(subject.point.options, device.backend, {"name": device.name})
    nearest = min(rows, key=lambda row: _apart(subject, json.loads(row["sizes"])), default=None)
    return [] if nearest is None else [[(json.loads(nearest["config"]), nearest["time_ms"])]]
