"""What a search knows, wherever its trials run. It keeps a strategy within budget and space."""

import math
from collections.abc import Callable, Iterable, Sequence

from ...runtime.errors import InputError
from ...runtime.values import Values
from ..trial import Trial, shared_with
from .strategy import Strategy

#: A strategy that only repeats itself this many times beyond the known ones has run dry.
_PATIENCE = 10_000


class SearchState:
    """`known` trials count towards the budget. The configurations in `first` go first.

    Each distinct binary and launch is measured once, and more briefly if it is far behind the best.
    """

    def __init__(
        self,
        strategy: Strategy,
        known: Sequence[Trial] = (),
        first: Iterable[Values] = (),
        measuring: Callable[[Values | None], object] = bool,
    ) -> None:
        self.strategy = strategy
        #: For a configuration that is about to run on this machine, and then for None.
        self.measuring = measuring
        #: The measured trials, by their fingerprints.
        self.twins = {trial.fingerprint: trial for trial in known if trial.fingerprint}
        self.best_ms = min((trial.time_ms for trial in known if trial.time_ms), default=None)
        self._first = iter(first)
        self._seen = {strategy.space.key(trial.config) for trial in known}
        for trial in known:
            strategy.tell(trial.config, trial.time_ms)

    def lookahead(self, builders: int) -> int:
        """How many builds to keep in flight. Each is chosen without the results of the others."""
        if not self.strategy.learns:
            return 6 * builders
        return max(min(builders + 1, (self.strategy.evals or 10**9) // 6), 1)

    def settled(self, attempted: Trial) -> Trial:
        """The outcome of an attempt. One that was left unmeasured gets its twin's."""
        if attempted.status == "invalid" and attempted.fingerprint in self.twins:
            return shared_with(self.twins[attempted.fingerprint], attempted)
        if attempted.fingerprint:
            self.twins[attempted.fingerprint] = attempted
        self.best_ms = min(filter(None, (self.best_ms, attempted.time_ms)), default=None)
        return attempted

    def next(self) -> Values | None:
        space = self.strategy.space
        if len(self._seen) >= (self.strategy.evals or math.inf):
            return None
        for _ in range(len(self._seen) + _PATIENCE):
            if (config := next(self._first, None)) is None and (
                config := self.strategy.ask()
            ) is None:
                break
            if not isinstance(config, dict) or config not in space:
                raise InputError(f"The strategy proposed {config!r}, which is not in the space.")
            if space.key(config) not in self._seen:
                self._seen.add(space.key(config))
                return {name: config[name] for name in space.knobs}
        return None
