"""The order of a sweep's problems, and what each may spend.

The most central problem goes first, and then always the one farthest from all before it. So the
first few scout the whole range, and every later one lies between tuned neighbours, whose winners
it tries first. A sweep that is stopped early has winners spread evenly for lookups to borrow, and
problems that run at the same time on a cluster are those with the least to learn from each other.

A trace's problems go by their shares of the time instead, and the heavier get more of the budget.
"""

import math
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.plan import Point
from ..settings import Settings, whole
from .budgets import dealt_evals, dealt_seconds
from .traces.workload import Workload

#: The budgets of a sweep that was given none.
CLOSE_EVALS, EVALS, FIRST_EVALS = 10, 20, 100
#: Within this many doublings of a tuned problem, its neighbours' winners leave little to find.
_CLOSE = 1.0
#: A problem this many doublings of its sizes from all before it has no neighbour to start from.
_REMOTE = 6.0


class Task(NamedTuple):
    #: Its place in the order that the user gave.
    number: int
    point: Point
    settings: Settings


class Distances:
    """Between problems, in doublings of a size. Under other options a problem is remote."""

    def __init__(self, points: Sequence[Point]) -> None:
        names = list(dict.fromkeys(name for point in points for name in point.sizes))
        sizes = np.array([[point.sizes.get(name, 0) for point in points] for name in names], float)
        self._logs = np.log2(np.maximum(sizes.reshape(-1, len(points)).T, 0.5), order="C")
        variants: dict[object, int] = {}
        options = (frozenset(point.options.items()) for point in points)
        self._variants = np.array([variants.setdefault(each, len(variants)) for each in options])
        # In the order of the size with the most values, near problems are found by bisection.
        line = max(self._logs.T, key=lambda logs: len(np.unique(logs)), default=self._variants * 0)
        self._line, self._sorted, self._by_line = line, np.sort(line), np.argsort(line)

    def to(self, index: int, others: Any = slice(None)) -> NDArray[np.float64]:
        apart: NDArray[np.float64] = np.abs(self._logs[others] - self._logs[index]).sum(1)
        apart += _REMOTE * (self._variants[others] != self._variants[index])
        return apart

    def around(self, index: int, radius: float) -> NDArray[np.intp]:
        """All problems that are nearer than `radius`, and some others."""
        own = self._line[index]
        start, end = self._sorted.searchsorted((own - radius, own + radius))
        return self._by_line[int(start) : int(end)]

    def centre(self) -> int:
        return int(np.abs(self._logs - np.median(self._logs, 0)).sum(1).argmin())


@dataclass(frozen=True)
class Schedule:
    """Each task is worked out when its turn comes, so a long list starts as soon as a short one."""

    #: In the order that the user gave.
    points: Sequence[Point]
    scouting: Settings
    usual: Settings
    close: Settings
    #: If the points are a trace's, which has the heaviest first.
    workload: Workload | None = None
    #: No problem has more configurations.
    most_evals: int = 2**62

    def __iter__(self) -> Iterator[Task]:
        return self._by_share(self.workload) if self.workload else self._spread()

    def _by_share(self, workload: Workload) -> Iterator[Task]:
        """Together they get what they would have got without their shares."""
        shares = [weight.share for weight in workload.weights]
        evals = [task.settings.evals for task in sorted(self._spread(), key=lambda t: t.number)]
        if even := self.usual.evals:
            evals = [*dealt_evals(shares, sum(filter(None, evals)), even, self.most_evals)]
        seconds = dealt_seconds(shares, self.usual.seconds) if self.usual.seconds else None
        for index, point in enumerate(self.points):
            own = seconds[index] if seconds else None
            yield Task(index, point, replace(self.usual, evals=evals[index], seconds=own))

    def _spread(self) -> Iterator[Task]:
        distances, gaps = Distances(self.points), np.full(len(self.points), np.inf)
        index = distances.centre()
        for _ in self.points:
            gap = gaps[index]
            own = self.scouting if gap >= _REMOTE else self.close if gap < _CLOSE else self.usual
            yield Task(index, self.points[index], own)
            near = distances.around(index, gap)  # no gap is wider, so no other can narrow
            gaps[near] = np.minimum(gaps[near], distances.to(index, near))
            gaps[index] = -1
            index = int(gaps.argmax())

    def changed(self, **settings: Any) -> "Schedule":
        budgets = ("scouting", "usual", "close")
        return replace(self, **{name: replace(getattr(self, name), **settings) for name in budgets})

    def weighed(self, workload: Workload | None, knobs: Mapping[str, Sized]) -> "Schedule":
        most = min(math.prod(map(len, knobs.values())), self.most_evals)
        return replace(self, workload=workload, most_evals=most)


def schedule(points: Sequence[Point], settings: Settings, first_evals: int | None) -> Schedule:
    if first_evals is not None:
        first_evals = whole("first_evals", first_evals, 1)
    close = settings
    if settings.evals is settings.seconds is None:
        close = replace(settings, evals=CLOSE_EVALS)
        settings, first_evals = replace(settings, evals=EVALS), first_evals or FIRST_EVALS
    return Schedule(points, replace(settings, evals=first_evals or settings.evals), settings, close)
