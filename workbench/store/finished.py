"""Which problems are finished, and how their races ended, so that a sweep repeats neither."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select, update

from ..runtime.plan import Point
from ..runtime.values import canonical
from ..tuning.trial import Trial
from ..tuning.workers.worker import Timeouts
from .models import StudyRow, TrialRow
from .shared import spelling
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


def finished_budgets(
    store: Store, key: TrialKey, points: Sequence[Point], timeouts: Timeouts
) -> dict[str, list[Budget]]:
    """By a problem's spelling, those of this key's studies that ran to their end.

    Left out are studies that had less time for a run or a build.
    """
    query = (
        of_key(select(spelling(StudyRow), StudyRow.finished).select_from(StudyRow), key, points)
        .where(StudyRow.finished.is_not(None))
        .where(StudyRow.timeout_s >= timeouts.run, StudyRow.build_timeout_s >= timeouts.build)
    )
    found = defaultdict(list)
    with store.reading() as transaction:
        for problem, spent in transaction.execute(query):
            if spent:
                found[problem].append(Budget(**spent))
    return dict(found)


def races_at(store: Store, key: TrialKey, points: Sequence[Point]) -> dict[str, list[Race]]:
    """By a problem's spelling, the finals that were held under this key, the oldest first."""
    query = select(TrialRow, spelling(StudyRow)).join(StudyRow).where(TrialRow.phase == "final")
    found: dict[str, dict[int, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    with store.reading() as transaction:
        for row, problem in transaction.execute(of_key(query, key, points).order_by(TrialRow.id)):
            trial, race = trial_of(row, key), found[problem][row.study_id]
            if any(other.config == trial.config for other in race):
                race.clear()  # the study was overtaken, and raced again
            race.append(trial)
    return {problem: [Race(*item) for item in held.items()] for problem, held in found.items()}


def races(store: Store, key: TrialKey) -> list[Race]:
    """Those of the key's own problem."""
    return races_at(store, key, [key.point]).get(canonical(key.point), [])
