"""Holds a strategy to the rules: within its budget, inside the space, and nothing twice."""

import math
from collections.abc import Iterable

from ...runtime.errors import InputError
from ...runtime.values import Values
from .strategy import Prior, Strategy

#: A strategy that only repeats itself this many times beyond the known ones has run dry.
_PATIENCE = 10_000


class Proposals:
    """`known` results count towards the budget. The configurations in `first` go first."""

    def __init__(self, strategy: Strategy, known: Prior = (), first: Iterable[Values] = ()) -> None:
        self.strategy = strategy
        self._first = iter(first)
        self._seen = {strategy.space.key(config) for config, _ in known}
        for config, time_ms in known:
            strategy.tell(config, time_ms)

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
