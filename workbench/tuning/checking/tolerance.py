"""How far a right kernel may be from the reference, element by element.

Rounding errors in a sum of K terms add up like a random walk: to about u·√K times the size of the
partial sums, where u is the type's unit roundoff. Neither K nor that size shows in the result (a
long sum may cancel to nothing), so both are measured on the reference itself:

- Changing one input element shows how many outputs it feeds, and from that follows K.
- Shaking all inputs by a small relative amount shows how strongly each output answers. For a sum
  that is the root of its squared terms, whatever they cancel to.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError
from .chunks import CHUNK, in_chunks
from .comparison import Bounds
from .numbers import float_info, is_inexact, parts

Arrays = dict[str, NDArray[Any]]

#: Units of roundoff allowed for any result: OpenCL's own functions may be off by 16 ulp.
_BASE_UNITS = 32
#: Units per √K. A sequential sum's error has a standard deviation of about 0.3.
_WALK_UNITS = 6
#: Units of a type narrower than float32, for rounding the result and a step or two before it.
_NARROW_UNITS = 3
_SHAKE = 2.0**-16
_SMALL_PROBLEM = 1 << 22


class Conditioning(NamedTuple):
    """What is known of how one output is computed."""

    terms: float
    #: Per element, the change in the output per relative change in the inputs.
    response: NDArray[np.float64] | None = None


def probe(
    reference: Callable[[], Arrays], inputs: Arrays, expected: Arrays
) -> dict[str, Conditioning]:
    """Measure each float output of `reference`, which reads `inputs`. They are changed in place."""
    floats = [array for array in inputs.values() if is_inexact(array.dtype)]
    results = {name: array for name, array in expected.items() if is_inexact(array.dtype)}
    longest = max((array.size for array in inputs.values()), default=1)
    found = {name: Conditioning(longest / array.size) for name, array in results.items()}
    if not floats or not results:
        return found
    small = sum(array.size for array in (*floats, *results.values())) <= _SMALL_PROBLEM
    try:
        for array in floats if small else [max(floats, key=np.size)]:
            for name, fed in _fan_out(reference, array, results).items():
                found[name] = Conditioning(
                    max(found[name].terms, fed * array.size / results[name].size)
                )
        responses = _responses(reference, floats, results, 8 if small else 2)
    except InputError:  # the reference accepts only the very inputs that it was written for
        return found
    return {name: Conditioning(found[name].terms, responses[name]) for name in results}


def _fan_out(
    reference: Callable[[], Arrays], array: NDArray[Any], results: Arrays
) -> dict[str, int]:
    middle = tuple(extent // 2 for extent in array.shape)
    original = array[middle]
    array[middle] = original * 1.25 or 0.25
    changed = reference()
    array[middle] = original
    return {
        name: int(np.count_nonzero(np.abs(changed[name] - result) > 1e-13 * np.abs(result)))
        for name, result in results.items()
    }


def _responses(
    reference: Callable[[], Arrays], floats: list[NDArray[Any]], results: Arrays, draws: int
) -> Arrays:
    rng = np.random.default_rng(0)
    period = min(CHUNK, max(4096, *(array.size for array in floats)))
    # Drawing numbers costs more than the reference, so each shake reads one table from a new place.
    factors = 1 + _SHAKE * rng.standard_normal(3 * period)
    squares = {name: np.zeros(result.shape) for name, result in results.items()}
    before = results
    for _ in range(draws):
        for array in floats:
            _shake(array.reshape(-1), factors[rng.integers(period) :])
        after = reference()
        for name in results:
            squares[name] += np.abs(after[name] - before[name]) ** 2
        before = after
    return {name: np.sqrt(total / draws) / _SHAKE for name, total in squares.items()}


def _shake(flat: NDArray[Any], factors: NDArray[np.float64]) -> None:
    def multiply(piece: slice) -> None:
        start = piece.start // CHUNK * 7919 % CHUNK
        flat[piece] *= factors[start : start + piece.stop - piece.start]

    in_chunks(flat.size, multiply)


def _typical(values: NDArray[Any], size: NDArray[Any]) -> float:
    """The median of the finite values, from a sample if there are many.

    A zero is left out only where the result's `size` is zero too. Otherwise the few elements that
    a shake moves over a step in the reference would speak for all that didn't move.
    """
    stride = values.size // 65536 * 2 + 1
    sample = values.reshape(-1)[::stride]
    sample = sample[np.isfinite(sample) & ((sample != 0) | (size.reshape(-1)[::stride] != 0))]
    return float(np.median(sample)) if sample.size else 0.0


def _units(dtype: np.dtype[Any], others: Iterable[np.dtype[Any]], terms: float) -> float:
    """The relative tolerance. Sums are taken to be in float32 unless every type is double."""
    roundoffs = [float(float_info(t).eps) / 2 for t in (dtype, *others) if is_inexact(t)]
    summing = min(max(roundoffs), 2.0**-24)
    narrow = _NARROW_UNITS * roundoffs[0] if roundoffs[0] > summing else 0
    return summing * (_BASE_UNITS + _WALK_UNITS * math.sqrt(max(terms, 1))) + narrow


def bounds_for(
    expected: NDArray[Any],
    dtype: np.dtype[Any],
    input_types: Iterable[np.dtype[Any]],
    conditioning: Conditioning | None,
    chosen: Mapping[str, float],
) -> Bounds:
    """The interval for each element, in the output's own type. `chosen` may hold rtol and atol."""
    with np.errstate(all="ignore"):
        rounded = expected.astype(dtype, order="C")
        if not is_inexact(dtype) and not chosen:
            return Bounds(rounded, rounded, rounded)
        size = np.abs(expected.astype(np.result_type(expected, np.float64), copy=False))
        if "atol" in chosen:
            allowed = chosen["atol"] + chosen.get("rtol", 0) * size
        else:
            terms, response = conditioning or Conditioning(1)
            floor = _typical(size, size)
            if response is not None:
                floor = max(floor, _typical(response, size))
                size = np.maximum(size, np.nan_to_num(response, nan=0, posinf=0))
            allowed = np.maximum(size, floor)
            allowed *= chosen["rtol"] if "rtol" in chosen else _units(dtype, input_types, terms)
        if not is_inexact(dtype):
            limits, slack = np.iinfo(dtype), np.floor(allowed)
            below = np.minimum(slack, rounded.astype(np.float64) - limits.min).astype(dtype)
            above = np.minimum(slack, limits.max - rounded.astype(np.float64)).astype(dtype)
            return Bounds(rounded, rounded - below, rounded + above)

        info = float_info(dtype)
        # A device may flush subnormals to zero; for narrow types that would be too generous.
        tiny = info.smallest_normal if info.bits >= 32 else info.smallest_subnormal
        margin = np.nan_to_num(allowed, nan=0, posinf=0).reshape(-1, 1) + float(tiny)
        centre = parts(np.ascontiguousarray(expected))
        finite = np.isfinite(parts(rounded))
        low, high = rounded.copy(), rounded.copy()
        for bound, edge in ((low, centre - margin), (high, centre + margin)):
            np.copyto(
                parts(bound),
                edge.clip(float(info.min), float(info.max)).astype(info.dtype),
                where=finite,
            )
    return Bounds(rounded, low, high)
