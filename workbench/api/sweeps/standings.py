"""How far each configuration is behind each problem's best, and what a cover must still measure.

Only a race settles that a configuration is close enough: times from different moments differ by
the very percentages that are asked about. A search's times serve as forecasts, and to rule out
those that are far behind.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...runtime.plan import Point
from ...runtime.values import Values, canonical
from ...store.finished import Race
from ...template.space import Space
from ...tuning.set_cover import Choice, smallest_cover
from ...tuning.trial import Trial
from .schedule import Distances

#: A searched configuration that is this factor beyond the limit is not worth a race.
_HOPELESS = 1.3
#: Up to this many open cells are all measured. Of more, only those that a cover leans on.
_ALL_CELLS = 400
#: Then each problem races at most this many configurations in a round.
_FIELD = 4
#: A forecast comes from the nearest problem that knows the configuration, among this many.
_NEIGHBOURS = 24


class Raced(NamedTuple):
    #: Its time, on a scale that is the same for all races of the problem.
    time: float
    trial: Trial
    study_id: int


class Standing:
    """One problem. Configurations go by their canonical spelling."""

    def __init__(
        self, point: Point, space: Space, races: Sequence[Race], searched: Sequence[Trial]
    ) -> None:
        self.point = point
        self.space = space
        self.raced: dict[str, Raced] = {}
        self._ratios: dict[str, float] = {}
        self.configs = {canonical(trial.config): trial.config for trial in searched}
        fastest = min((trial.time_ms or math.inf for trial in searched), default=math.inf)
        self._searched = {
            canonical(trial.config): trial.time_ms / fastest if trial.time_ms else math.inf
            for trial in searched
        }
        for race in races:
            self.add(race)

    def add(self, race: Race) -> None:
        """A race joins the earlier ones through the fastest entrant that they share."""
        times = {canonical(trial.config): trial.time_ms or math.inf for trial in race.trials}
        shared = [
            (self.raced[key].time, time)
            for key, time in times.items()
            if key in self.raced and math.isfinite(time + self.raced[key].time)
        ]
        before, now = min(shared, default=(1.0, 1.0))
        if not shared and math.isfinite(min(times.values())):
            self.raced = {key: old for key, old in self.raced.items() if not old.trial.ok}
        for trial in race.trials:
            key = canonical(trial.config)
            self.configs[key] = trial.config
            self.raced[key] = Raced(times[key] * before / now, trial, race.study_id)
        best = min(raced.time for raced in self.raced.values())
        self._ratios = {
            key: raced.time / best if raced.trial.time_ms else math.inf
            for key, raced in self.raced.items()
        }

    @property
    def best(self) -> str | None:
        return next((key for key, ratio in self._ratios.items() if ratio == 1), None)

    def ratio(self, key: str) -> float:
        """Its time over the best, by the races. Infinite if it failed or has not raced."""
        return self._ratios.get(key, math.inf)

    def hint(self, key: str) -> float | None:
        return self._ratios.get(key) or self._searched.get(key)

    def is_open(self, key: str, config: Values, limit: float) -> bool:
        """Whether a race might yet show it to be within the limit."""
        if key in self.raced:
            return False
        if key in self._searched:
            return self._searched[key] <= limit * _HOPELESS
        return config in self.space


class Table:
    """Problems that can share a configuration: those of one device and one set of options."""

    def __init__(self, rows: Sequence[Standing], limit: float) -> None:
        self.rows = rows
        self.limit = limit
        #: The candidates: whatever has been within the limit for some problem.
        self.configs = {
            key: config
            for row in rows
            for key, config in row.configs.items()
            if (row.hint(key) or math.inf) <= limit
        }
        self._open = [
            {key for key, config in self.configs.items() if row.is_open(key, config, limit)}
            for row in rows
        ]
        distances = Distances([row.point for row in rows])
        self._near = [
            distances.to(i).argsort(kind="stable")[:_NEIGHBOURS] for i in range(len(rows))
        ]

    @property
    def complete(self) -> bool:
        """Whether every cell is settled."""
        return not any(self._open_cells())

    def _open_cells(self) -> list[set[str]]:
        return [
            keys - row.raced.keys() if row.best else set()
            for keys, row in zip(self._open, self.rows, strict=True)
        ]

    def _solve(self, ratios: Sequence[Mapping[str, float]]) -> tuple[list[str], Choice]:
        sets, losses = dict.fromkeys(self.configs, 0), dict.fromkeys(self.configs, 0.0)
        for index, row in enumerate(ratios):
            for key, ratio in row.items():
                if ratio <= self.limit:
                    sets[key] |= 1 << index
                    losses[key] += ratio
        keys = sorted(sets, key=losses.__getitem__)  # of two that serve alike, the faster
        choice = smallest_cover([sets[key] for key in keys])
        return [keys[index] for index in choice.indices], choice

    def _proven(self) -> list[dict[str, float]]:
        return [{k: row.ratio(k) for k in row.raced if k in self.configs} for row in self.rows]

    def solution(self) -> tuple[list[str], bool]:
        """The smallest cover by races alone, and whether no fewer of the candidates can do."""
        keys, choice = self._solve(self._proven())
        return keys, len(keys) == 1 or (choice.exact and self.complete)

    def wanted(self) -> dict[int, list[str]]:
        """The configurations that each row should race next."""
        cells, proven = self._open_cells(), self._proven()
        least = len(self._solve(proven)[0])
        if least <= 1:
            return {}
        if sum(map(len, cells)) <= _ALL_CELLS:
            return {index: sorted(keys) for index, keys in enumerate(cells) if keys}
        forecasts = [{key: self._forecast(i, key) for key in keys} for i, keys in enumerate(cells)]
        chosen, _ = self._solve([a | b for a, b in zip(proven, forecasts, strict=True)])
        if len(chosen) >= least:
            return {}
        return {
            index: sorted(cells[index].intersection(chosen), key=lambda k: (forecast[k], k))[
                :_FIELD
            ]
            for index, (row, forecast) in enumerate(zip(self.rows, forecasts, strict=True))
            if row.best and min(map(row.ratio, chosen)) > self.limit
        }

    def _forecast(self, index: int, key: str) -> float:
        hints = (self.rows[near].hint(key) for near in self._near[index])
        return next((hint for hint in hints if hint is not None), math.inf)
