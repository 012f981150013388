"""The search loop: builds run ahead in parallel while one worker measures."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass

from ...runtime.values import Values
from ..evaluator import SOON, Evaluator, Pending
from ..trial import Trial, shared_with
from ..workers.worker import Cancelled, Timeouts
from . import Strategy
from .proposals import Proposals


def lookahead(builders: int, evals: int | None, learns: bool) -> int:
    """How many builds to keep in flight. Each is chosen without the results of the others."""
    if not learns:
        return 6 * builders
    return max(min(builders + 1, (evals or 10**9) // 6), 1)


@dataclass
class _Place:
    pending: Pending
    trial: Trial | None = None

    @property
    def measurable(self) -> bool:
        return self.trial is None and (self.pending.build is None or self.pending.build.done())


def _longest_first(config: Values) -> float:
    """Larger values mostly unroll more. Built first, they leave no long build for the end."""
    return SOON + 1 / (2 + sum(math.log2(v) for v in config.values() if type(v) is int and v > 0))


class _Judge:
    """Measures each distinct binary and launch once, and more briefly if it is far behind."""

    def __init__(
        self,
        evaluator: Evaluator,
        known: Sequence[Trial],
        cancelled: Callable[[], bool],
        measuring: Callable[[Values | None], object],
    ) -> None:
        self._evaluator = evaluator
        self._cancelled = cancelled
        self._measuring = measuring
        self._twins = {trial.fingerprint: trial for trial in known if trial.fingerprint}
        self._best_ms = min((trial.time_ms for trial in known if trial.time_ms), default=None)

    def outcome(self, pending: Pending) -> Trial:
        trial, candidate = self._evaluator.built(pending, self._cancelled)
        if candidate is None:
            return trial
        if trial.fingerprint not in self._twins:
            self._measuring(trial.config)
            try:
                measured = self._twins[trial.fingerprint] = self._evaluator.measure(
                    trial, candidate, pending.timeouts, self._best_ms, self._cancelled
                )
            finally:
                self._measuring(None)
            self._best_ms = min(filter(None, (self._best_ms, measured.time_ms)), default=None)
        return shared_with(self._twins[trial.fingerprint], trial)


def search(
    evaluator: Evaluator,
    strategy: Strategy,
    known: Sequence[Trial],
    timeouts: Timeouts,
    stopping: Callable[[], bool],
    cancelled: Callable[[], bool],
    meanwhile: Callable[[Values], object] = lambda default: None,
    measuring: Callable[[Values | None], object] = lambda config: None,
) -> Iterator[Trial]:
    """Yield new trials as they end, until the budget or the space is spent or `stopping()`.

    `known` trials count towards `strategy.evals` and are not repeated. The strategy hears results
    in the order proposed, so that a seed fixes the search whichever build happens to finish first.
    `meanwhile` gets the default, if that is right.
    `measuring` gets each configuration before its first launch, and None once it is back.
    """
    judge = _Judge(evaluator, known, cancelled, measuring)
    default = strategy.space.nearest_to_default()
    proposals = Proposals(
        strategy, [(t.config, t.time_ms) for t in known], [] if default is None else [default]
    )
    # A GPU takes whichever build is ready, so that a slow one doesn't idle it. A CPU is not idle
    # while it builds, and so goes in order.
    eager = evaluator.device.type != "CPU"
    evaluator.workers.wake()
    window: deque[_Place] = deque()
    depth = lookahead(evaluator.workers.builders.size, strategy.evals, strategy.learns)
    try:
        while not stopping():
            while len(window) < depth and (config := proposals.next()) is not None:
                in_order = strategy.learns or not eager or config == default
                priority = SOON if in_order else _longest_first(config)
                window.append(_Place(evaluator.start(config, timeouts, priority)))
            if not window:
                return
            if (trial := window[0].trial) is not None:
                window.popleft()
                strategy.tell(trial.config, trial.time_ms)
            elif place := next((p for p in window if p.measurable or not eager), None):
                trial = place.trial = judge.outcome(place.pending)
                if trial.ok and trial.config == default:
                    meanwhile(trial.config)
                yield trial
            else:
                builds = [p.pending.build for p in window if p.pending.build and not p.trial]
                wait(builds, 0.05, FIRST_COMPLETED)
    except Cancelled:
        return
    finally:
        for place in window:
            place.pending.cancel()
