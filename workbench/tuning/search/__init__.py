"""Search strategies: which configuration to try next. They see configurations and times only."""

from ...runtime.errors import InputError, suggest
from .simple import Exhaustive, RandomSearch
from .strategy import Prior, Strategy
from .surrogate import Surrogate

STRATEGIES: dict[str, type[Strategy]] = {
    "model": Surrogate,
    "exhaustive": Exhaustive,
    "random": RandomSearch,
}
DEFAULT_STRATEGY = "model"

__all__ = ["DEFAULT_STRATEGY", "STRATEGIES", "Prior", "Strategy", "strategy_class"]


def strategy_class(strategy: str | type[Strategy]) -> type[Strategy]:
    if isinstance(strategy, type) and issubclass(strategy, Strategy):
        return strategy
    if not isinstance(strategy, str):
        raise InputError("A strategy is a name or a subclass of workbench.Strategy.")
    if strategy not in STRATEGIES:
        raise InputError(f"Unknown strategy '{strategy}'. {suggest(strategy, STRATEGIES)}")
    return STRATEGIES[strategy]
