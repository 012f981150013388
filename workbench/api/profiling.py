"""A profile of a problem, with what the database knows of its knobs."""

import os
from collections.abc import Mapping

from ..inspection.profiling.gathering import Profiler
from ..inspection.profiling.profile import Profile
from ..runtime.layout import database_path
from ..tuning.runner import Runner
from ..tuning.trial import Trial
from .unfinished import refuse_unfinished


def _stored_trials(runner: Runner, db: str | os.PathLike[str] | None) -> list[Trial]:
    if not (path := database_path(db)).exists():
        return []
    from ..store.store import Store  # which takes a third of a second
    from ..store.trials import known_trials
    from .run import trial_key

    return known_trials(Store(path, create=False), trial_key(runner), runner.timeouts)


def profile_on(
    runner: Runner,
    knobs: Mapping[str, object],
    against: Mapping[str, object] | None,
    db: str | os.PathLike[str] | None,
) -> Profile:
    refuse_unfinished(runner)
    with runner:
        profiler = Profiler(
            runner.spec.definition, runner.spec.point, None, runner, runner.timeouts
        )
        return profiler.profile(knobs, against, _stored_trials(runner, db))
