"""The steps of a study. Studies, sweeps, crossovers and `verify` all take them from here."""

import math
import random
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial

from ..runtime.binding import obstacle
from ..runtime.errors import InputError
from ..runtime.values import Values, canonical
from ..store.finished import Budget, mark_finished
from ..store.related import related_results
from ..store.store import Store
from ..store.trials import TrialKey, add_trials, begin_study, known_trials
from ..template.space import Space
from ..tuning.baselines.outcome import Baseline
from ..tuning.baselines.requests import load_libraries, measure_baselines
from ..tuning.finals import hold_finals
from ..tuning.requests import begin_checks, data_key
from ..tuning.runner import Runner
from ..tuning.search.crash_notes import STRIKES, CrashNotes
from ..tuning.search.state import SearchState
from ..tuning.spec import ProblemSpec
from ..tuning.threads import Cancelled, Flag, never
from ..tuning.trial import Trial
from .background import Stop
from .promotion import Outcome, Promotion
from .settings import Settings

#: After Stop or the end of the time, the trial in hand gets this long to finish.
_GRACE_S = 1.0
#: The default's wide check slows the search, so it begins only this long before the end.
_CHECKS_S = 2.0
#: To find one allowed configuration, a space up to this size is walked, and a larger one sampled.
_WALKED, _SAMPLED = 1_000_000, 200
_FATAL = (
    f"The workbench itself died {STRIKES} times while this configuration was running, so it is "
    "taken for the cause. Try it again with --fresh or fresh=True."
)


def trial_key(runner: Runner) -> TrialKey:
    spec = runner.spec
    return TrialKey(spec.definition, spec.point, spec.device, spec.cache, data_key(runner))


def _emptiness(space: Space) -> str | None:
    """Why there is nothing to search. A strategy would walk all of a large space to find out."""
    if space.combinations <= _WALKED or space.listing(20_000) is not None:
        return "No configuration is allowed" if next(iter(space), None) is None else None
    rng = random.Random(0)
    if all(space.sample(rng) is None for _ in range(_SAMPLED)):
        return f"No allowed configuration was found in a sample of all {space.combinations:,}"
    return None


def _narrowed(spec: ProblemSpec, knobs: Values) -> Space:
    """Only the configurations that have these knobs."""
    whole = spec.space
    values = {
        name: [value for value in listed if knobs.get(name, value) == value]
        for name, listed in whole.knobs.items()
    }
    return Space(values, whole._constraints, spec.complete(knobs))


class StudyRun:
    """One study in the database. It has no thread, and its attributes may be read from any.

    `label` is stored as its strategy. Its row is written when it first has something to store.
    """

    def __init__(self, runner: Runner, store: Store, label: str, seed: int = 0) -> None:
        self.runner, self.store = runner, store
        self._label, self._seed = label, seed
        self.started = time.monotonic()
        #: The search's trials in order. The first `reused` are from the database.
        self.trials: list[Trial] = []
        self.reused = 0
        self.leader: Trial | None = None
        self.is_searching = True
        self.outcome: Outcome | None = None
        self.baselines: list[Baseline] = []
        self._key: TrialKey | None = None
        self._id = 0
        self._total: int | None = None
        self._seconds: float | None = None

    # Under Python 3.11 a `cached_property` has one lock for all instances, and these may take long.
    @property
    def key(self) -> TrialKey:
        self._key = self._key or trial_key(self.runner)
        return self._key

    @property
    def id(self) -> int:
        what = self.store, self.key, self._label, self._seed, self.runner.timeouts
        self._id = self._id or begin_study(*what)
        return self._id

    @property
    def best(self) -> Trial | None:
        return self.outcome.best if self.outcome else self.leader

    @property
    def finals(self) -> list[Trial]:
        return self.outcome.verdict.trials.copy() if self.outcome else []

    @property
    def speedup(self) -> float | None:
        default = self.runner.spec.space.default
        times = (t.time_ms for t in self.finals or self.trials if t.config == default)
        baseline, best = next(times, None), self.best
        return baseline / best.time_ms if baseline and best and best.time_ms else None

    def progress(self) -> tuple[float, float | None]:
        if not self.is_searching:
            return 1.0, 0.0
        done, new = len(self.trials), len(self.trials) - self.reused
        spent, shares, left = time.monotonic() - self.started, [0.0], []
        if self._total:
            shares.append(done / self._total)
            left += [spent / new * (self._total - done)] if new > 0 else []
        if self._seconds:
            shares.append(spent / self._seconds)
            left.append(self._seconds - spent)
        return min(max(shares), 1.0), max(min(left), 0.0) if left else None

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        if trial.time_ms and (self.leader is None or trial.time_ms < (self.leader.time_ms or 0)):
            self.leader = trial

    def record(self, trials: Sequence[Trial]) -> None:
        """Store trials that are no part of the search."""
        add_trials(self.store, self.id, trials, "final")

    def race(self, configs: Sequence[Values]) -> list[Trial]:
        """Check these fully, time them in turn, and store that."""
        self.record(trials := self.runner.call(hold_finals, configs).trials)
        return trials

    def promotion(self) -> Promotion:
        return Promotion(self.store, self.id, self.runner)

    def search(
        self,
        settings: Settings,
        knobs: Values,
        found: Callable[[Trial], object],
        stopping: Flag = never,
    ) -> None:
        """Among the configurations with these `knobs`. `found` gets the reused trials first."""
        spec, store, key = self.runner.spec, self.store, self.key
        space = _narrowed(spec, knobs) if knobs else spec.space
        if (default := space.nearest_to_default()) is None and knobs:
            return

        def is_open(config: Values) -> bool:
            return knobs.items() <= config.items()

        stored = [] if settings.fresh else known_trials(store, key, settings.timeouts)
        known = [trial for trial in stored if is_open(trial.config)]
        self.reused += len(known)
        for trial in known:
            found(trial)
        study_id = self.id
        # Results with other values of these knobs have no place in the space, but hint at the rest.
        priors = [
            [(c, t) for c, t in prior if is_open(c)] or [(c | knobs, t) for c, t in prior]
            for prior in related_results(store, key)
        ]
        strategy = settings.strategy(space, seed=settings.seed, evals=settings.evals, priors=priors)
        # A flush for each trial is worth its time only in a search that is being resumed.
        with closing(CrashNotes(f"{store.path} {key.identity()}", bool(known))) as notes:

            def record(trial: Trial) -> None:
                add_trials(store, study_id, [trial])
                notes.settle(trial.config)
                found(trial)

            for config in [] if settings.fresh else filter(is_open, notes.culprits()):
                if all(trial.config != config for trial in known):
                    config = {name: config[name] for name in space.knobs}
                    known.append(self.runner.blank(config, "crashed", _FATAL))
                    record(known[-1])
            first = [] if default is None else [default, *filter(is_open, spec.starts)]
            state = SearchState(strategy, known, first, notes.note)
            # Named, the search and its builds would live on in the traceback of a failure to store.
            unchecked: list[Values] = []
            for new in self.runner.search(state, stopping):
                record(new)
                unchecked += [new.config] * (new.ok and new.config == default)
                if unchecked and (self.progress()[1] or 0) < _CHECKS_S:
                    self.runner.hint(begin_checks, [unchecked.pop()])

    def tune(self, settings: Settings, stop: Stop, found: Callable[[Trial], object]) -> None:
        """The whole study: the search, the finals and the promotion. `found` must `add` a trial."""
        spec, runner = self.runner.spec, self.runner
        if (default := spec.space.nearest_to_default()) is None and (
            none := _emptiness(spec.space)
        ):
            reason = obstacle(spec.scope(spec.space.default))
            raise InputError(f"{none} at {spec.point}. For the default, {reason}")
        listing = spec.space.listing(min(settings.evals or 2000, 2000))
        self._total = settings.evals if listing is None else len(listing)
        self._seconds = settings.seconds
        runner.hint(load_libraries)
        try:
            self.runner = runner.until(partial(self._is_over, stop, _GRACE_S))
            self.search(settings, {}, found, partial(self._is_over, stop))
        except SystemExit as error:  # from a user's strategy; a thread would drop it in silence
            raise InputError(f"The study was ended by {error!r}.") from None
        finally:
            self.runner = runner.until(lambda: stop.skips_finals)
        if stop.skips_finals or not self.trials:
            raise Cancelled
        self.is_searching = False
        works = any(trial.time_ms and trial.config == default for trial in self.trials)
        outcome = self.promotion().decide(self.trials, default if works else None, settings.promote)
        # What a deeper check has shown wrong loses the time that the search gave it.
        failed = {canonical(t.config): t for t in outcome.verdict.trials if t.status == "wrong"}
        self.trials = [failed.get(canonical(t.config), t) for t in self.trials]
        self.outcome = outcome
        if settings.promote and not stop.is_asked():
            exhausted = listing is not None and len(self.trials) >= len(listing)
            budget = Budget(None, None) if exhausted else Budget(settings.evals, settings.seconds)
            mark_finished(self.store, self.id, budget)
        if outcome.best and not stop.is_asked():
            with suppress(Cancelled):
                self.baselines = measure_baselines(runner.until(stop.is_asked), outcome.best.config)

    def _is_over(self, stop: Stop, grace: float = 0.0) -> bool:
        deadline = stop.at or math.inf
        if self.leader or (self.trials and not grace):  # however short the time, try one
            deadline = min(deadline, self.started + (self._seconds or math.inf))
        return stop.skips_finals or time.monotonic() >= deadline + grace
