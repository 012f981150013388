"""A search over one problem on one device."""

import math
import os
import random
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..runtime.binding import obstacle
from ..runtime.errors import InputError
from ..runtime.values import canonical, describe
from ..store.finished import Budget, mark_finished
from ..store.names import check_name
from ..store.related import related_results
from ..store.store import Store
from ..store.trials import add_trials, begin_study, known_trials
from ..template.space import Space
from ..tuning.search import Strategy
from ..tuning.search.crash_notes import STRIKES, CrashNotes
from ..tuning.station import Station
from ..tuning.trial import Trial, why_no_winner
from ..tuning.workers.worker import Cancelled, Timeouts
from . import views
from .background import Background
from .carrying import follow_up
from .problem import Problem, plain
from .promotion import Outcome, Promotion
from .tables import data_frame, row_of

#: The budget of a study that was given none.
DEFAULT_EVALS = 200
#: After Stop or the end of the time, the trial in hand gets this long to finish.
_GRACE_S = 1.0
#: To find one allowed configuration, a space up to this size is walked, and a larger one sampled.
_WALKED, _SAMPLED = 1_000_000, 200
_FATAL = (
    f"The workbench itself died {STRIKES} times while this configuration was running, so it is "
    "taken for the cause. Try it again with --fresh or fresh=True."
)


@dataclass(frozen=True)
class Settings:
    evals: int | None
    seconds: float | None
    strategy: type[Strategy]
    seed: int
    timeouts: Timeouts
    db: str | os.PathLike[str] | None
    fresh: bool = False
    promote: bool = True
    #: Whether the study itself sees to the name's other problems. A sweep does that at its end.
    follows_up: bool = True

    def checked(self) -> "Settings":
        evals, seconds = plain(self.evals), plain(self.seconds)
        if evals is not None and not (isinstance(evals, int) and evals > 0):
            raise InputError(f"evals must be a whole number from 1 up, not {evals!r}.")
        if seconds is not None and not (isinstance(seconds, (int, float)) and seconds > 0):
            raise InputError(f"seconds must be a positive number, not {seconds!r}.")
        self.timeouts.checked()
        return replace(
            self, evals=DEFAULT_EVALS if evals is seconds is None else evals, seconds=seconds
        )


def _emptiness(space: Space) -> str | None:
    """Why there is nothing to search. A strategy would walk all of a large space to find out."""
    if space.combinations <= _WALKED or space.listing(20_000) is not None:
        return "No configuration is allowed" if next(iter(space), None) is None else None
    rng = random.Random(0)
    if all(space.sample(rng) is None for _ in range(_SAMPLED)):
        return f"No allowed configuration was found in a sample of all {space.combinations:,}"
    return None


class Study(Background[Trial]):
    """Runs on a thread of its own. Its attributes may be read at any time."""

    def __init__(
        self, problem: Problem, settings: Settings, station: Station | None = None
    ) -> None:
        super().__init__()
        self.problem = problem
        #: "searching", "finals", then "done", "stopped" or "failed".
        self.state = "searching"
        self._settings = settings.checked()
        self._store = Store(settings.db)
        if settings.promote:
            check_name(self._store, problem.template._definition)
        self._station = station
        self._remarks: list[str] = []
        self._trials: list[Trial] = []
        self._leader: Trial | None = None
        self._outcome: Outcome | None = None
        self._total: int | None = self._settings.evals
        self._reused = 0
        self._start(self._main, "workbench-study")

    @property
    def trials(self) -> list[Trial]:
        """The search's trials in order, those reused from the database first."""
        return self._trials.copy()

    @property
    def best(self) -> Trial | None:
        """The winner as timed in the finals; until then, the fastest trial so far."""
        return self._outcome.best if self._outcome else self._leader

    @property
    def finals(self) -> list[Trial]:
        """The leaders, the default and the stored winner, as timed again in turn."""
        return self._outcome.verdict.trials.copy() if self._outcome else []

    @property
    def ties(self) -> list[Trial]:
        """The finalists that can't be told from `best` within the noise."""
        tied = self._outcome.verdict.tied if self._outcome else []
        return [trial for trial in tied if trial is not self.best]

    @property
    def promoted(self) -> bool:
        """Whether this study stored a new winner."""
        return self._outcome is not None and self._outcome.promoted

    @property
    def speedup(self) -> float | None:
        """The default's time over the best time."""
        default = self.problem.default
        times = (t.time_ms for t in self.finals or self.trials if t.config == default)
        baseline, best = next(times, None), self.best
        return baseline / best.time_ms if baseline and best and best.time_ms else None

    def progress(self) -> tuple[float, float | None]:
        """The share of the search that is done, and the seconds that it may still take."""
        if self.state != "searching":
            return 1.0, 0.0
        done, new = len(self._trials), len(self._trials) - self._reused
        shares, left = [0.0], []
        if self._total:
            shares.append(done / self._total)
            left += [self.seconds / new * (self._total - done)] if new else []
        if self._settings.seconds:
            shares.append(self.seconds / self._settings.seconds)
            left.append(self._settings.seconds - self.seconds)
        return min(max(shares), 1.0), max(min(left), 0.0) if left else None

    def resume(
        self,
        *,
        evals: int | None = None,
        seconds: float | None = None,
        wait: bool = True,
        progress: bool = True,
    ) -> "Study":
        """A new study that goes on from this one: `evals` more trials, or its budget once again."""
        self._join()  # one that failed, say on a full disk, can go on too
        settings = replace(self._settings, db=self._store.path, fresh=False)
        if evals is not None or seconds is not None:
            more = replace(settings, evals=evals, seconds=seconds).checked().evals
            settings = replace(settings, evals=more and more + len(self._trials), seconds=seconds)
        return Study(self.problem, settings)._followed(wait, progress)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each trial and a column for each knob."""
        names = ("status", "time_ms", "spread_ms", "gb_per_s", "gflop_per_s", "message")
        return data_frame(
            row_of(t.config, {name: getattr(t, name) for name in names} | t.resources)
            for t in self.trials
        )

    def to_dict(self) -> dict[str, Any]:
        """The study as plain data for JSON."""
        return {
            **self.problem.to_dict(),
            "state": self.state,
            "seconds": self.seconds,
            "best": self.best and self.best.to_dict(),
            "speedup": self.speedup,
            "ties": [trial.config for trial in self.ties],
            "promoted": self.promoted,
            "summary": self.summary(),
            "database": str(self._store.path),
            "finals": [trial.to_dict() for trial in self.finals],
            "trials": [trial.to_dict() for trial in self.trials],
        }

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        counts = Counter(trial.status for trial in self.trials)
        tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        reused = f", {self._reused} from the database" if self._reused else ""
        state = "" if self.state == "done" else f" ({self.state})"
        total = f"{counts.total()} trial{'s' * (counts.total() != 1)}"
        lines = [f"{total} in {self.seconds:.1f} s{state}{': ' if tally else ''}{tally}{reused}."]
        if best := self.best:
            gain = f", {self.speedup:.2f}× the default" if self.speedup else ""
            result = best.outcome().removeprefix("ok: ")
            lines.append(f"Best: {describe(best.config) or 'no knobs'}: {result}{gain}.")
        elif not self.running and (failed := self.finals or self.trials):
            lines.append(why_no_winner(failed))
        if best and (late := [t for t in self.finals if not t.ok and t.depth != "quick"]):
            more = f" It rejected {len(late) - 1} more too." * (len(late) > 1)
            lines.append(
                f"A deeper check found {describe(late[0].config)} wrong.{more} {late[0].message}"
            )
        if self.ties:
            lines.append(
                f"Tied within the noise: {'; '.join(describe(t.config) for t in self.ties)}."
            )
        if self._outcome:
            lines.append(self._outcome.note)
        elif self.state == "stopped":
            lines.append("The finals were skipped, so nothing was promoted. All trials are stored.")
        lines += self._remarks
        return [*lines, str(self.error)] if self.error else lines

    def report(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write one self-contained HTML page. Only a report is replaced, unless `force`."""
        return views.report(self, Path(path), force)

    def _ipython_display_(self) -> None:
        views.show(self)

    def __repr__(self) -> str:
        return "\n".join([f"Study of {self.problem}", *self.summary()])

    def _followed(self, wait: bool, progress: bool) -> "Study":
        if not wait:
            return self
        return views.watch(self) if progress else self.wait()

    def _main(self) -> None:
        station, self._station = self._station, None  # or it would keep its arrays alive
        try:
            with closing(station or self.problem._station()) as station:
                self._conduct(station)
                self._remarks = station.remarks()
            if self._outcome and self._settings.follows_up:
                self._remarks += follow_up(
                    self._store,
                    self.problem,
                    [self._outcome],
                    self._settings.timeouts,
                    lambda: self._stopped_at is not None,
                )
            self.state = "done" if self._stopped_at is None else "stopped"
        except Cancelled:
            self.state = "stopped"
        except Exception as error:
            self.error, self.state = error, "failed"
        except SystemExit as error:  # from a user's strategy; a thread would drop it in silence
            self.error, self.state = InputError(f"The study was ended by {error!r}."), "failed"

    def _has_result(self) -> bool:
        return self.best is not None

    def _so_far(self) -> list[Trial]:
        return self._trials

    def _stopping(self, grace: float = 0.0) -> bool:
        deadline = self._stopped_at or math.inf
        if self._leader or (self._trials and not grace):  # however short the time, try one
            deadline = min(deadline, self._started + (self._settings.seconds or math.inf))
        return self._abandoned or time.monotonic() >= deadline + grace

    def _emit(self, trial: Trial) -> None:
        with self._lock:
            self._trials.append(trial)
            if trial.time_ms and (
                self._leader is None or trial.time_ms < (self._leader.time_ms or 0)
            ):
                self._leader = trial
            self._announce(trial)

    def _conduct(self, station: Station) -> None:
        settings, evaluator = self._settings, self.problem._evaluator
        space, timeouts = evaluator.space, settings.timeouts
        if (default := space.nearest_to_default()) is None and (verdict := _emptiness(space)):
            reason = obstacle(evaluator.scope(space.default))
            raise InputError(f"{verdict} at {evaluator.point}. For the default, {reason}")

        key = self.problem._key(timeouts, lambda: self._stopping(_GRACE_S), station)
        known = [] if settings.fresh else known_trials(self._store, key, timeouts)
        self._reused = len(known)
        for trial in known:
            self._emit(trial)
        if (listing := space.listing(min(settings.evals or 2000, 2000))) is not None:
            self._total = len(listing)
        study_id = begin_study(
            self._store, key, settings.strategy.__name__, settings.seed, timeouts
        )
        priors = related_results(self._store, key)
        strategy = settings.strategy(space, seed=settings.seed, evals=settings.evals, priors=priors)
        # A flush for each trial is worth its time only in a search that is being resumed.
        with closing(CrashNotes(f"{self._store.path} {key.identity()}", bool(known))) as notes:

            def record(trial: Trial) -> None:
                add_trials(self._store, study_id, [trial])
                notes.settle(trial.config)
                self._emit(trial)

            for config in [] if settings.fresh else notes.culprits():
                if all(trial.config != config for trial in known):
                    config = {name: config[name] for name in space.knobs}
                    checks = evaluator.checked_against
                    record(Trial(config, "crashed", _FATAL, (), checks, evaluator.cache))
            grace = partial(self._stopping, _GRACE_S)
            # Named, the search and its builds would live on in the traceback of a failure to store.
            for new in station.search(
                strategy, self.trials, timeouts, self._stopping, grace, notes
            ):
                record(new)

        if self._abandoned or not self._trials:
            raise Cancelled
        self.state = "finals"
        works = any(trial.time_ms and trial.config == default for trial in self._trials)
        promotion = Promotion(self._store, study_id, station, timeouts, lambda: self._abandoned)
        outcome = promotion.decide(self.trials, default if works else None, settings.promote)
        # What a deeper check has shown wrong loses the time that the search gave it.
        failed = {canonical(t.config): t for t in outcome.verdict.trials if t.status == "wrong"}
        self._trials = [failed.get(canonical(t.config), t) for t in self._trials]
        self._outcome = outcome
        if settings.promote and self._stopped_at is None:
            exhausted = listing is not None and len(self._trials) >= len(listing)
            budget = Budget(None, None) if exhausted else Budget(settings.evals, settings.seconds)
            mark_finished(self._store, study_id, budget)
