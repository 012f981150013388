"""The search on this machine: builds run ahead in parallel while one worker measures."""

import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...runtime.values import Values
from ..threads import Cancelled, Flag
from ..trial import Trial
from ..workers.builders import SOON
from .state import SearchState

if TYPE_CHECKING:
    from ..local import LocalRunner, Pending


@dataclass
class _Place:
    pending: "Pending"
    trial: Trial | None = None

    @property
    def measurable(self) -> bool:
        return self.trial is None and (self.pending.build is None or self.pending.build.done())


def _longest_first(config: Values) -> float:
    """Larger values mostly unroll more. Built first, they leave no long build for the end."""
    return SOON + 1 / (2 + sum(math.log2(v) for v in config.values() if type(v) is int and v > 0))


def search(runner: "LocalRunner", state: SearchState, stopping: Flag) -> Iterator[Trial]:
    """The strategy hears results in the order proposed.

    So a seed fixes the search, whichever build happens to finish first.
    """
    strategy, default = state.strategy, state.strategy.space.nearest_to_default()
    # A GPU takes whichever build is ready, so that a slow one doesn't idle it. A CPU is not idle
    # while it builds, and so goes in order.
    eager = runner.spec.device.type != "CPU"
    runner.workers.wake()
    window: deque[_Place] = deque()
    depth = state.lookahead(runner.workers.builders.size)
    try:
        while not stopping():
            while len(window) < depth and (config := state.next()) is not None:
                in_order = strategy.learns or not eager or config == default
                priority = SOON if in_order else _longest_first(config)
                window.append(_Place(runner.start(config, priority)))
            if not window:
                return
            if (trial := window[0].trial) is not None:
                window.popleft()
                strategy.tell(trial.config, trial.time_ms)
            elif place := next((p for p in window if p.measurable or not eager), None):
                tried = runner.attempt(place.pending, state.twins, state.best_ms, state.measuring)
                place.trial = state.settled(tried)
                yield place.trial
            else:
                builds = [p.pending.build for p in window if p.pending.build and not p.trial]
                wait(builds, 0.05, FIRST_COMPLETED)
    except Cancelled:
        return
    finally:
        for place in window:
            place.pending.cancel()
