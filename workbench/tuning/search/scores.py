"""Times as scores that a model can fit, and what related searches say about a configuration."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...runtime.values import Values
from .encoding import Encoding, Floats, Row, Table
from .gaussian import Kernel
from .strategy import Prior

#: A hint's model is fitted to this many of its results at most.
_MODELLED = 128


def scores_of(times: Sequence[float] | Floats) -> Floats:
    """Ranks, with mean 0 and deviation 1. A failure's time is infinite, so it ranks last.

    Times span orders of magnitude, and a model of them would spend itself on the slow ones.
    """
    _, which, counts = np.unique(times, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[which]
    scores: Floats = (ranks - ranks.mean()) / (ranks.std() or 1)
    return scores


class Hint:
    """A related search's opinion of any configuration: its score there, else a model's guess."""

    def __init__(self, prior: Prior, encoding: Encoding, default: Values) -> None:
        times: dict[Row, float] = {}
        for config, time_ms in prior:
            if (row := encoding.adopt(config, default)) is not None:
                times[row] = min(time_ms or math.inf, times.get(row, math.inf))
        ranked = sorted(times, key=times.__getitem__)
        #: Its right configurations, the fastest first.
        self.leaders = [row for row in ranked if times[row] < math.inf]
        self._encoding = encoding
        self._new = {
            knob: ranked[0][knob]
            for knob, name in enumerate(encoding.names)
            if ranked and not any(name in config for config, _ in prior)
        }
        self._scores: dict[Row, float] = {}
        if self.leaders:
            self._scores = dict(zip(ranked, scores_of([times[r] for r in ranked]), strict=True))

    def opinion(self, table: Table, features: Floats) -> Floats:
        if self._new:  # it has no opinion of a knob that it never had
            table = table.copy()
            table[:, list(self._new)] = list(self._new.values())
            features = self._encoding.features(table)
        found = np.array([self._scores.get(tuple(row), math.nan) for row in table.tolist()])
        if (missing := np.isnan(found)).any():
            kernel, points, weights = self._model
            found[missing] = weights @ kernel.between(points, kernel.scaled(features[missing]))
        return found

    @cached_property
    def _model(self) -> tuple[Kernel, Floats, Floats]:
        rows = thinned(list(self._scores), _MODELLED)
        features = self._encoding.features(rows)
        scores = np.array([self._scores[row] for row in rows])
        kernel = Kernel(self._encoding.widths)
        kernel.fit(features, scores)
        points = kernel.scaled(features)
        own = kernel.between(points, points) + kernel.noise * np.eye(len(rows))
        return kernel, points, np.linalg.solve(own, scores).astype(np.float32)


def thinned(ranked: list[Row], most: int) -> list[Row]:
    """At most `most` of these: half are the best, and half are spread over the others."""
    if len(ranked) <= most:
        return ranked
    spread = np.linspace(most // 2, len(ranked) - 1, most - most // 2).astype(int)
    return ranked[: most // 2] + [ranked[index] for index in spread]
