"""Which problems are finished, and how their races ended, so that a sweep repeats neither."""

import math
from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import select, update

from ..tuning.trial import Trial
from ..tuning.workers.worker import Timeouts
from .models import StudyRow, TrialRow
from .store import Store
from .trials import TrialKey, of_key, trial_of


class Budget(NamedTuple):
    """None is no limit."""

    evals: int | None
    seconds: float | None

    def covers(self, other: "Budget") -> bool:
        return all(
            own is None or (theirs is not None and theirs <= own)
            for own, theirs in zip(self, other, strict=True)
        )


class Race(NamedTuple):
    """Configurations that were timed in turn, so that their times can be compared."""

    study_id: int
    trials: list[Trial]


def mark_finished(store: Store, study_id: int, budget: Budget) -> None:
    if budget.seconds == math.inf:  # which JSON can't spell
        budget = budget._replace(seconds=None)
    with store.writing() as transaction:
        study = update(StudyRow).filter_by(id=study_id)
        transaction.execute(study.values(finished=budget._asdict()))


def is_finished(store: Store, key: TrialKey, budget: Budget, timeouts: Timeouts) -> bool:
    """Whether a study of this very key ran to its end, and was given at least as much."""
    query = (
        of_key(select(StudyRow.finished), key)
        .where(StudyRow.finished.is_not(None))
        .where(StudyRow.timeout_s >= timeouts.run, StudyRow.build_timeout_s >= timeouts.build)
    )
    with store.reading() as transaction:
        return any(Budget(**spent).covers(budget) for spent in transaction.scalars(query) if spent)


def races(store: Store, key: TrialKey) -> list[Race]:
    """The finals that were held under this very key, the oldest first."""
    query = select(TrialRow).filter_by(phase="final").join(StudyRow).order_by(TrialRow.id)
    found: dict[int, list[Trial]] = defaultdict(list)
    with store.reading() as transaction:
        for row in transaction.scalars(of_key(query, key)):
            trial = trial_of(row, key)
            if any(other.config == trial.config for other in found[row.study_id]):
                found[row.study_id].clear()  # the study was overtaken, and raced again
            found[row.study_id].append(trial)
    return [Race(*item) for item in found.items()]
