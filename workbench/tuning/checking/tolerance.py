"""How far a right kernel may be from the reference, element by element.

Rounding errors in a sum of K terms add up like a random walk: to about u·√K times the size of the
partial sums, where u is the type's unit roundoff. Neither K nor that size shows in the result (a
long sum may cancel to nothing), so `probes` measures both on `expect` itself. This module turns
what is known so far into an interval for each element. docs/explanation/checking.md has the rules.
"""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError
from .. import mapped
from .chunks import in_chunks
from .comparison import Bounds, within
from .numbers import float_info, is_inexact, parts

Sizes = NDArray[np.float64]
Indices = NDArray[np.intp]
Part = Indices | slice

#: Units of roundoff allowed for any result: a driver's own functions may be off by 16 ulp.
_BASE_UNITS = 32
#: Units per √K. A sequential sum's error has a standard deviation of about 0.3.
_WALK_UNITS = 6
#: A small result may have the error of a typical one, up to this share of its own size, or up to
#: this many times its own tolerance.
_SMALL_SHARE, _SMALL_FACTOR = 2.0**-10, 16
#: A result this much more sensitive than large is a tail or has cancelled, and may be lost whole.
_STEEP = 8
#: Further cases look for gross faults. They get this many times the tolerance, and that again if
#: their inputs are invented.
_LENIENCY = 4
#: Steps within this share of a result are taken as one range. Larger ones have nothing between.
_SMALL_STEP = 0.01
#: About so many elements show what is typical.
SAMPLE = 1 << 16


class Standard(NamedTuple):
    """What one output is held to, apart from its own values."""

    #: The types of all inputs.
    input_types: tuple[np.dtype[Any], ...]
    #: The user's rtol and atol.
    chosen: Mapping[str, float]
    #: In a case that the user didn't state, the size of a typical result in the one that they did.
    usual: float | None = None
    #: Whether its inputs are of an invented kind.
    lenient: bool = False


def checked_tolerance(key: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"The tolerance {key} must be a number from 0 up, not {value!r}.")
    return float(value)


def _quantile(values: Sizes, share: float = 0.5) -> float:
    """Of those above zero."""
    values = values[values > 0]
    return float(np.quantile(values, share, method="lower")) if values.size else 0.0


def _of(values: Any, at: Part) -> Any:
    """Some elements of what is either an array, or one value for all."""
    return values[at] if isinstance(values, np.ndarray) and values.ndim else values


def magnitude(values: NDArray[Any]) -> Sizes:
    """Flat, and zero where a value is not finite."""
    size: Sizes = np.abs(values.reshape(-1).astype(np.result_type(values, np.float64), copy=False))
    size[~np.isfinite(size)] = 0
    return size


def roundoff(types: Iterable[np.dtype[Any]]) -> float:
    """That of the arithmetic, which is taken to be float32 unless every float type is double."""
    is_double = {float_info(dtype).bits == 64 for dtype in types if is_inexact(dtype)} == {True}
    return 2.0**-53 if is_double else 2.0**-24


def interval(centre: NDArray[Any], margin: Sizes, dtype: np.dtype[Any]) -> Bounds:
    """Around wide values, in the output's own type. So a narrow result may round either way."""
    rounded = centre.astype(dtype, order="C")
    if not is_inexact(dtype):
        limits, slack = np.iinfo(dtype), np.floor(margin)
        below = np.minimum(slack, rounded.astype(np.float64) - limits.min).astype(dtype)
        above = np.minimum(slack, limits.max - rounded.astype(np.float64)).astype(dtype)
        return Bounds(rounded, rounded - below, rounded + above)
    info = float_info(dtype)
    # A device may flush subnormals to zero; for narrow types that would be too generous.
    tiny = info.smallest_normal if info.bits >= 32 else info.smallest_subnormal
    reach = margin[:, None] + float(tiny)
    finite = np.isfinite(parts(rounded))
    low, high = rounded.copy(), rounded.copy()
    for bound, edge in ((low, parts(centre) - reach), (high, parts(centre) + reach)):
        clipped = edge.clip(float(info.min), float(info.max), out=edge)
        np.copyto(parts(bound), clipped.astype(info.dtype), where=finite)
    return Bounds(rounded, low, high)


class _Overview(NamedTuple):
    """What the rules need to know of a whole output."""

    typical: float
    #: One element in a thousand is smaller than this.
    rare: float
    #: Whether it holds counts or places, which even a float holds exactly.
    is_whole: bool


class Tolerance:
    """All that is known of how one plain output is computed. Its arrays are flat.

    Call its methods with NumPy's floating-point warnings off.
    """

    def __init__(
        self,
        expected: NDArray[Any],
        dtype: np.dtype[Any],
        standard: Standard,
        terms: Sizes | float,
        sampled: int | None = None,
        overview: _Overview | None = None,
    ) -> None:
        """What is typical is given by `overview`, or else seen in the first `sampled` elements."""
        self.shape, self.expected = expected.shape, expected.reshape(-1)
        self.dtype, self.standard = dtype, standard
        self.roundoff = roundoff((dtype, *standard.input_types))
        #: The number of terms in each element's sum.
        self.terms: Sizes | float = np.maximum(terms, 1)
        #: How many of the arrays that `expect` is given may be views of one input.
        self.views = 1
        #: In a case that the user didn't state, the elements of which `expect` says nothing firm.
        self.unjudged = None if standard.usual is None else self._unrepresentable()
        #: How many elements have followed the breaking of a tie.
        self.tied = 0
        self._sensitivity: Sizes | None = None
        self._is_steep = np.zeros(self.expected.size, bool)
        self._small_steps: Sizes | float = 0.0
        self._large_steps: list[tuple[Indices, NDArray[Any]]] = []
        self._sample = slice(0, sampled, (sampled or self.expected.size) // SAMPLE * 2 + 1)
        self._is_part = overview is not None
        self._overview = overview or self._look_over()

    def like(self, expected: NDArray[Any]) -> "Tolerance":
        """For other elements of the output that this is a sample of."""
        return Tolerance(expected, self.dtype, self.standard, self.terms, overview=self._overview)

    @property
    def judged_share(self) -> float:
        return 1 if self.unjudged is None else 1 - float(self.unjudged.mean())

    def _unrepresentable(self) -> NDArray[np.bool_]:
        if is_inexact(self.dtype):
            return np.asarray(~(np.abs(self.expected) < 0.99 * float(float_info(self.dtype).max)))
        # A float that fits no integer has become the least one.
        lost = self.expected == np.iinfo(np.int64).min
        return np.asarray(lost | (self.expected != self.expected.astype(self.dtype)))

    def _own(self, at: Part) -> Sizes:
        """The size that each element's rounding errors are in proportion to."""
        size = magnitude(self.expected[at])
        return size if self._sensitivity is None else np.maximum(size, self._sensitivity[at])

    def _look_over(self) -> _Overview:
        sample, own = self.expected[self._sample], self._own(self._sample)
        is_still = self._sensitivity is not None and not self._sensitivity[self._sample].any()
        is_whole = is_still and own.max() < 1 << 22 and np.array_equal(sample, np.rint(sample))
        return _Overview(_quantile(own), _quantile(magnitude(sample), 0.001), bool(is_whole))

    @property
    def typical(self) -> float:
        return self._overview.typical

    def note_sensitivity(self, sensitivity: Sizes) -> None:
        """The change in each element per relative change in the values that it is made from."""
        self._sensitivity = sensitivity
        if not self._is_part:
            self._overview = self._look_over()

    def credible(self, slope: Sizes, at: Part, most: float) -> Sizes:
        """One sample of the sensitivity, less what is over `most` times a result and so a step."""
        size = np.abs(self.expected[at])
        slope[slope > most * np.maximum(size, self.typical)] = 0
        self._is_steep[at] |= slope >= _STEEP * size
        return slope

    def _allowed(self, units: Sizes | float, own: Sizes, at: Part) -> Sizes:
        """`units` of each element's own size, or of the typical size where that is fair."""
        typical, rare, _ = self._overview
        if self.standard.lenient:
            return units * np.maximum(own, max(typical, self.standard.usual or 0))
        floor = np.maximum(own, rare)
        floor *= np.maximum(_SMALL_SHARE / units, _SMALL_FACTOR)
        if self._sensitivity is not None:
            np.putmask(floor, (self._sensitivity[at] == 0) | self._is_steep[at], typical)
        np.maximum(np.minimum(floor, typical, out=floor), own, out=floor)
        return np.asarray(np.multiply(floor, units, out=floor))

    def _arithmetic(self, own: Sizes, at: Part) -> Sizes:
        terms = _of(self.terms, at)
        units = self.roundoff * (_BASE_UNITS + _WALK_UNITS * np.sqrt(terms))
        units = units * (1 if self.standard.usual is None else _LENIENCY)
        if self.standard.lenient:
            # Where terms are alike, their roundings may all go one way.
            drift = np.minimum(self.roundoff * terms / 2, 2.0**-5) * magnitude(self.expected[at])
            return np.asarray(self._allowed(_LENIENCY * units, own, at) + drift)
        allowed = self._allowed(units, own, at)
        return np.minimum(allowed, 0.25) if self._overview.is_whole else allowed

    def _narrow(self, own: Sizes, at: Part) -> Sizes | float:
        """For intermediate results in 16 bits, which a kernel with a narrow output may have."""
        if float_info(self.dtype).bits >= 32:
            return 0.0
        inputs = [float_info(t) for t in self.standard.input_types if is_inexact(t)]
        halves = [float(i.eps) / 2 for i in (*inputs, float_info(self.dtype)) if i.bits == 16]
        narrow = max(halves, default=2.0**-11)
        if all(info.bits < 32 for info in inputs):  # each term may be rounded
            return self._allowed(3 * narrow, own, at)
        if any(info.bits < 32 for info in inputs):
            return 3 * narrow * own
        one_term = own * np.minimum(2 / np.sqrt(_of(self.terms, at)), 1)
        return np.asarray(2 * narrow * np.maximum(magnitude(self.expected[at]), one_term))

    def _margin(self, at: Part) -> Sizes:
        chosen, usual, own = self.standard.chosen, self.standard.usual, self._own(at)
        margin = np.zeros(own.shape)
        if is_inexact(self.dtype) and (not chosen or usual is not None):
            margin = self._arithmetic(own, at) + self._narrow(own, at)
        if "atol" in chosen:
            # An absolute tolerance was chosen for the stated results, and grows with larger ones.
            growth = np.maximum(own / usual, 1) if usual and is_inexact(self.dtype) else 1
            relative = chosen.get("rtol", 0) * magnitude(self.expected[at])
            margin = np.maximum(margin, chosen["atol"] * growth + relative)
        elif chosen.get("rtol"):
            margin = np.maximum(margin, self._allowed(chosen["rtol"], own, at))
        return np.asarray(np.maximum(margin, _of(self._small_steps, at)))

    def bounds(self) -> Bounds:
        if not (is_inexact(self.dtype) or self.standard.chosen or np.any(self._small_steps)):
            return Bounds(*[self.expected.astype(self.dtype).reshape(self.shape)] * 3)
        found = [mapped.empty(self.expected.shape, self.dtype) for _ in Bounds._fields]

        def fill(at: slice) -> None:
            own = interval(self.expected[at], self._margin(at), self.dtype)
            for whole, part in zip(found, own, strict=True):
                whole[at] = part
                mapped.release(whole[at])

        in_chunks(self.expected.size, fill)
        return Bounds(*(array.reshape(self.shape) for array in found))

    def note_alternative(self, values: NDArray[Any]) -> None:
        """Take in other results that are as right as the expected ones."""
        values = values.reshape(-1)
        gap = np.abs(values - self.expected)
        if is_inexact(self.dtype):
            gap[gap <= self._margin(slice(None)) * (float_info(self.dtype).bits < 32)] = 0
        places = np.flatnonzero(gap)
        self._large_steps.append((places, values[places]))

    def note_steps(
        self, reached: NDArray[Any], shake: float, start: NDArray[Any] | None = None
    ) -> int:
        """Take in what `expect` gave when shaken by this share. Returns how many elements jumped.

        A jump is a change too large to have come from a slope. `start` is the alternative that
        was shaken, if it was one.
        """
        before = self.expected if start is None else start.reshape(-1)
        reached, change = reached.reshape(-1), np.zeros(self.expected.size)

        def measure(at: slice) -> None:
            wide = np.result_type(reached, float)
            gap = np.abs(np.subtract(reached[at], before[at], dtype=wide))
            if is_inexact(self.dtype):
                gap[gap <= np.maximum(4 * shake * self._own(at), self._margin(at))] = 0
            else:  # a float may be too coarse for the difference
                gap = np.maximum(gap, reached[at] != before[at])
            change[at] = gap

        in_chunks(change.size, measure)
        jumped = np.flatnonzero(change)
        if self.unjudged is not None:
            self.unjudged[jumped] = True
            return jumped.size
        jumped = jumped[np.isfinite(change[jumped])]
        most = _SMALL_STEP * np.maximum(self._own(jumped), self.typical) * (shake > 0)
        if (large := jumped[change[jumped] > most]).size:
            self._large_steps.append((large, reached[large]))
        if large.size < jumped.size:
            change[large] = 0
            self._small_steps = np.fmax(self._small_steps, np.nan_to_num(change, posinf=0))
        return jumped.size

    def excess(self, got: NDArray[Any], at: Indices) -> Sizes:
        """How many times their margins these elements are off."""
        error = np.abs(got[at].astype(self.expected.dtype) - self.expected[at])
        return np.asarray(error / self._margin(at))

    def unexplained(self, got: NDArray[Any], at: Indices) -> Indices:
        """Those of these elements that nothing known so far accounts for. `at` is in order."""
        if self.unjudged is not None:
            at = at[~self.unjudged[at]]
        if not at.size:
            return at
        at = at[~within(got[at], interval(self.expected[at], self._margin(at), self.dtype))]
        for indices, values in self._large_steps:
            shared, own, theirs = np.intersect1d(at, indices, True, return_indices=True)
            if shared.size:
                reach = self._margin(shared)
                if is_inexact(self.dtype):
                    reach = reach + _BASE_UNITS * self.roundoff * np.abs(values[theirs])
                near = within(got[shared], interval(values[theirs], reach, self.dtype))
                at = np.delete(at, own[near])
        return at

    def lean(self, got: NDArray[Any]) -> tuple[str, NDArray[np.bool_]] | None:
        """The one way in which a narrow output is always rounded, and the elements that show it.

        Each such element is within its margin, so only all of them together give it away.
        """
        if not is_inexact(self.dtype) or self.standard.chosen:
            return None
        if (info := float_info(self.dtype)).bits >= 32:
            return None
        every = slice(None)
        value, nearest = (a.astype(self.dtype).astype(np.float64) for a in (got, self.expected))
        clear = np.abs(self.expected - nearest) > self._arithmetic(self._own(every), every)
        clear &= np.isfinite(nearest) & (np.abs(nearest) >= float(info.smallest_normal))
        off = clear & (value != nearest)
        if np.unique(self.expected[off][:4096]).size < 24:
            return None
        error = (value - self.expected)[clear]
        spacing = float(info.eps) * 2.0 ** np.floor(np.log2(np.abs(self.expected[clear])))
        ways = {"towards zero": -np.sign(self.expected[clear]), "down": -1, "up": 1}
        for way, sign in ways.items():
            if np.mean((error * sign > 0) & (np.abs(error) < spacing)) >= 0.99:
                return way, off
        return None
