"""What a sweep keeps of each problem, once its study and its arrays are gone."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean
from typing import Any

from ...runtime.devices import Device
from ...runtime.plan import Point
from ...runtime.values import Values, canonical, counted, describe
from ...store.finished import Budget, Race, races_at
from ...store.store import Store
from ...store.trials import TrialKey
from ...store.winners import Winner, current_winners
from ...tuning.baselines.outcome import Baseline
from ...tuning.edits import ratio_in_words
from ...tuning.spec import ProblemSpec
from ...tuning.trial import Trial, why_no_winner
from ..run import StudyRun
from .schedule import Task

#: What `finished_budgets` gives.
Spent = Mapping[str, Sequence[Budget]]


@dataclass(frozen=True, repr=False)
class Result:
    """How one problem ended on one kind of device."""

    options: Values
    sizes: Values
    device: Device
    #: "done"; "reused" if the database had it finished; "stopped"; or "failed", without a winner.
    #: On a device that gives no time, one that was right is "checked".
    state: str
    #: The winner, as timed in the finals.
    best: Trial | None = None
    #: The default's time over the best time.
    speedup: float | None = None
    #: Configurations that this sweep tried for it.
    trials: int = 0
    seconds: float = 0.0
    #: What became of the stored winner, or why there is none.
    message: str = ""
    #: The stored winner afterwards. If it is pinned, it may differ from `best`.
    winner: Winner | None = None
    _key: TrialKey | None = field(default=None, compare=False)
    #: With a trace: its calls there, and its share of the time of all the sweep's problems.
    calls: int | None = None
    share: float | None = None
    #: Empty for a problem that the database had finished.
    baselines: Sequence[Baseline] = ()

    @property
    def point(self) -> Point:
        return Point(self.options, self.sizes)

    def to_dict(self) -> dict[str, Any]:
        plain = ("options", "sizes", "state", "speedup", "trials", "seconds", "message")
        traced = ("calls", "share") if self.calls else ()
        return {name: getattr(self, name) for name in (*plain, *traced)} | {
            "device": self.device.name,
            "backend": self.device.backend,
            "best": self.best and self.best.to_dict(),
            "baselines": [baseline.to_dict(self.best) for baseline in self.baselines],
            "winner": self.winner and self.winner.id,
        }

    def __repr__(self) -> str:
        best = self.best
        outcome = f"{describe(best.config)} | {best.outcome()}" if best else self.message
        return f"<Result {self.point} | {self.state} | {outcome}>"


class Winners:
    """What a sweep's summary says of one device's results, kept as they come."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.distinct: set[str] = set()
        self._gains, self._log_gains, self._most_gain = 0, 0.0, 0.0
        self._lacks_expect = False
        #: By baseline: each problem's speed-up over it, and those at which it has no time.
        self._speedups: dict[str, list[float]] = {}
        self._untimed: dict[str, list[Baseline]] = {}

    def add(self, result: Result) -> None:
        for baseline in result.baselines:
            if speedup := baseline.speedup(result.best):
                self._speedups.setdefault(baseline.name, []).append(speedup)
            else:
                self._untimed.setdefault(baseline.name, []).append(baseline)
        if result.best:
            self.distinct.add(canonical([result.options, result.best.config]))
            self._lacks_expect |= result.best.checked_against == "default"
            if gain := result.speedup:
                self._log_gains += math.log(gain)
                self._gains, self._most_gain = self._gains + 1, max(self._most_gain, gain)

    def __str__(self) -> str:
        line = f"{self._device}: {counted(len(self.distinct), 'distinct winner')}"
        if self._gains:
            mean = math.exp(self._log_gains / self._gains)
            line += f", {mean:.2f}× the default (geometric mean; at most {self._most_gain:.2f}×)"
        if self._lacks_expect:
            line += "; no expect: compared with the default configuration only"
        line += "."
        for name, gains in self._speedups.copy().items():
            worst = f" (geometric mean; at worst {ratio_in_words(min(gains))})" * (len(gains) > 1)
            line += f" The kernel is {ratio_in_words(geometric_mean(gains))} than {name}{worst}."
        for name, (first, *others) in self._untimed.copy().items():
            count = counted(1 + len(others), "problem")
            line += f" {name} has no time at {count}. At the first: {first.trial.outcome()}"
        return line


class Tally:
    """A sweep's results, with running totals: progress is asked for ten times a second.

    One thread at a time adds to it, and any may read.
    """

    def __init__(self, devices: Sequence[Device], count: int) -> None:
        self._devices, self._count = devices, count
        #: By device and in the order given, with None for those that have not ended.
        self.places: list[Result | None] = [None] * (len(devices) * count)
        self.arrived: list[Result] = []
        #: Those that this sweep has worked on, and their time and trials in all.
        self.new: list[Result] = []
        self.seconds, self.trials = 0.0, 0
        self.states: Counter[str] = Counter()
        #: The first place that has each state.
        self.firsts: dict[str, int] = {}
        self.winners = [Winners(device) for device in devices]

    def add(self, number: int, result: Result) -> None:
        kind = self._devices.index(result.device)
        self.places[place := kind * self._count + number] = result
        self.firsts[result.state] = min(place, self.firsts.get(result.state, place))
        self.winners[kind].add(result)
        if result.state != "reused":
            self.new.append(result)
        self.seconds += result.seconds
        self.trials += result.trials
        self.states[result.state] += 1
        self.arrived.append(result)


def result_of(run: StudyRun, state: str, error: str | None) -> Result:
    # A leader that never went through the finals is no winner.
    best = run.best if run.finals else None
    if best is None and state != "stopped":
        is_right = any(trial.ok and trial.time_ms is None for trial in run.trials)
        state = "checked" if is_right and error is None else "failed"
    if error is not None:
        message = error
    elif state in ("failed", "checked"):
        message = why_no_winner(run.finals or run.trials)
    else:
        message = run.outcome.note if run.outcome else "It was stopped before its finals."
    return Result(
        *run.runner.spec.point,
        run.runner.spec.device,
        state,
        best,
        run.speedup if best else None,
        sum(not trial.reused for trial in run.trials),
        time.monotonic() - run.started,
        message,
        run.outcome.winner if run.outcome else None,
        run.key if best else None,
        baselines=run.baselines,
    )


def stored_results(
    store: Store, spec: ProblemSpec, key: TrialKey, tasks: Sequence[Task], spent: Spent
) -> dict[int, Result]:
    """By their numbers, for those tasks that are finished and still have their winners.

    Their specs and keys are these, but for the point.
    """
    finished = {}
    for task in tasks:
        problem, asked = canonical(task.point), Budget(task.settings.evals, task.settings.seconds)
        if any(budget.covers(asked) for budget in spent.get(problem, ())):
            finished[problem] = task
    if not (points := [task.point for task in finished.values()]):
        return {}
    winners = current_winners(store, key.definition.name, points, key.device)
    by_problem = {canonical([winner.options, winner.sizes]): winner for winner in winners}
    held, found = races_at(store, key, points), {}
    for problem, (number, point, _) in finished.items():
        if problem in held and (winner := by_problem.get(problem)):
            default = replace(spec, point=point).complete({})
            if result := _reused(key._replace(point=point), winner, held[problem], default):
                found[number] = result
    return found


def _reused(key: TrialKey, winner: Winner, held: list[Race], default: Values) -> Result | None:
    if winner.waiting or not (winner.is_of(key.definition) or winner.pinned):
        return None
    # A winner that is pinned to another edit has not raced here, so the leader stands for it.
    config = winner.config if winner.is_of(key.definition) else held[-1].trials[0].config
    pairs = [
        (trial, next((other.time_ms for other in race.trials if other.config == default), None))
        for race in reversed(held)
        for trial in race.trials
        if trial.config == config
    ]
    if not pairs or not pairs[0][0].time_ms:
        return None
    best, baseline = next((pair for pair in pairs if pair[0].time_ms and pair[1]), pairs[0])
    speedup = baseline / best.time_ms if baseline and best.time_ms else None
    message = "The database has it finished."
    return Result(*key.point, key.device, "reused", best, speedup, 0, 0.0, message, winner, key)
