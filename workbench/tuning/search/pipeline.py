"""The search on this machine: builds run ahead in parallel while one worker measures."""

import logging
import math
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TYPE_CHECKING, Any

from ...runtime.values import Values
from ..threads import Cancelled, Flag, detach
from ..trial import Trial
from ..workers.builders import SOON
from .state import SearchState

if TYPE_CHECKING:
    from ..local import LocalRunner, Pending


def _longest_first(config: Values) -> float:
    """Larger values mostly unroll more. Built first, they leave no long build for the end."""
    return SOON + 1 / (2 + sum(math.log2(v) for v in config.values() if type(v) is int and v > 0))


def search(runner: "LocalRunner", state: SearchState, stopping: Flag) -> Iterator[Trial]:
    strategy, default = state.strategy, state.strategy.space.nearest_to_default()
    # A GPU takes whichever build is ready, so that a slow one doesn't idle it. A CPU is not idle
    # while it builds, and so goes in order.
    eager = runner.spec.device.type != "CPU"
    runner.workers.wake()
    builders = runner.workers.builders.size
    depth, most = state.lookahead(builders), state.lookahead(2 * builders if eager else builders)
    window: list[Pending] = []
    # The builders are kept at work while the inputs and the expected outputs are made.
    preparing = detach("ahead", runner.prepare, logging.DEBUG) if eager else None
    try:
        while not stopping():
            awaited: list[Future[Any]] = [p.build for p in window if p.build and not p.build.done()]
            if (
                len(window) < (most if len(awaited) < builders else depth)
                and (config := state.next()) is not None
            ):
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
                tried = runner.attempt(ready, state.twins, state.best_ms, state.measuring)
                yield (trial := state.settled(tried))
                strategy.tell(trial.config, trial.time_ms)
    except Cancelled:
        return
    finally:
        for pending in window:
            pending.cancel()
