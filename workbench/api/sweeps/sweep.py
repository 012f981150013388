"""Many problems of one template, tuned one after another on each device."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...runtime.devices import Device
from ...runtime.errors import DatabaseError, InputError, WorkbenchError
from ...runtime.values import canonical
from ...store.names import check_name
from ...store.store import Store
from ...store.trials import TrialKey
from ...tuning.cluster.link import ClusterError
from ...tuning.depths.cases import Checked
from ...tuning.station import Station
from ...tuning.workers.worker import Cancelled
from .. import views
from ..background import Background
from ..carrying import follow_up
from ..problem import Problem
from ..progress import wait_with_bar
from ..promotion import Outcome
from ..study import Study
from ..tables import counted, data_frame, row_of
from .cover import Cover
from .dispatch import Dispatcher, Visit, sibling
from .results import Result, result_of, stored_result
from .schedule import Task


class Sweep(Background[Result]):
    """Made by `Template.sweep`. It runs on threads of its own, and may be read at any time."""

    def __init__(self, model: Problem, devices: Sequence[Device], tasks: Sequence[Task]) -> None:
        super().__init__()
        self.template = model.template
        #: The kinds of device. Each gets every problem, and winners of its own.
        self.devices = list(devices)
        #: "running", then "done", "stopped" or "failed". One problem's failure fails no sweep.
        self.state = "running"
        self._model = model
        self._store = Store(tasks[0].settings.db)
        check_name(self._store, model.template._definition)
        own: dict[str, Any] = {"db": self._store.path, "follows_up": False}
        self._tasks = [task._replace(settings=replace(task.settings, **own)) for task in tasks]
        #: Those that bear on the name's other problems.
        self._outcomes: list[Outcome] = []
        self._timeouts = tasks[0].settings.timeouts
        self._checked = Checked()
        self._results: dict[tuple[int, int], Result] = {}
        self._studies: set[Study] = set()
        self._remarks: list[str] = []
        self._start(self._main, "workbench-sweep")

    @property
    def results(self) -> list[Result]:
        """The problems that have ended so far, by device and in the order given."""
        with self._lock:
            return [self._results[key] for key in sorted(self._results)]

    @property
    def total(self) -> int:
        """How many results there will be."""
        return len(self._tasks) * len(self.devices)

    def progress(self) -> tuple[float, float | None]:
        """The share of the problems that is done, and the seconds that the rest may take."""
        if not self.running:
            return len(self._results) / self.total, 0.0
        with self._lock:
            begun = sum(study.progress()[0] for study in self._studies)
            done = len(self._results) + begun
            new = [result for result in self._results.values() if result.state != "reused"]
        if not new:
            return done / self.total, None
        # The first problems scout and build, so the latest say more about the rest.
        each = sum(result.seconds for result in new[-20:]) / len(new[-20:])
        at_once = max(sum(result.seconds for result in new) / self.seconds, len(self._studies), 1)
        return done / self.total, (self.total - done) * each / at_once

    def stop(self, finals: bool = True) -> None:
        """Begin no more problems. Those in hand still hold their finals, unless told otherwise."""
        with self._lock:
            super().stop(finals)
            for study in self._studies:
                study.stop(finals)

    def resume(self, *, wait: bool = True, progress: bool = True) -> "Sweep":
        """A new sweep that does what this one left undone."""
        self._finished.wait()
        tasks = [t._replace(settings=replace(t.settings, fresh=False)) for t in self._tasks]
        sweep = Sweep(self._model, self.devices, tasks)
        if not wait:
            return sweep
        return wait_watching(sweep) if progress else sweep.wait()

    def cover(self, within: float = 5, *, progress: bool = True) -> Cover:
        """The fewest configurations that keep every problem within `within` percent of its best.

        What is not known yet is measured, and stored. No winner changes until `Cover.adopt`.
        """
        check_percentage(within)
        if not (solved := [result for result in self.wait().results if result.best]):
            raise InputError("No problem of this sweep has a winner, so there is nothing to cover.")
        cover = Cover(self._model, self._store, self._timeouts, self._checked, solved, within)
        return cover._find(progress)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each result, and a column for each size, option and knob."""
        rates = ("time_ms", "spread_ms", "gb_per_s", "gflop_per_s")
        rest = ("speedup", "state", "trials", "seconds", "message")
        return data_frame(
            row_of(
                r.options
                | r.sizes
                | {name: r.best and r.best.config[name] for name in self.template.knobs},
                {"device": r.device.name}
                | {name: r.best and getattr(r.best, name) for name in rates}
                | {name: getattr(r, name) for name in rest},
            )
            for r in self.results
        )

    def to_dict(self) -> dict[str, Any]:
        """The sweep as plain data for JSON."""
        return {
            "name": self.template.name,
            "source_hash": self.template.hash,
            "devices": [device.name for device in self.devices],
            "state": self.state,
            "seconds": self.seconds,
            "total": self.total,
            "summary": self.summary(),
            "database": str(self._store.path),
            "results": [result.to_dict() for result in self.results],
        }

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        results = self.results
        states = Counter(result.state for result in results)
        words = {"done": "tuned", "reused": "from the database"}
        tally = ", ".join(f"{n} {words.get(state, state)}" for state, n in states.most_common())
        count = counted(self.total, "problem")
        count = count if len(results) == self.total else f"{len(results)} of {count}"
        state = "" if self.state == "done" else f" ({self.state})"
        trials = counted(sum(result.trials for result in results), "new trial")
        lines = [f"{count} in {self.seconds:.1f} s{state}: {tally or 'none ended'}; {trials}."]
        if len(self.devices) > 1:
            lines.append(f"Each of the {len(self.devices)} kinds of device tunes every problem.")
        lines += filter(None, (self._verdict(device, results) for device in self.devices))
        if failed := next((result for result in results if result.state == "failed"), None):
            lines.append(f"The first to fail was {failed.point}: {failed.message}")
        if self.state == "stopped":
            lines.append("All trials are stored. The same sweep goes on from here.")
        lines += self._remarks
        return [*lines, str(self.error)] if self.error else lines

    def _verdict(self, device: Device, results: list[Result]) -> str:
        bests = [(r, r.best) for r in results if r.device == device and r.best]
        if not bests:
            return ""
        distinct = {canonical([result.options, best.config]) for result, best in bests}
        line = f"{device}: {counted(len(distinct), 'distinct winner')}"
        if gains := [result.speedup for result, _ in bests if result.speedup]:
            mean = math.exp(sum(map(math.log, gains)) / len(gains))
            line += f", {mean:.2f}× the default (geometric mean; at most {max(gains):.2f}×)"
        if any(best.checked_against == "default" for _, best in bests):
            line += "; no expect: compared with the default configuration only"
        return f"{line}."

    def _ipython_display_(self) -> None:
        if view := views.live("sweep_view"):
            view.show(self)
        else:
            print(repr(self))

    def __repr__(self) -> str:
        return "\n".join([f"Sweep of {self.template.name}", *self.summary()])

    def _main(self) -> None:
        cluster = self._model._cluster
        lost_before = len(cluster.lost) if cluster else 0
        try:
            visits = [Visit(d, task.point, task) for task in self._tasks for d in self.devices]
            data = self._model._evaluator.data
            if data.inputs is None and data.expect is None:  # else only its arrays identify one
                visits = [visit for visit in visits if not self._skip(visit)]
            Dispatcher(
                self._model, self._tune, self._timeouts, lambda: self._stopping, self._checked
            ).run(visits)
            self._remarks += follow_up(
                self._store, self._model, self._outcomes, self._timeouts, lambda: self._stopping
            )
            whole = sum(result.state != "stopped" for result in self.results) == self.total
            self.state = "done" if whole else "stopped"
        except Exception as error:
            self.error, self.state = error, "failed"
        finally:
            if cluster:
                absent = (line for device in self.devices for line in cluster.remarks(device))
                self._remarks += [*cluster.losses(lost_before), *dict.fromkeys(absent)]

    @property
    def _stopping(self) -> bool:
        return self._stopped_at is not None

    def _has_result(self) -> bool:
        with self._lock:
            return any(r.best for r in self._results.values()) or any(s.best for s in self._studies)

    def _so_far(self) -> list[Result]:
        return list(self._results.values())

    def _skip(self, visit: Visit[Task]) -> bool:
        if self._stopping:
            return True
        problem = sibling(self._model, visit.point, visit.device)
        return self._reuse(visit.job, problem, problem._key(self._timeouts, lambda: False))

    def _reuse(self, task: Task, problem: Problem, key: TrialKey) -> bool:
        if result := stored_result(self._store, key, task.settings, problem):
            self._emit(task, result)
        return result is not None

    def _tune(self, task: Task, problem: Problem, station: Station) -> None:
        try:
            key = problem._key(self._timeouts, lambda: self._stopping, station)
        except WorkbenchError as error:
            _raise_if_fatal(error)
            self._emit(task, Result(*task.point, problem.device, "failed", message=str(error)))
            return
        if self._reuse(task, problem, key):
            return
        with self._lock:
            if self._stopping:
                raise Cancelled
            self._studies.add(study := Study(problem, task.settings, station))
        study._finished.wait()
        with self._lock:
            self._studies.remove(study)
            _raise_if_fatal(study.error)
            if (outcome := study._outcome) and (outcome.took_over or outcome.showed_wrong):
                self._outcomes.append(outcome)
            if outcome and outcome.barred:
                self._remarks = [outcome.note]
            if study.trials or study.error:
                self._emit(task, result_of(study, key))
        study.error = None  # its traceback would keep the problem's arrays alive

    def _emit(self, task: Task, result: Result) -> None:
        with self._lock:
            self._results[self.devices.index(result.device), task.number] = result
            self._announce(result)


def _raise_if_fatal(error: Exception | None) -> None:
    """Sizes that are too large or not allowed fail alone. These would fail every problem."""
    if error and (
        isinstance(error, (DatabaseError, ClusterError)) or not isinstance(error, WorkbenchError)
    ):
        raise error


def check_percentage(within: object) -> None:
    if not isinstance(within, (int, float)) or not 0 <= within < math.inf:
        raise InputError(f"A cover needs a percentage from 0 up, such as 5; not {within!r}.")


def status_line(sweep: Sweep) -> str:
    results, (_, left) = sweep.results, sweep.progress()
    parts = [f"{len(results)} of {counted(sweep.total, 'problem')}"]
    if failed := sum(result.state == "failed" for result in results):
        parts.append(f"{failed} failed")
    if sweep.running and sweep._stopping:
        parts.append("stopping")
    elif sweep.running and left is not None:
        parts.append(f"{left:.0f} s left" if left < 120 else f"{left / 60:.0f} min left")
    return " · ".join(parts)


def wait_watching(sweep: Sweep) -> Sweep:
    """Wait for a sweep while showing its progress."""
    if view := views.live("sweep_view"):
        view.watch(sweep)
        return sweep
    return wait_with_bar(
        sweep.template.name,
        lambda tick: sweep.wait(tick=tick),
        lambda: (sweep.progress()[0], status_line(sweep)),
    )
