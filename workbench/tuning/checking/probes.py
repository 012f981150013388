"""Experiments on `expect` that show how far rounding could move its results.

Each runs it on slightly changed inputs, and tells the outputs' `Tolerance`s what came of that. An
`expect` that raises for such inputs just teaches nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError
from .chunks import CHUNK, in_chunks
from .expectation import Expect, Widening
from .fields import Arrays
from .numbers import float_info, is_inexact, parts, wide_type
from .rounding import Rounding
from .tolerance import Indices, Sizes, Tolerance, magnitude, roundoff
from .traced import Tracing

#: Far too small to cross a step that an input doesn't lie on, and far above float64's own noise.
SHAKE = 2.0**-36
#: In a survey, a response this many times the result's size may be a step, and isn't believed.
_SUSPECT = 1 << 10
#: In units of roundoff, by turns. The largest is for a step behind a long sum.
_ROUNDINGS = (128, 4, 32)
Disturbance = Callable[[NDArray[Any]], object]


@lru_cache(2)
def _factors(amplitude: float, seed: int, period: int) -> NDArray[np.float64]:
    """Drawing numbers costs more than `expect`, so each use reads this table from a new place."""
    return 1 + amplitude * np.random.default_rng([seed, 1]).standard_normal(3 * period)


def _by_place(amplitude: float, seed: int, period: int) -> Disturbance:
    """Multiplies by factors near 1. Equal seeds give equal patterns to equal series of calls."""
    rng, factors = np.random.default_rng(seed), _factors(amplitude, seed, period)

    def disturb(array: NDArray[Any]) -> None:
        table = factors[rng.integers(period) :]
        if not array.flags.c_contiguous or (period < CHUNK and array.size > period):
            array *= np.resize(table, array.shape)
            return
        flat = array.reshape(-1)

        def multiply(piece: slice) -> None:
            start = piece.start // CHUNK * 7919 % CHUNK
            flat[piece] *= table[start : start + piece.stop - piece.start]

        in_chunks(flat.size, multiply)

    return disturb


def _by_value(amplitude: float, seed: int) -> Disturbance:
    """Like rounding, it keeps equal numbers equal and leaves whole numbers alone."""
    odd = np.random.default_rng(seed).integers(1 << 63, dtype=np.uint64) * np.uint64(2) | 1

    def disturb(array: NDArray[Any]) -> None:
        bits = np.array(array, ndmin=1).view(np.uint64)
        bits ^= bits >> 32
        bits *= odd
        noise = (bits.view(np.int64) * 2.0**-64).reshape(array.shape)  # from -1/2 to 1/2
        noise += np.copysign(0.5, noise)
        is_exact = (array == np.rint(array)) & (np.abs(array) < 1 << 24)
        array *= np.where(is_exact, 1, 1 + amplitude * noise)

    return disturb


def _disturbed(value: Any, disturb: Disturbance) -> Any:
    """A scalar argument, or the tuple of a vector or a struct."""
    if isinstance(value, tuple):
        return tuple(_disturbed(item, disturb) for item in value)
    if not isinstance(value, (float, complex)):
        return value
    disturb(parts(array := np.array([value])))
    return array.item()


class Probes:
    """Call its methods with NumPy's floating-point warnings off."""

    def __init__(self, expect: Expect, tolerances: Mapping[str, Tolerance]) -> None:
        self._expect = expect
        self._tolerances = tolerances
        self._stated = any(t.standard.usual is None for t in tolerances.values())
        self._floats = {p: t for p, t in tolerances.items() if is_inexact(t.dtype)}
        self._period = min(CHUNK, max(4096, *(2 * a.size for a in expect.leaves.values()), 0))
        self._types = [d for t in tolerances.values() for d in (t.dtype, *t.standard.input_types)]
        self._rng = np.random.default_rng(0)
        self._slopes = 0
        #: Two estimates of each sensitivity: to the intermediate results too, and to the inputs.
        self._traced: dict[str, Sizes] = {}
        self._surveyed: dict[str, Sizes] = {}
        #: The results of a reference in torch, for each other way in which it may round.
        self._alternatives: dict[Rounding, Arrays] = {}
        #: Whether `expect` is known to ask for places that ties leave open.
        self.has_ties = False

    def _seed(self) -> int:
        return int(self._rng.integers(1 << 62))

    def _run(
        self,
        inputs: Arrays,
        disturb: Disturbance,
        tracing: Tracing | None,
        rounding: Rounding = Rounding.MEANT,
    ) -> Arrays:
        """`inputs` are changed in place."""
        for array in inputs.values():
            if is_inexact(array.dtype):
                disturb(parts(array))
        scalars = {n: _disturbed(v, disturb) for n, v in self._expect.input_set.scalars.items()}
        results = self._expect(inputs, scalars, tracing, rounding=rounding)
        self.has_ties |= bool(tracing and tracing.met_ties)
        return results

    def _changed(self, results: Arrays, path: str) -> NDArray[np.bool_]:
        expected, after = self._floats[path].expected, results[path].reshape(-1)
        changed = np.empty(after.size, bool)

        def compare(at: slice) -> None:
            changed[at] = np.abs(after[at] - expected[at]) > 1e-13 * np.abs(expected[at])

        in_chunks(after.size, compare)
        return changed

    def _add_slopes(
        self, root: Sizes, count: int, path: str, ends: Sequence[Arrays], most: float
    ) -> None:
        """Add the slope between `ends` to `root`, the root mean square of `count` samples."""
        tolerance, (near, far) = self._floats[path], (end[path].reshape(-1) for end in ends)

        def add(at: slice) -> None:
            slope = tolerance.credible(magnitude(far[at] - near[at]) / SHAKE, at, most)
            root[at] = magnitude(np.sqrt((count * root[at] ** 2 + slope**2) / (count + 1)))

        in_chunks(root.size, add)

    def survey(self, inputs: Arrays) -> None:
        """A first estimate of the sums' lengths and sizes, from three runs. It spoils `inputs`."""
        floats = {path: array for path, array in inputs.items() if is_inexact(array.dtype)}
        with suppress(InputError):
            if floats and self._floats:
                # An `inout` is more likely added to the sums than multiplied in them.
                outputs = self._expect.rewritten
                self._fan_out(inputs, max(floats, key=lambda p: (p not in outputs, floats[p].size)))
        self.shake(inputs)

    def shake(self, inputs: Arrays, samples: int = 2) -> None:
        """The part of a survey that finds the sums' sizes."""
        self._surveyed = {path: np.zeros(t.expected.size) for path, t in self._floats.items()}
        read = (dtype for t in self._floats.values() for dtype in t.standard.input_types)
        with suppress(InputError):
            before = {path: t.expected for path, t in self._floats.items()}
            for count in range(samples * any(map(is_inexact, read))):
                after = self._run(inputs, _by_place(SHAKE, self._seed(), self._period), None)
                for path, root in self._surveyed.items():
                    self._add_slopes(root, count, path, (before, after), _SUSPECT)
                before = after
        for path, tolerance in self._floats.items():
            tolerance.note_sensitivity(self._surveyed[path])

    def _fan_out(self, inputs: Arrays, name: str) -> None:
        """The number of outputs that one element feeds tells how many feed each output."""
        array = inputs[name]
        middle = tuple(extent // 2 for extent in array.shape)
        original = array[middle]
        array[middle] = original * 1.25 or 0.25
        results = self._expect(inputs)
        array[middle] = original
        for path, tolerance in self._floats.items():
            fed = np.count_nonzero(self._changed(results, path))
            share = tolerance.views * array.size / results[path].size
            tolerance.terms = np.maximum(tolerance.terms, fed * share)

    def slopes(self) -> None:
        """One more sample of the sensitivity, now to the intermediate results as well.

        Two shakes in one direction lie on one side of any step, so their difference is all slope.
        """
        seed = self._seed()

        def run(amplitude: float) -> Arrays:
            tracing = Tracing(_by_place(amplitude / 2, seed + 1, CHUNK // 8))
            return self._run(
                self._expect.inputs(), _by_place(amplitude, seed, self._period), tracing
            )

        with suppress(InputError):
            if self._floats:
                ends = run(SHAKE), run(2 * SHAKE)
                for path, tolerance in self._floats.items():
                    root = self._traced.setdefault(path, np.zeros(tolerance.expected.size))
                    self._add_slopes(root, self._slopes, path, ends, _SUSPECT << 14)
                    tolerance.note_sensitivity(np.maximum(root, self._surveyed[path]))
                self._slopes += 1

    def _largest(self) -> float:
        """What a kernel's intermediate results can hold: the most that its widest buffer can."""
        found = [float_info(dtype) for dtype in self._types if is_inexact(dtype)]
        return max((float(info.max) for info in found if info.bits > 8), default=3.4e38)

    def roundings(self, turn: int) -> None:
        """Round everything one way and then the other, to find the results that lie at a step."""
        shake, seed = roundoff(self._types) * _ROUNDINGS[turn % len(_ROUNDINGS)], self._seed()
        largest = np.inf if self._stated else self._largest()
        for amplitude in (shake, -shake):
            rounded = _by_value(amplitude, seed)

            def disturb(array: NDArray[Any], rounded: Disturbance = rounded) -> None:
                rounded(array)
                np.multiply(array, np.inf, out=array, where=np.abs(array) > largest)

            with suppress(InputError):
                tracing = Tracing(disturb, loose_casts=not self._stated)
                for way, starts in {Rounding.MEANT: {}, **self._alternatives}.items():
                    results = self._run(self._expect.inputs(), rounded, tracing, way)
                    for path, reached in results.items():
                        self._tolerances[path].note_steps(reached, shake, starts.get(path))

    def other_roundings(self) -> None:
        """Allow for a kernel that rounds its intermediate results where torch would."""
        for way in sorted(self._expect.roundings - self._alternatives.keys()):
            with suppress(InputError):
                self._alternatives[way] = self._expect(self._expect.inputs(), rounding=way)
                for path, values in self._alternatives[way].items():
                    self._tolerances[path].note_alternative(values)

    def ties(self, answer: NDArray[Any] | None = None) -> None:
        """Break ties at random, or in favour of the places that a kernel gave as its `answer`."""

        def run(sign: int) -> None:
            def precedence(rows: NDArray[Any]) -> NDArray[Any]:
                keys, length = self._rng.random(rows.shape), rows.shape[-1]
                if answer is not None and answer.size % (count := rows.size // length) == 0:
                    places = np.nan_to_num(answer.real.astype(float)).clip(0, length - 1)
                    places = places.astype(np.intp).reshape(count, -1)
                    ranks = np.arange(-places.shape[1], 0)
                    np.put_along_axis(keys.reshape(count, length), places, ranks, axis=1)
                return keys * sign  # an order may be read from either end

            tracing = Tracing(precedence=precedence)
            for path, reached in self._expect(self._expect.inputs(), None, tracing).items():
                tolerance = self._tolerances[path]
                tolerance.tied = max(tolerance.tied, tolerance.note_steps(reached, 0))

        with suppress(InputError):
            for sign in (1, -1) if self.has_ties else ():
                run(sign)

    def long_sums(self, path: str, got: NDArray[Any], at: Indices) -> None:
        """Find out whether these elements are sums long enough to be as far off as they are.

        Only an element that is made of many inputs follows a change in a small share of them.
        """
        if path not in self._floats or self._floats[path].standard.chosen:
            return
        tolerance, count = self._floats[path], sum(a.size for a in self._expect.leaves.values())
        terms = np.broadcast_to(tolerance.terms, tolerance.expected.shape)[at]
        needed = (tolerance.excess(got, at) * (np.sqrt(terms) + 6)) ** 2
        if not (needed := needed[needed <= count]).size:
            return
        follows = np.ones(tolerance.expected.size, bool)
        with suppress(InputError):
            for _ in range(2):
                inputs = self._expect.inputs()
                for flat in (array.reshape(-1) for array in inputs.values()):
                    picks = self._rng.binomial(flat.size, 1 / (3 * needed.max()))
                    some, others = self._rng.integers(flat.size, size=(2, picks))
                    flat[some] = flat[some] * 1.001 if is_inexact(flat.dtype) else flat[others]
                follows &= self._changed(self._expect(inputs), path)
            tolerance.terms = np.maximum(tolerance.terms, np.where(follows, needed.max(), 0))

    def other_widths(self) -> None:
        """Allow for what `expect` leaves open about integers that outgrow their type."""
        expect = self._expect
        types = {array.dtype for array in expect.leaves.values()}

        def run(widening: Widening) -> Arrays:
            return expect(expect.inputs(widening), widening=widening)

        with suppress(InputError):  # uint32 may or may not be meant to wrap
            if np.dtype(np.uint32) in types and not expect.has_long_output:
                for path, reached in run(expect.widest).items():
                    self._tolerances[path].note_steps(reached, 0)
        with suppress(InputError):  # `expect` itself may have overflowed
            if not self._stated and any(dtype.kind in "iu" for dtype in types):
                for path, exact in run(_as_floats).items():
                    tolerance = self._tolerances[path]
                    assert tolerance.unjudged is not None
                    gap = np.abs(exact.reshape(-1) - tolerance.expected.astype(complex))
                    tolerance.unjudged |= gap > 1 + 1e-3 * np.abs(tolerance.expected)


def _as_floats(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return wide_type(dtype if is_inexact(dtype) else np.dtype(np.float64))
