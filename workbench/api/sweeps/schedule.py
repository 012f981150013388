"""The order of a sweep's problems, and what each may spend.

The most central problem goes first, and then always the one farthest from all before it. So the
first few scout the whole range, and every later one lies between tuned neighbours, whose winners
it tries first. A sweep that is stopped early has winners spread evenly for lookups to borrow, and
problems that run at the same time on a cluster are those with the least to learn from each other.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.plan import Point
from ...runtime.values import canonical
from ..settings import Settings, whole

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
        sizes = [[float(point.sizes.get(name, 0)) for name in names] for point in points]
        self._logs = np.log2(np.maximum(np.array(sizes).reshape(len(points), -1), 0.5))
        options = [canonical(point.options) for point in points]
        self._variants = np.unique(options, return_inverse=True)[1]

    def to(self, index: int) -> NDArray[np.float64]:
        apart: NDArray[np.float64] = np.abs(self._logs - self._logs[index]).sum(1)
        apart += _REMOTE * (self._variants != self._variants[index])
        return apart

    def centre(self) -> int:
        return int(np.abs(self._logs - np.median(self._logs, 0)).sum(1).argmin())


def schedule(points: Sequence[Point], settings: Settings, first_evals: int | None) -> list[Task]:
    if first_evals is not None:
        first_evals = whole("first_evals", first_evals, 1)
    close = settings
    if settings.evals is settings.seconds is None:
        close = replace(settings, evals=CLOSE_EVALS)
        settings, first_evals = replace(settings, evals=EVALS), first_evals or FIRST_EVALS
    scouting = replace(settings, evals=first_evals or settings.evals)

    distances = Distances(points)
    gaps = np.full(len(points), np.inf)
    index, tasks = distances.centre(), []
    for _ in points:
        own = scouting if gaps[index] >= _REMOTE else close if gaps[index] < _CLOSE else settings
        tasks.append(Task(index, points[index], own))
        gaps = np.minimum(gaps, distances.to(index))
        gaps[index] = -1
        index = int(gaps.argmax())
    return tasks
