"""What a sweep keeps of each problem, once its study and its arrays are gone."""

import time
from dataclasses import dataclass, field
from typing import Any

from ...runtime.devices import Device
from ...runtime.plan import Point
from ...runtime.values import Values, describe
from ...store.finished import Budget, is_finished, races
from ...store.trials import TrialKey
from ...store.winners import Winner, current_winner
from ...tuning.trial import Trial, why_no_winner
from ..run import StudyRun
from ..settings import Settings


@dataclass(frozen=True, repr=False)
class Result:
    """How one problem ended on one kind of device."""

    options: Values
    sizes: Values
    device: Device
    #: "done"; "reused" if the database had it finished; "stopped"; or "failed", without a winner.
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

    @property
    def point(self) -> Point:
        return Point(self.options, self.sizes)

    def to_dict(self) -> dict[str, Any]:
        plain = ("options", "sizes", "state", "speedup", "trials", "seconds", "message")
        return {name: getattr(self, name) for name in plain} | {
            "device": self.device.name,
            "backend": self.device.backend,
            "best": self.best and self.best.to_dict(),
            "winner": self.winner and self.winner.id,
        }

    def __repr__(self) -> str:
        best = self.best
        outcome = f"{describe(best.config)} | {best.outcome()}" if best else self.message
        return f"<Result {self.point} | {self.state} | {outcome}>"


def result_of(run: StudyRun, state: str, error: str | None) -> Result:
    # A leader that never went through the finals is no winner.
    best = run.best if run.finals else None
    state = "failed" if best is None and state != "stopped" else state
    if error is not None:
        message = error
    elif state == "failed":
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
    )


def stored_result(run: StudyRun, settings: Settings) -> Result | None:
    """The result of a problem that is finished and still has its winner."""
    store, key = run.store, run.key
    budget = Budget(settings.evals, settings.seconds)
    if settings.fresh or not is_finished(store, key, budget, settings.timeouts):
        return None
    winner = current_winner(store, key.definition.name, key.point, key.device)
    if winner is None or winner.waiting or not (winner.is_of(key.definition) or winner.pinned):
        return None
    held = races(store, key)
    if not held:
        return None
    # A winner that is pinned to another edit has not raced here, so the leader stands for it.
    own = winner.is_of(key.definition)
    config, default = (
        winner.config if own else held[-1].trials[0].config,
        run.runner.spec.space.default,
    )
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
