"""What a search strategy is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ...runtime.values import Values
from ...template.space import Space

#: The results of a related search (other sizes, another device, an earlier edit): each
#: configuration with its time, or None if it failed. Its knobs need not be this space's.
Prior = Sequence[tuple[Values, float | None]]


class Strategy(ABC):
    """Subclass this to plug in a search of your own.

    Builds run ahead of measurements, so `ask` is called several times before the first of those
    answers is told. `tell` also brings results that were never asked for: the default's, and
    those of an earlier run. A configuration that was proposed before is skipped.
    """

    #: Whether proposals depend on results. If not, builds may run further ahead.
    learns = True

    def __init__(
        self, space: Space, *, seed: int, evals: int | None, priors: Sequence[Prior]
    ) -> None:
        self.space = space
        self.seed = seed
        #: The most configurations that will be tried, or None if only time limits the search.
        self.evals = evals
        #: The most closely related first.
        self.priors = priors

    @abstractmethod
    def ask(self) -> Values | None:
        """The next configuration, or None if there is none for now."""

    def tell(self, config: Values, time_ms: float | None) -> None:  # noqa: B027
        """A result. The time is None if the configuration failed."""
