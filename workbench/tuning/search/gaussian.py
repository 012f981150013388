"""Gaussian-process regression, small and quick enough to run between two trials."""

import math
from collections.abc import Sequence

import numpy as np

from .encoding import Floats

_STEPS = 15


class Kernel:
    """Matérn 3/2 plus noise. Each run of `widths` features shares a length scale."""

    def __init__(self, widths: Sequence[int]) -> None:
        count = len(widths)
        self._runs = np.repeat(np.arange(count), widths)
        # Logarithms of each run's weight (1 / length²), of the signal and of the noise. Each has a
        # normal prior of deviation 1, without which ten points would be fitted by nonsense.
        self._centre = np.log([*[4 / max(count, 1)] * count, 1, 0.02])
        self._logs = self._centre.copy()

    @property
    def signal(self) -> float:
        return math.exp(self._logs[-2])

    @property
    def noise(self) -> float:
        return math.exp(self._logs[-1]) + 1e-3

    def scaled(self, features: Floats) -> Floats:
        """Features in units of their length scales, as `between` takes them."""
        return np.multiply(features, np.exp(self._logs[self._runs] / 2), dtype=np.float32)

    def between(self, a: Floats, b: Floats, b_squares: Floats | None = None) -> Floats:
        distance = _distances(a, b, b_squares)
        covariance: Floats = np.exp(-distance)
        distance += 1
        distance *= self.signal
        covariance *= distance
        return covariance

    def fit(self, features: Floats, scores: Floats) -> None:
        """Climb the posterior of the scales, going on from the last fit.

        Each step follows only the gradient's sign and has a length of its own, which grows while
        the sign holds (Rprop). That needs no line search.
        """
        lengths, before = np.full(len(self._logs), 0.3), np.zeros(len(self._logs))
        for _ in range(_STEPS):
            direction = np.sign(self._gradient(features, scores))
            lengths *= np.choose((direction * before).astype(int) + 1, (0.5, 1, 1.2))
            self._logs += direction * np.minimum(lengths, 1)
            before = direction

    def _gradient(self, features: Floats, scores: Floats) -> Floats:
        x = features * np.exp(self._logs[self._runs] / 2)
        distance = _distances(x, x, None)
        decay = self.signal * np.exp(-distance)
        covariance = decay * (1 + distance)
        inverse = np.linalg.inv(covariance + self.noise * np.eye(len(x)))
        alpha = inverse @ scores
        misfit = (np.outer(alpha, alpha) - inverse) / 2
        pull = misfit * decay
        by_weight = -3 * (pull.sum(1) @ x**2 - ((pull @ x) * x).sum(0))
        by_rest = (misfit * covariance).sum(), np.trace(misfit) * math.exp(self._logs[-1])
        by_run = np.bincount(self._runs, by_weight)
        return np.asarray(np.append(by_run, by_rest) + self._centre - self._logs, float)


def _distances(a: Floats, b: Floats, b_squares: Floats | None) -> Floats:
    """√3 times the distance between each row of `a` and each of `b`."""
    squares = (-6 * a) @ b.T
    squares += 3 * (a * a).sum(1)[:, None]
    squares += 3 * ((b * b).sum(1) if b_squares is None else b_squares)
    np.maximum(squares, 0, out=squares)
    return np.sqrt(squares, out=squares)


class Posterior:
    """What some points imply for a fixed set of candidates. Adding a point costs one pass.

    A point narrows the uncertainty around it even before its score is known. That is what spreads
    the members of a batch.
    """

    def __init__(self, kernel: Kernel, candidates: Floats, points: Floats, room: int) -> None:
        self._kernel = kernel
        self._candidates = kernel.scaled(candidates)
        self._squares = (self._candidates**2).sum(1)
        self._points = kernel.scaled(points)
        count = len(points)
        wide = self._points.astype(float)
        own = kernel.between(wide, wide) + kernel.noise * np.eye(count)
        self._cross = np.empty((count + room, len(candidates)), np.float32)
        self._cross[:count] = kernel.between(self._points, self._candidates, self._squares)
        #: The inverse of the Cholesky factor of the points' own covariance.
        self._whiten = np.zeros((count + room, count + room))
        self._whiten[:count, :count] = np.linalg.inv(np.linalg.cholesky(own))
        explained = self._whiten[:count, :count].astype(np.float32) @ self._cross[:count]
        self._variance = kernel.signal - np.einsum("ij,ij->j", explained, explained)
        self._weights = np.zeros(count)

    @property
    def full(self) -> bool:
        return len(self._points) == len(self._cross)

    def add(self, features: Floats) -> None:
        count, point = len(self._points), self._kernel.scaled(features[None])
        self._points = np.vstack([self._points, point])
        own = self._kernel.between(self._points.astype(float), point.astype(float))[:, 0]
        self._cross[count] = self._kernel.between(point, self._candidates, self._squares)
        whiten = self._whiten[:count, :count]
        shared = whiten @ own[:count]
        left = math.sqrt(max(own[count] + self._kernel.noise - shared @ shared, 1e-6))
        self._whiten[count, : count + 1] = np.append(-shared @ whiten, 1) / left
        new = self._whiten[count, : count + 1].astype(np.float32) @ self._cross[: count + 1]
        self._variance -= new * new

    def learn(self, scores: Floats, doubt: float = 0.0) -> None:
        """Take a score for each point: NaN while it isn't known.

        Such a point is taken to come out `doubt` deviations worse than the others predict.
        """
        awaited, scores = np.isnan(scores), np.nan_to_num(scores)
        whiten = self._whiten[: len(scores), : len(scores)]
        precision = whiten[:, awaited].T @ whiten
        covariance = np.linalg.inv(precision[:, awaited])
        scores[awaited] = doubt * np.sqrt(covariance.diagonal()) - covariance @ precision @ scores
        self._weights = whiten @ scores @ whiten

    def at_candidates(self) -> tuple[Floats, Floats]:
        """The mean and the variance."""
        return self._weights.astype(np.float32) @ self._cross[: len(self._points)], self._variance

    def at(self, features: Floats) -> tuple[Floats, Floats]:
        count = len(self._points)
        cross = self._kernel.between(self._points, self._kernel.scaled(features))
        explained = self._whiten[:count, :count] @ cross
        return self._weights @ cross, self._kernel.signal - (explained**2).sum(0)


def expected_gain(mean: Floats, variance: Floats, best: float) -> Floats:
    """The logarithm of the expected improvement on `best`, where lower scores are better."""
    deviation = np.sqrt(np.maximum(variance, 1e-6))
    z = (best - mean) / deviation
    place = np.clip((z - _LEAST_Z) * 10, 0, len(_Z) - 1.001, dtype=np.float32)
    below = place.astype(np.intp)
    gain: Floats = np.log(deviation) + _LOG_GAIN[below] + _SLOPE[below] * (place - np.floor(place))
    return gain


# NumPy has no error function, and a table is quicker than one anyway.
_LEAST_Z = -20
_Z = _LEAST_Z + np.arange(401) / 10
_LOG_GAIN = np.log(
    [z * math.erfc(-z / 2**0.5) / 2 + math.exp(-z * z / 2) / math.tau**0.5 for z in _Z]
).astype(np.float32)
_SLOPE = np.diff(_LOG_GAIN)
