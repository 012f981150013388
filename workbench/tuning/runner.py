"""What turns a problem's configurations into trials, on this machine or on a cluster.

All that is asked of a runner is a request: any module's function that takes a `LocalRunner` and
plain data. It runs where the device is, so studies, sweeps and promotion never know where that is.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from typing import TYPE_CHECKING, Self, TypeVar, TypeVarTuple

from ..runtime.values import Values
from .checking.case import CaseMaker
from .depths.checked import Checked
from .search.state import SearchState
from .spec import ProblemSpec
from .threads import Flag, never
from .trial import Trial
from .workers.worker import Timeouts

if TYPE_CHECKING:
    from .cluster.devices import Cluster, ClusterDevice
    from .local import LocalRunner

Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")


class Runner(ABC):
    """Safe to use from several threads. Its copies share the problem's arrays."""

    cluster: "Cluster | None" = None

    def __init__(self, spec: ProblemSpec, checked: Checked | None = None) -> None:
        self.maker = CaseMaker(spec)
        self.checked = checked or Checked()
        self.timeouts = Timeouts()
        self.cancelled: Flag = never

    @property
    def spec(self) -> ProblemSpec:
        return self.maker.spec

    def blank(self, config: Values, status: str = "invalid", message: str = "") -> Trial:
        """A trial that has no measurement."""
        return Trial(config, status, message, (), self.maker.checked_against, self.spec.cache)

    def until(self, cancelled: Flag) -> Self:
        """A copy on the same devices, whose work ends in `Cancelled` once the flag is true."""
        other = copy(self)
        other.cancelled = cancelled
        return other

    def opened(
        self, timeouts: Timeouts, cancelled: Flag = never, on: "ClusterDevice | None" = None
    ) -> Self:
        """A copy for one piece of work. It holds the devices that it takes while in a `with`."""
        other = self.until(cancelled)
        other.timeouts = timeouts
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:  # noqa: B027
        """Give back the devices."""

    def remarks(self) -> list[str]:
        """What a user should know about where the work was done."""
        return []

    @abstractmethod
    def moved(self, spec: ProblemSpec, checked: Checked | None = None) -> "Runner":
        """For another problem in the same place. It holds no arrays until it runs."""

    @abstractmethod
    def call(self, request: Callable[["LocalRunner", *Arguments], T], *arguments: *Arguments) -> T:
        """The request's result, or its error."""

    def hint(
        self, request: Callable[["LocalRunner", *Arguments], None], *arguments: *Arguments
    ) -> None:
        """For a brief request that only saves time later. It may be dropped."""
        self.call(request, *arguments)

    @abstractmethod
    def search(self, state: SearchState, stopping: Flag) -> Iterator[Trial]:
        """New trials as they end, until the budget or the space is spent, or `stopping()`."""
