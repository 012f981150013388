"""A search over one problem on one device."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, Protocol

from typing_extensions import TypeVar

from ..runtime.values import counted, describe
from ..store.names import check_name
from ..store.store import Store
from ..tuning.baselines.outcome import Baseline
from ..tuning.edits import ratio_in_words
from ..tuning.runner import Runner
from ..tuning.trial import Trial, duration, why_no_winner
from . import views
from .background import Background
from .carrying import follow_up
from .replacing import Replaced
from .run import StudyRun
from .settings import Settings
from .tables import data_frame, row_of


class _Described(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


#: The `Problem`, which makes its studies and so can't be imported here.
Posed = TypeVar("Posed", bound=_Described, default=Any)


class Study(Background[Trial], Generic[Posed]):
    """One tuning run, as `Problem.tune` returns it.

    It first searches, and then holds the finals, in which the leading configurations are timed
    again. It runs on a thread of its own, and its attributes may be read at any time.

    Attributes:
        problem: The `Problem` that it tunes.

    Example:
        >>> study.state, len(study.trials)
        ('done', 2)
        >>> study.best.config["WG"] in (32, 64)
        True
    """

    _VIEW = "study_view"

    def __init__(self, problem: Posed, runner: Runner, settings: Settings) -> None:
        super().__init__(runner.spec.definition.name)
        self.problem = problem
        self._settings = settings
        self._store = Store(settings.db)
        if settings.promote:
            check_name(self._store, runner.spec.definition)
        own = runner.opened(settings.timeouts)
        self._run = StudyRun(own, self._store, settings.strategy.__name__, settings.seed)
        self._remarks: list[str] = []
        self._start(self._main, "study")

    @property
    def state(self) -> str:
        """First "searching" and "finals", then "done", "stopped" or "failed"."""
        return self._end or ("searching" if self._run.is_searching else "finals")

    @property
    def trials(self) -> list[Trial]:
        """The search's trials in order. Those that were reused from the database come first."""
        return self._run.trials.copy()

    @property
    def best(self) -> Trial | None:
        """The winner as timed in the finals, or until then the fastest trial. It may be None."""
        return self._run.best

    @property
    def finals(self) -> list[Trial]:
        """The leaders, the default and the stored winner, as timed again in turn."""
        return self._run.finals

    @property
    def ties(self) -> list[Trial]:
        """The finalists that can't be told from `best` within the noise."""
        tied = self._run.outcome.verdict.tied if self._run.outcome else []
        return [trial for trial in tied if trial is not self.best]

    @property
    def promoted(self) -> bool:
        """Whether this study stored a new winner."""
        return self._run.outcome is not None and self._run.outcome.promoted

    @property
    def speedup(self) -> float | None:
        """The default configuration's time divided by the best time, or None."""
        return self._run.speedup

    @property
    def baselines(self) -> list[Baseline]:
        """The results of `Problem.baselines`, which are measured once the winner is settled."""
        return self._run.baselines.copy()

    @property
    def _replaced(self) -> Replaced | None:
        return self._run.outcome.replaced if self._run.outcome else None

    def progress(self) -> tuple[float, float | None]:
        """Return the share of the search that is done, and the seconds that it may still take.

        The seconds are None while they can't be estimated.

        Example:
            >>> study.progress()
            (1.0, 0.0)
        """
        return (1.0, 0.0) if self._end else self._run.progress()

    def resume(
        self,
        *,
        evals: int | None = None,
        seconds: float | None = None,
        wait: bool = True,
        progress: bool = True,
    ) -> "Study[Posed]":
        """Wait for this study's end, and return a new one that goes on from it.

        Args:
            evals, seconds: How many more configurations to try, or for how long. With neither, the
                new study has this one's budget.
            wait, progress: As in `Problem.tune`.

        Example:
            >>> study.resume(evals=50).state
            'done'
        """
        self._join()  # one that failed, say on a full disk, can go on too
        settings = replace(self._settings, db=self._store.path, fresh=False)
        if evals is not None or seconds is not None:
            settings = replace(settings, evals=evals, seconds=seconds)
            settings.evals = settings.evals and settings.evals + len(self._run.trials)
        return Study(self.problem, self._run.runner, settings)._followed(wait, progress)

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each trial and a column for each knob.

        Example:
            >>> table = study.to_pandas()
            >>> sorted(table[table.status == "ok"].WG)
            [32, 64]
        """
        names = ("status", "time_ms", "spread_ms", "gb_per_s", "gflop_per_s", "message")
        return data_frame(
            row_of(t.config, {name: getattr(t, name) for name in names} | t.resources)
            for t in self.trials
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the study as plain data, as `workbench tune --json` prints it.

        Example:
            >>> study.to_dict()["best"]["status"]
            'ok'
        """
        return {
            **self.problem.to_dict(),
            "state": self.state,
            "seconds": self.seconds,
            "best": self.best and self.best.to_dict(),
            "speedup": self.speedup,
            "baselines": [baseline.to_dict(self.best) for baseline in self.baselines],
            "replaced": (old := self._replaced) and old._asdict(),
            "ties": [trial.config for trial in self.ties],
            "promoted": self.promoted,
            "summary": self.summary(),
            "database": str(self._store.path),
            "finals": [trial.to_dict() for trial in self.finals],
            "trials": [trial.to_dict() for trial in self.trials],
        }

    def summary(self) -> list[str]:
        """Return the result as a few lines of text.

        Example:
            >>> print(study.summary()[0])
            2 trials in ... s: 2 ok.
        """
        counts = Counter(trial.status for trial in self.trials)
        tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        reused = f", {self._run.reused} from the database" if self._run.reused else ""
        state = "" if self.state == "done" else f" ({self.state})"
        total = counted(counts.total(), "trial")
        lines = [f"{total} in {self.seconds:.1f} s{state}{': ' if tally else ''}{tally}{reused}."]
        if best := self.best:
            gain = f", {self.speedup:.2f}× the default" if self.speedup else ""
            if (old := self._replaced) and not old.tied:  # which matters more than the default
                gain += f"{', but' if gain and old.speedup < 1 else ','} "
                gain += f"{ratio_in_words(old.speedup)} than the earlier edit"
            result = best.outcome().removeprefix("ok: ")
            lines.append(f"Best: {describe(best.config) or 'no knobs'}: {result}{gain}.")
        elif not self.running and (failed := self.finals or self.trials):
            lines.append(why_no_winner(failed))
            if any(trial.ok for trial in failed):
                lines.append("Races and other sizes were not tried. `check` tries them.")
        lines += (baseline.beside(best) for baseline in self.baselines)
        if best and (late := [t for t in self.finals if not t.ok and t.depth != "quick"]):
            more = f" It rejected {len(late) - 1} more too." * (len(late) > 1)
            lines.append(
                f"A deeper check found {describe(late[0].config)} wrong.{more} {late[0].message}"
            )
        if self.ties:
            lines.append(
                f"Tied within the noise: {'; '.join(describe(t.config) for t in self.ties)}."
            )
        if self._run.outcome:
            lines.append(self._run.outcome.note)
        elif self.state == "stopped":
            lines.append("The finals were skipped, so nothing was promoted. All trials are stored.")
        lines += self._remarks
        return [*lines, str(self.error)] if self.error else lines

    def report(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write the study as one self-contained HTML page, and return its path.

        Args:
            path: The file to write.
            force: Whether to replace a file that is not an earlier report.

        Example:
            >>> study.report("twice.html").name
            'twice.html'
        """
        views.view("report", "A report").write_report(self, Path(path), force)
        return Path(path)

    def __repr__(self) -> str:
        return "\n".join([f"Study of {self.problem}", *self.summary()])

    def _main(self) -> bool:
        with self._run.runner as runner:
            self._run.tune(self._settings, self._stop, self._found)
            self._remarks = runner.remarks()
        if outcome := self._run.outcome:
            self._remarks += follow_up(self._store, runner.until(self._stop.is_asked), [outcome])
        return not self._stop.is_asked()

    def _found(self, trial: Trial) -> None:
        with self._announcing:
            self._run.add(trial)
            self._announce(trial)

    def _status(self) -> tuple[float, str]:
        (share, left), best = self.progress(), self.best
        parts = [f"{len(self._run.trials)} trials"]
        if best and best.time_ms:
            parts.append(f"best {duration(best.time_ms)}")
        if self.state == "finals" and self.finals:
            parts.append("checking the baselines and other stored configurations")
        elif self.state == "finals":
            parts.append("timing the finalists again")
        elif left is not None and self.running:
            parts.append(f"{left:.0f} s left")
        return share, " · ".join(parts)

    def _has_result(self) -> bool:
        return self.best is not None

    def _so_far(self) -> list[Trial]:
        return self.trials
