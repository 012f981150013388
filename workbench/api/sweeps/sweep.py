"""Many problems of one template, tuned one after another on each device."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Generic

from typing_extensions import TypeVar

from ...runtime.devices import Device
from ...runtime.errors import DatabaseError, InputError, WorkbenchError
from ...runtime.plan import Point
from ...runtime.values import counted
from ...store.finished import finished_budgets
from ...store.names import check_name
from ...store.store import Store
from ...store.trials import TrialKey
from ...tuning.cluster.link import ClusterError
from ...tuning.runner import Runner
from ...tuning.threads import Cancelled
from ..background import Background
from ..carrying import follow_up
from ..promotion import Outcome
from ..replacing import Replaced, over_all
from ..run import StudyRun, trial_key
from ..tables import data_frame, row_of
from .cover import Cover
from .dispatch import Dispatcher, Visit, sibling
from .results import Result, Tally, result_of, stored_results
from .schedule import Schedule, Task

#: The `Template`, which makes its sweeps and so can't be imported here.
Origin = TypeVar("Origin", default=Any)
#: Finished problems are read this many at a time, so that Stop and other writers get their turn.
_BATCH = 500


class Sweep(Background[Result], Generic[Origin]):
    """The tuning of many problems, as `Template.sweep` returns it.

    It runs on threads of its own, and its attributes may be read at any time.

    Attributes:
        template: The `Template` that it tunes.
        devices: The kinds of device. Each gets every problem, and winners of its own.

    Example:
        >>> sweep.state, sweep.total
        ('done', 2)
        >>> [result.best.ok for result in sweep.results]
        [True, True]
    """

    _VIEW = "sweep_view"

    def __init__(
        self, template: Origin, model: Runner, devices: Sequence[Device], tasks: Schedule
    ) -> None:
        self._definition = model.spec.definition
        super().__init__(self._definition.name)
        self.template = template
        self.devices = list(devices)
        self._model = model.until(self._stop.is_asked)
        self._store = Store(tasks.usual.db)
        check_name(self._store, self._definition)
        self._tasks = tasks
        #: Those that bear on the name's other problems.
        self._outcomes: list[Outcome] = []
        self._replaced: list[Replaced] = []
        self._tally = Tally(self.devices, len(tasks.points))
        self._runs: set[StudyRun] = set()
        self._remarks: list[str] = []
        self._start(self._main, "sweep")

    @property
    def state(self) -> str:
        """First "running", then "done", "stopped" or "failed". No single problem fails a sweep."""
        return self._end or "running"

    @property
    def results(self) -> list[Result]:
        """The problems that have ended so far, by device and in the order given.

        Each has its `sizes`, `options`, `device`, `state`, `best` trial and `speedup`.
        """
        return list(filter(None, self._tally.places))

    @property
    def total(self) -> int:
        """How many results there will be."""
        return len(self._tally.places)

    def progress(self) -> tuple[float, float | None]:
        """Return the share of the problems that is done, and the seconds that the rest may take.

        The seconds are None while they can't be estimated.

        Example:
            >>> sweep.progress()
            (1.0, 0.0)
        """
        tally = self._tally
        if not self.running:
            return len(tally.arrived) / self.total, 0.0
        runs = self._runs.copy()
        done = len(tally.arrived) + sum(run.progress()[0] for run in runs)
        # The first problems scout and build, so the latest say more about the rest.
        if not (latest := tally.new[-20:]):
            return done / self.total, None
        each = sum(result.seconds for result in latest) / len(latest)
        at_once = max(tally.seconds / self.seconds, len(runs), 1)
        return done / self.total, (self.total - done) * each / at_once

    def resume(self, *, wait: bool = True, progress: bool = True) -> "Sweep[Origin]":
        """Wait for this sweep's end, and return a new one that does what it left undone.

        Args:
            wait, progress: As in `Problem.tune`.

        Example:
            >>> [result.state for result in sweep.resume().results]
            ['reused', 'reused']
        """
        self._finished.wait()
        tasks = self._tasks.changed(db=self._store.path, fresh=False)
        return Sweep(self.template, self._model, self.devices, tasks)._followed(wait, progress)

    def cover(self, within: float = 5, *, progress: bool = True) -> Cover:
        """Find the fewest configurations that keep every problem close to its best time.

        Fewer configurations mean fewer builds in production. Times that are not known yet are
        measured and stored.

        Args:
            within: How much slower than its best a problem may become, in percent.
            progress: Whether to show the progress.

        Returns:
            A cover, whose `members` are the configurations. No winner changes until you call its
            `adopt()`.

        Example:
            >>> cover = sweep.cover(within=10)
            >>> len(cover.members) <= 2
            True
        """
        check_percentage(within)
        if not (solved := [result for result in self.wait().results if result.best]):
            raise InputError("No problem of this sweep has a winner, so there is nothing to cover.")
        return Cover(self._model, self._store, solved, within)._find(progress)

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each result, and its sizes, options and knobs.

        Example:
            >>> sweep.to_pandas().n.tolist()
            [1024, 4096]
        """
        rates = ("time_ms", "spread_ms", "gb_per_s", "gflop_per_s")
        knobs = self._definition.plan.names("tune")
        rest = ("speedup", "state", "trials", "seconds", "message")
        traced = ("calls", "share") if self._tasks.workload else ()
        return data_frame(
            row_of(
                r.options | r.sizes | {name: r.best and r.best.config[name] for name in knobs},
                {"device": r.device.name}
                | {name: r.best and getattr(r.best, name) for name in rates}
                | {name: getattr(r, name) for name in (*traced, *rest)}
                | {f"speedup over {b.name}": b.speedup(r.best) for b in r.baselines},
            )
            for r in self.results
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the sweep as plain data, as `workbench sweep --json` prints it.

        Example:
            >>> sweep.to_dict()["results"][1]["sizes"]
            {'n': 4096}
        """
        workload = self._tasks.workload
        return {
            "name": self._definition.name,
            "source_hash": self._definition.hash,
            "devices": [device.name for device in self.devices],
            "state": self.state,
            "seconds": self.seconds,
            "total": self.total,
            "summary": self.summary(),
            "database": str(self._store.path),
            "results": [result.to_dict() for result in self.results],
        } | ({"trace": workload.to_dict()} if workload else {})

    def summary(self) -> list[str]:
        """Return the result as a few lines of text.

        Example:
            >>> print(sweep.summary()[0])
            2 problems in ... s: 1 from the database, 1 tuned; 2 new trials.
        """
        ended, states = len(self._tally.arrived), self._tally.states.copy()
        firsts = self._tally.firsts
        common = sorted(states, key=lambda state: (-states[state], firsts[state]))
        words = {"done": "tuned", "reused": "from the database"}
        tally = ", ".join(f"{states[state]} {words.get(state, state)}" for state in common)
        count = counted(self.total, "problem")
        count = count if ended == self.total else f"{ended} of {count}"
        state = "" if self.state == "done" else f" ({self.state})"
        trials = counted(self._tally.trials, "new trial")
        lines = [f"{count} in {self.seconds:.1f} s{state}: {tally or 'none ended'}; {trials}."]
        lines += self._tasks.workload.summary() if self._tasks.workload else ()
        if len(self.devices) > 1:
            lines.append(f"Each of the {len(self.devices)} kinds of device tunes every problem.")
        lines += (str(winners) for winners in self._tally.winners if winners.distinct)
        if replaced := self._replaced.copy():
            where = counted(len(replaced), "problem")
            lines.append(f"At {where} it replaced an earlier edit, and is {over_all(replaced)}.")
            if not all(each.in_turn for each in replaced):
                lines[-1] += " Some of these ratios are to its stored times."
        if "failed" in firsts and (failed := self._tally.places[firsts["failed"]]):
            lines.append(f"The first to fail was {failed.point}: {failed.message}")
        if self.state == "stopped":
            lines.append("All trials are stored. The same sweep goes on from here.")
        lines += self._remarks
        return [*lines, str(self.error)] if self.error else lines

    def __repr__(self) -> str:
        return "\n".join([f"Sweep of {self._definition.name}", *self.summary()])

    def _main(self) -> bool:
        cluster = self._model.cluster
        lost_before = len(cluster.lost) if cluster else 0
        try:
            Dispatcher(self._model, self._tune).run(*map(self._visits, self.devices))
            self._remarks += follow_up(self._store, self._model, self._outcomes)
            return len(self._tally.arrived) - self._tally.states["stopped"] == self.total
        finally:
            if cluster:
                absent = (line for device in self.devices for line in cluster.remarks(device))
                self._remarks += [*cluster.losses(lost_before), *dict.fromkeys(absent)]

    def _status(self) -> tuple[float, str]:
        share, left = self.progress()
        parts = [f"{len(self._tally.arrived)} of {counted(self.total, 'problem')}"]
        if failed := self._tally.states["failed"]:
            parts.append(f"{failed} failed")
        if self.running and self._stop.is_asked():
            parts.append("stopping")
        elif self.running and left is not None:
            parts.append(f"{left:.0f} s left" if left < 120 else f"{left / 60:.0f} min left")
        return share, " · ".join(parts)

    def _has_result(self) -> bool:
        is_any = any(winners.distinct for winners in self._tally.winners)
        return is_any or any(run.best for run in self._runs.copy())

    def _so_far(self) -> list[Result]:
        return self._tally.arrived.copy()

    def _visits(self, device: Device) -> Iterable[Visit[Task]]:
        """What is left to do on a kind of device. The finished problems are announced first."""
        tasks: Iterable[Task] = self._tasks
        if self._model.spec.checks.is_plain:  # else only its arrays identify a problem
            runner = sibling(self._model, self._model.spec.point, device)
            tasks = self._unfinished(runner, trial_key(runner), self._tasks.points, tasks)
        return (Visit(device, task.point, task) for task in tasks)

    def _unfinished(
        self, runner: Runner, key: TrialKey, points: Sequence[Point], tasks: Iterable[Task]
    ) -> Iterable[Task]:
        """Of the tasks for these points. The others' results come from the database."""
        settings = self._tasks.usual
        if settings.fresh or not (
            spent := finished_budgets(self._store, key, points, settings.timeouts)
        ):
            return tasks
        left, unread = [], iter(tasks)
        while not self._stop.is_asked() and (batch := list(islice(unread, _BATCH))):
            found = stored_results(self._store, runner.spec, key, batch, spent)
            for task in batch:
                if task.number in found:
                    self._emit(task, found[task.number])
                else:
                    left.append(task)
        return left

    def _tune(self, task: Task, runner: Runner) -> None:
        run = StudyRun(runner, self._store, task.settings.strategy.__name__, task.settings.seed)
        self._runs.add(run)
        state, error = "stopped", None
        try:
            if not self._unfinished(runner, run.key, [task.point], [task]) or self._stop.is_asked():
                return
            run.tune(task.settings, self._stop, run.add)
            state = "stopped" if self._stop.is_asked() else "done"
        except Cancelled:
            pass
        except (DatabaseError, ClusterError):  # these would fail every problem
            raise
        except WorkbenchError as failure:  # sizes that are too large or not allowed fail alone
            state, error = "failed", str(failure)
        finally:
            self._runs.remove(run)
        if (outcome := run.outcome) and (outcome.took_over or outcome.showed_wrong):
            self._outcomes.append(outcome)
        if outcome and outcome.replaced:
            self._replaced.append(outcome.replaced)
        if outcome and outcome.barred:
            self._remarks = [outcome.note]
        if run.trials or error:
            self._emit(task, result_of(run, state, error))

    def _emit(self, task: Task, result: Result) -> None:
        if workload := self._tasks.workload:
            result = replace(result, **workload.weights[task.number]._asdict())
        with self._announcing:
            self._tally.add(task.number, result)
            self._announce(result)


def check_percentage(within: object) -> None:
    if not isinstance(within, (int, float)) or not 0 <= within < math.inf:
        raise InputError(f"A cover needs a percentage from 0 up, such as 5; not {within!r}.")


def points_in(sweep: Sweep) -> Sequence[Point]:
    """For its view: all of its problems, begun or not."""
    return sweep._tasks.points
