"""What a search strategy is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ...runtime.values import Values
from ...template.space import Space

#: The results of a related search (other sizes, another device, an earlier edit): each
#: configuration with its time, or None if it failed. Its knobs need not be this space's.
Prior = Sequence[tuple[Values, float | None]]


class Strategy(ABC):
    """Subclass this to plug in a search of your own, and give the class to `Problem.tune`.

    The study constructs it. Builds run ahead of measurements, so `ask` is called several times
    before `tell` brings the first result.

    Args:
        space, seed, evals, priors: They become the attributes of the same names.

    Attributes:
        space: The allowed configurations. It has `knobs`, `default`, `combinations`, `sample(rng)`
            and a hashable `key(config)`, and supports `in` and iteration.
        seed: The seed of the search.
        evals: The most configurations that will be tried, or None if only time limits the search.
        priors: The results of related problems, the most closely related first. Each is a list of
            `(config, time_ms)`.
        learns: Whether proposals depend on results. If you set it to False, builds may run further
            ahead.

    Example:
        >>> class InOrder(wb.Strategy):
        ...     learns = False
        ...
        ...     def __init__(self, space, **others):
        ...         super().__init__(space, **others)
        ...         self._untried = iter(space)
        ...
        ...     def ask(self):
        ...         return next(self._untried, None)
        >>> len(problem.tune(strategy=InOrder, fresh=True).trials)
        2
    """

    learns = True

    def __init__(
        self, space: Space, *, seed: int, evals: int | None, priors: Sequence[Prior]
    ) -> None:
        self.space = space
        self.seed = seed
        self.evals = evals
        self.priors = priors

    @abstractmethod
    def ask(self) -> Values | None:
        """Return the next configuration to try. Every subclass must define this.

        A configuration that was proposed before is skipped. None means that there is none for now,
        and ends the search once no result is awaited.

        Example:
            >>> class Largest(wb.Strategy):
            ...     def ask(self):
            ...         return {knob: max(values) for knob, values in self.space.knobs.items()}
        """

    def tell(self, config: Values, time_ms: float | None) -> None:  # noqa: B027
        """Take note of a result. Unless a subclass defines this, it does nothing.

        It also brings results that were never asked for: the default's, and those of an earlier
        study.

        Args:
            config: The configuration that was tried.
            time_ms: Its time, or None if it failed.

        Example:
            >>> class Talkative(wb.Strategy):
            ...     def tell(self, config, time_ms):
            ...         print(config, "failed" if time_ms is None else time_ms)
        """
