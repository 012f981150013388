"""The search on this machine: builds run ahead in parallel while one worker measures."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from statistics import mean, median
from typing import TYPE_CHECKING, Any

from ...runtime.values import Values
from ..threads import Cancelled, Flag, detach
from ..trial import Trial
from ..workers.builders import SOON
from .state import SearchState

if TYPE_CHECKING:
    from ..local import LocalRunner, Pending

#: What a trial is taken to cost before there is one, and what choosing the next adds to it.
_FIRST_PACE_S, _CHOOSING_S = 0.02, 0.004
#: Builds are uneven, so this many times the least number are kept in flight.
_SPARE = 1.25


def _longest_first(config: Values) -> float:
    """Larger values mostly unroll more. Built first, they leave no long build for the end."""
    return SOON + 1 / (2 + sum(math.log2(v) for v in config.values() if type(v) is int and v > 0))


def search(runner: "LocalRunner", state: SearchState, stopping: Flag) -> Iterator[Trial]:
    strategy, default = state.strategy, state.strategy.space.nearest_to_default()
    # A GPU takes whichever build is ready, so that a slow one doesn't idle it. A CPU is not idle
    # while it builds, and so goes in order.
    eager = runner.spec.device.type != "CPU"
    runner.workers.wake()
    pool = runner.workers.builders
    #: The seconds from one trial's measuring to the next one's, had it not to wait for its build.
    paces = deque([_FIRST_PACE_S], maxlen=8)

    def depth() -> int:
        """Enough to keep the device at work. Any more would be chosen on older results."""
        if not (eager and strategy.learns and (builds := pool.seconds.copy())):
            return state.lookahead(pool.size)
        needed = math.ceil(_SPARE * mean(builds) / median(paces)) + 1
        return min(needed, state.lookahead(2 * pool.size))

    window: list[Pending] = []
    # The builders are kept at work while the inputs and the expected outputs are made.
    preparing = detach("ahead", runner.prepare, logging.DEBUG) if eager else None
    try:
        while not stopping():
            awaited: list[Future[Any]] = [p.build for p in window if p.build and not p.build.done()]
            has_room = len(awaited) <= pool.size or not (eager and strategy.learns)
            if has_room and len(window) < depth() and (config := state.next()) is not None:
                in_order = strategy.learns or not eager or config == default
                window.append(runner.start(config, SOON if in_order else _longest_first(config)))
                continue
            if not window:
                return
            ready = next((p for p in window if p.build not in awaited or not eager), None)
            if preparing and not preparing.done():
                wait([*awaited, preparing], 0.05, FIRST_COMPLETED)
            elif ready is None:
                wait(awaited, 0.05, FIRST_COMPLETED)
            else:
                window.remove(ready)
                began = time.monotonic()
                tried = runner.attempt(ready, state.twins, state.best_ms, state.measuring)
                yield (trial := state.settled(tried))
                strategy.tell(trial.config, trial.time_ms)
                paces.append(time.monotonic() - began + _CHOOSING_S)
    except Cancelled:
        return
    finally:
        for pending in window:
            pending.cancel()
