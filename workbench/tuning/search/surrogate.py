"""The default search: a model of the results so far chooses what to try next."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from ...runtime.values import Values
from ...template.space import Space
from ..blas import one_blas_thread
from .encoding import Encoding, Floats, Row
from .gaussian import Kernel, Posterior, expected_gain
from .scores import Hint, scores_of, thinned
from .simple import listing_of, sampled
from .strategy import Prior, Strategy

#: Results that are gathered before the model has a say, without hints and with them.
_BLIND, _HINTED = 10, 3
#: A blind pick is the roundest of this many random ones.
_DRAWS = 3
_MOST_HINTS = 4
#: The most results that the model holds, and that its length scales are fitted to.
_MODELLED, _FITTED = 256, 128
#: The model is fitted again whenever it has grown by this share.
_GROWTH = 0.15
#: Of a space too large to list, so many samples are weighed, and so many are new at each fit.
_SAMPLED, _RESAMPLED = 3000, 100
#: There, the neighbours of this many leaders are weighed too.
_CENTRES = 3
#: A knob with many values offers this many near ones, and as many others, as neighbours.
_NEAR_VALUES = 12


class Surrogate(Strategy):
    """Picks the greatest expected improvement under a Gaussian process.

    Related searches supply the first configurations. Their opinions then become features, so the
    model finds out how far each can be trusted. A budget that covers the space tries all of it.
    """

    def __init__(
        self, space: Space, *, seed: int, evals: int | None, priors: Sequence[Prior]
    ) -> None:
        super().__init__(space, seed=seed, evals=evals, priors=priors)
        self._rng = random.Random(seed)
        self._encoding = encoding = Encoding(space)
        listing = listing_of(space)
        self._listed = listing is not None
        self.learns = listing is None or len(listing) > (evals or _BLIND)
        hints = (Hint(prior, encoding, space.default) for prior in priors)
        self._hints = list(islice((hint for hint in hints if hint.leaders), _MOST_HINTS))
        #: NaN while a result is awaited, and infinite for a failure.
        self._times: dict[Row, float] = {}
        self._samples = (encoding.row(config) for config in sampled(space, self._rng))
        #: The allowed configurations that every pick weighs.
        self._pool = [encoding.row(config) for config in listing or ()]
        self._places = {row: place for place, row in enumerate(self._pool)}
        self._allowed: dict[Row, bool] = {}
        self._opening = self._openers()
        self._kernel: Kernel | None = None
        self._posterior: Posterior | None = None

    def ask(self) -> Values | None:
        with one_blas_thread():
            row = self._guided()
            if row is None and (row := next(filter(self._is_open, self._opening), None)) is None:
                return None
            self._note(row, math.nan)
        return self._encoding.config(row)

    def tell(self, config: Values, time_ms: float | None) -> None:
        if (row := self._encoding.adopt(config, self.space.default)) is not None:
            with one_blas_thread():
                self._note(row, time_ms or math.inf)

    def _note(self, row: Row, time_ms: float) -> None:
        if self._posterior is not None and self._posterior.full:
            self._posterior = None
        if self._posterior is not None and row not in self._times:
            self._points.append(row)
            self._posterior.add(self._features([row])[0])
            if row in self._places:
                self._taken[self._places[row]] = True
        self._times[row] = time_ms

    def _is_open(self, row: Row) -> bool:
        if row in self._times:
            return False
        if self._listed or row in self._places:
            return row in self._places
        if row not in self._allowed:
            self._allowed[row] = self._encoding.config(row) in self.space
        return self._allowed[row]

    def _openers(self) -> Iterator[Row]:
        """Each hint's best, what the hints like on the whole, and then all others by chance."""
        for hint in self._hints:
            yield from islice(filter(self._is_open, hint.leaders), 1)
        if self._hints and self.learns:
            liked = list(dict.fromkeys(row for hint in self._hints for row in hint.leaders[:200]))
            verdict = self._features(liked)[:, -len(self._hints) :].sum(1)
            yield from (liked[index] for index in verdict.argsort(kind="stable")[:16])
        rest: Iterator[Row] = self._samples
        if self._listed:
            rest = iter(self._rng.sample(self._pool, len(self._pool)))
        drawn: list[Row] = []
        for _ in range(_BLIND):
            if draws := list(islice(rest, _DRAWS)):
                yield max(draws, key=self._encoding.roundness)
            drawn += draws
        yield from drawn
        yield from rest
        yield from self._pool

    def _features(self, rows: Sequence[Row]) -> Floats:
        own = self._encoding.features(rows)
        # Halved, a score has about the range of the other features.
        return np.hstack([own, *(hint.opinion(rows, own)[:, None] / 2 for hint in self._hints)])

    def _guided(self) -> Row | None:
        if not self.learns:
            return None
        finished = (row for row, time_ms in self._times.items() if not math.isnan(time_ms))
        ranked = sorted(finished, key=self._times.__getitem__)
        if len(ranked) < (_HINTED if self._hints else _BLIND):
            return None
        if self._times[ranked[0]] == self._times[ranked[-1]]:
            return None  # all have failed, so there is nothing to go by
        posterior = self._posterior = self._posterior or self._fit(ranked)
        scores = np.array([self._times[row] for row in self._points])
        known = ~np.isnan(scores)
        scores[known] = scores_of(scores[known])
        posterior.learn(scores)
        best = scores[known].min()

        gains = expected_gain(*posterior.at_candidates(), best)
        gains[self._taken] = -math.inf
        if not self._listed:
            # A sample of a large space holds next to nothing that is near the best.
            near = [row for centre in ranked[:_CENTRES] for row in self._neighbours(centre)]
            near_gains = expected_gain(*posterior.at(self._features(near)), best)
            better = np.flatnonzero(near_gains > gains.max(initial=-math.inf))
            for index in better[np.argsort(-near_gains[better], kind="stable")]:
                if self._is_open(near[index]):
                    return near[int(index)]
        return None if self._taken.all() else self._pool[int(gains.argmax())]

    def _neighbours(self, row: Row) -> Iterator[Row]:
        """All that differ in one knob, and some that differ in two. They may not be allowed."""
        moves = []
        for knob, (own, count) in enumerate(zip(row, self._encoding.counts, strict=True)):
            positions: Sequence[int] = range(count)
            if count > 2 * _NEAR_VALUES:
                near = positions[max(own - _NEAR_VALUES // 2, 0) : own + _NEAR_VALUES // 2 + 1]
                positions = [*near, *self._rng.sample(positions, _NEAR_VALUES)]
            moves += [(knob, position) for position in positions if position != own]
        # Knobs that a constraint ties together can only move together.
        pairs = zip(moves, self._rng.sample(moves, len(moves)), strict=True)
        for changes in (*(dict([move]) for move in moves), *map(dict, pairs)):
            yield tuple(changes.get(knob, own) for knob, own in enumerate(row))

    def _fit(self, ranked: list[Row]) -> Posterior:
        if not self._listed:
            self._pool = [*self._pool[-_SAMPLED:], *islice(self._samples, _RESAMPLED)]
            self._places = {row: place for place, row in enumerate(self._pool)}
        if self._kernel is None or not self._listed:
            self._pool_features = self._features(self._pool)
        self._taken = np.zeros(len(self._pool), bool)
        self._taken[[self._places[row] for row in self._times if row in self._places]] = True
        self._kernel = self._kernel or Kernel(self._pool_features.shape[1])
        fitted = thinned(ranked, _FITTED)
        self._kernel.fit(self._features(fitted), scores_of([self._times[row] for row in fitted]))
        awaited = [row for row, time_ms in self._times.items() if math.isnan(time_ms)]
        self._points: list[Row] = thinned(ranked, _MODELLED) + awaited
        room = math.ceil(_GROWTH * len(self._points)) + 1
        return Posterior(self._kernel, self._pool_features, self._features(self._points), room)
