"""The search loop: builds run ahead in parallel while one worker measures."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from ..runtime.errors import InputError
from ..runtime.values import Values, describe
from .evaluator import SOON, Evaluator, Pending
from .processes.worker import Cancelled, Limits
from .search import Strategy
from .trial import Trial

#: A strategy that only repeats itself this many times beyond the known ones has run dry.
_PATIENCE = 10_000


def lookahead(builders: int, evals: int | None, learns: bool) -> int:
    """How many builds to keep in flight. Each is chosen without the results of the others."""
    if not learns:
        return 4 * builders
    return max(min(builders + 1, (evals or 10**9) // 6), 1)


def search(
    evaluator: Evaluator,
    strategy: Strategy,
    known: Sequence[Trial],
    limits: Limits,
    stopping: Callable[[], bool],
    cancelled: Callable[[], bool],
) -> Iterator[Trial]:
    """Yield new trials until the budget or the space is spent, or `stopping()` says so.

    `known` trials count towards `strategy.evals` and are not repeated. Results are taken in the
    order proposed, so that a seed fixes the search whichever build happens to finish first.
    """
    space = evaluator.space
    seen = {space.key(trial.config) for trial in known}
    twins = {trial.fingerprint: trial for trial in known if trial.fingerprint}
    best_ms = min((trial.time_ms for trial in known if trial.time_ms), default=None)
    for trial in known:
        strategy.tell(trial.config, trial.time_ms)
    first = [config] if (config := space.nearest_to_default()) is not None else []

    def propose() -> Values | None:
        for _ in range(len(seen) + _PATIENCE):
            if (config := first.pop() if first else strategy.ask()) is None:
                break
            if config not in space:
                raise InputError(
                    f"The strategy proposed {describe(config)}, which is not in the space."
                )
            if space.key(config) not in seen:
                seen.add(space.key(config))
                return {name: config[name] for name in space.knobs}
        return None

    evaluator.bench.wake()
    window: deque[Pending] = deque()
    depth = lookahead(evaluator.bench.builders.size, strategy.evals, strategy.learns)
    try:
        while not stopping():
            while len(window) < depth and len(seen) < (strategy.evals or math.inf):
                if (config := propose()) is None:
                    break
                window.append(evaluator.start(config, limits, SOON))
            if not window:
                return
            trial, candidate = evaluator.built(window[0], cancelled)
            if candidate is not None and trial.fingerprint in twins:
                trial = twins[trial.fingerprint].shared_with(trial)
            elif candidate is not None:
                trial = twins[trial.fingerprint] = evaluator.measure(
                    trial, candidate, limits, best_ms, cancelled
                )
            window.popleft()
            if trial.time_ms:
                best_ms = min(trial.time_ms, best_ms or math.inf)
            strategy.tell(trial.config, trial.time_ms)
            yield trial
    except Cancelled:
        return
    finally:
        for pending in window:
            pending.cancel()
