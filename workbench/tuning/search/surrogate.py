"""The default search: a model of the results so far chooses what to try next."""

import math
import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from ...runtime.values import Values
from ...template.space import Space
from ..blas import one_blas_thread
from .encoding import Encoding, Floats, Row, Table
from .gaussian import Kernel, Posterior, expected_gain
from .pool import Pool, pool_of
from .scores import Hint, scores_of, thinned
from .simple import LISTED, sampled
from .strategy import Prior, Strategy

#: The model has a say once it has this many results, without hints and with them.
_BLIND, _HINTED = 4, 3
#: Without hints, it also waits until this many configurations have been proposed.
_SPREAD = 8
#: A blind pick is the best of so many draws, from a sample of so many configurations.
_DRAWS, _GLANCED = 100, 2000
#: After this many blind picks, the rest are left to chance.
_OPENERS = 64
#: Without hints, a value that is a power of two is expected to improve a score by this much.
_ROUND = 0.25
#: The model is surer than it should be, so its deviations are widened by this factor.
_WIDENING = 1.5
#: Awaited results are expected to disappoint by so many deviations, if there are at most so many.
#: More of them spread the picks far enough as it is.
_DOUBT, _DOUBTED = 0.5, 10
_MOST_HINTS = 4
#: The most results that the model holds, and that its length scales are fitted to.
_MODELLED, _FITTED = 256, 128
#: The model is fitted again whenever it has grown by this share.
_GROWTH = 0.15
#: Of a space too large to weigh whole, at most and at least so many samples are weighed.
_SAMPLED, _FEWEST = 5000, 200
#: There, the neighbours of this many leaders, and of the best sample, are weighed too.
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
        self._generator = np.random.default_rng(self._rng.getrandbits(64))
        self._glance = pool_of(space, max(_GLANCED, min(evals or 0, LISTED)), self._generator)
        budget = evals or _SPREAD
        self.learns = len(self._glance.rows) > budget or not (
            self._glance.whole or space.listing(min(budget, LISTED)) is not None
        )
        hints = (Hint(prior, encoding, space.default) for prior in priors)
        self._hints = list(islice((hint for hint in hints if hint.leaders), _MOST_HINTS))
        self._round = 0.0 if self._hints else _ROUND
        #: NaN while a result is awaited, and infinite for a failure.
        self._times: dict[Row, float] = {}
        self._samples = (encoding.row(config) for config in sampled(space, self._rng))
        self._allowed: dict[Row, bool] = {}
        #: The places in the pool that have turned out to be taken.
        self._taken: list[int] = []
        self._opening = self._openers()
        self._kernel = Kernel(encoding.widths + [1] * len(self._hints))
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
        self._times[row] = time_ms

    def _is_open(self, row: Row) -> bool:
        if row in self._times:
            return False
        if row not in self._allowed:
            self._allowed[row] = self._encoding.config(row) in self.space
        return self._allowed[row]

    def _openers(self) -> Iterator[Row]:
        """Each hint's best, what the hints like on the whole, and then blind picks."""
        for hint in self._hints:
            yield from islice(filter(self._is_open, hint.leaders), 1)
        if self._hints and self.learns:
            liked = list(dict.fromkeys(row for hint in self._hints for row in hint.leaders[:200]))
            verdict = self._features(liked)[:, -len(self._hints) :].sum(1)
            yield from (liked[index] for index in verdict.argsort(kind="stable")[:16])
        yield from self._spread(self._glance.rows)
        yield from map(tuple, self._generator.permutation(self._glance.rows).tolist())
        if not self._glance.whole:
            yield from self._samples
            yield from map(tuple, self._pool.rows.tolist())

    def _spread(self, rows: Table) -> Iterator[Row]:
        """Picks that have many powers of two and lie far from all before them."""
        features, roundness = self._encoding.features(rows), self._encoding.roundness(rows)
        for _ in range(min(_OPENERS, len(rows))):
            drawn = self._generator.integers(len(rows), size=_DRAWS)
            merit = roundness[drawn]
            if self._times:
                before = self._encoding.features(list(islice(reversed(self._times), _OPENERS)))
                merit += np.linalg.norm(features[drawn, None] - before, axis=2).min(1)
            yield tuple(rows[drawn[merit.argmax()]].tolist())

    @cached_property
    def _pool(self) -> Pool:
        """The configurations that every pick of the model weighs. No blind pick waits for them."""
        pool = self._glance
        if pool.whole or (pool := pool_of(self.space, LISTED, self._generator)).whole:
            return pool
        rows = self._generator.permutation(pool.rows)[:_SAMPLED]
        more = list(islice(self._samples, max(_FEWEST - len(rows), 0)))
        return Pool(np.vstack([rows, self._encoding.table(more)]), whole=False)

    @cached_property
    def _pool_features(self) -> Floats:
        return self._features(self._pool.rows)

    @cached_property
    def _pool_roundness(self) -> Floats:
        return self._encoding.roundness(self._pool.rows)

    def _features(self, rows: Sequence[Row] | Table) -> Floats:
        table = self._encoding.table(rows)
        own = self._encoding.features(table)
        # Halved, a score has about the range of the other features.
        return np.hstack([own, *(hint.opinion(table, own)[:, None] / 2 for hint in self._hints)])

    def _guided(self) -> Row | None:
        if not self.learns or (not self._hints and len(self._times) < _SPREAD):
            return None
        finished = (row for row, time_ms in self._times.items() if not math.isnan(time_ms))
        ranked = sorted(finished, key=self._times.__getitem__)
        if len(ranked) < (_HINTED if self._hints else _BLIND):
            return None
        if self._times[ranked[0]] == self._times[ranked[-1]]:
            return None  # all have failed, so there is nothing to go by
        posterior = self._posterior = self._posterior or self._fit(ranked)
        scores, usual, best = self._scores(self._points)
        posterior.learn(scores, _DOUBT if np.isnan(scores).sum() <= _DOUBTED else 0)

        def gains_of(mean: Floats, variance: Floats, roundness: Floats) -> Floats:
            mean = mean - self._round * (roundness - usual)
            return expected_gain(mean, variance * _WIDENING**2, best)

        gains = gains_of(*posterior.at_candidates(), self._pool_roundness)
        pick, gain = self._best_open(self._pool.rows, gains, self._taken)
        if not self._pool.whole:
            # A sample of a large space holds next to nothing that is near the best.
            centres = ranked[:_CENTRES] + ([pick] if pick else [])
            near = self._encoding.table([row for c in centres for row in self._neighbours(c)])
            gains = gains_of(*posterior.at(self._features(near)), self._encoding.roundness(near))
            pick = self._best_open(near[gains > gain], gains[gains > gain], [])[0] or pick
        return pick

    def _scores(self, rows: list[Row]) -> tuple[Floats, float, float]:
        """The scores less what roundness explains, the mean roundness, and the best whole score."""
        scores = np.array([self._times[row] for row in rows])
        known, roundness = ~np.isnan(scores), self._encoding.roundness(rows)
        scores[known] = scores_of(scores[known])
        usual = float(roundness[known].mean())
        return scores + self._round * (roundness - usual), usual, float(scores[known].min())

    def _best_open(self, rows: Table, gains: Floats, taken: list[int]) -> tuple[Row | None, float]:
        """The open row with the greatest gain. Places that are passed over are added to `taken`."""
        gains[taken] = -math.inf
        while len(taken) < len(rows):
            place = int(gains.argmax())
            if self._is_open(row := tuple(rows[place].tolist())):
                return row, float(gains[place])
            gains[place] = -math.inf
            taken.append(place)
        return None, -math.inf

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
        fitted = thinned(ranked, _FITTED)
        self._kernel.fit(self._features(fitted), self._scores(fitted)[0])
        awaited = [row for row, time_ms in self._times.items() if math.isnan(time_ms)]
        self._points: list[Row] = thinned(ranked, _MODELLED) + awaited
        room = math.ceil(_GROWTH * len(self._points)) + 1
        return Posterior(self._kernel, self._pool_features, self._features(self._points), room)
