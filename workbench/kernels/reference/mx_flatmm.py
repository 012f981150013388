"""The product of two matrices in microscaling formats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...matrix import microscaling as mx

#: Strips of weights that are expanded at a time. All at once they would take 8 bytes an element.
_STRIPS = 32


def elements(rng: np.random.Generator, shape: tuple[int, ...], format: str) -> mx.Bytes:
    """Random finite elements, which are as good packed or pre-shuffled."""
    form, drawn = mx.format_named(format), rng.integers(0, 256, shape, np.uint8)
    if form.bits < 8:
        return drawn
    # Most 8-bit codes are tiny beside the largest, so the values are spread evenly, not the codes.
    even = np.linspace(-form.largest, form.largest, 256).astype(form.dtype).view(np.uint8)
    return np.asarray(even[drawn])


def scales(rng: np.random.Generator, shape: tuple[int, ...], format: str) -> mx.Bytes:
    """Random scales, which bring a block's largest value to about 1/4, 1/2 or 1."""
    one = mx.SCALE_ONE - mx.format_named(format).emax
    return rng.integers(one - 3, one, shape, np.uint8)


def _values(codes: mx.Bytes, scales: NDArray[Any], format: str) -> NDArray[np.float64]:
    """The kernel has float32's range, beyond which a value is infinite."""
    values = mx.dequantise(codes, scales, format)
    if scales.max() - float(mx.SCALE_ONE) + mx.format_named(format).emax >= 128:
        values[np.abs(values) >= 2.0**128] *= np.inf
    return values


def mx_flatmm(
    a: NDArray[Any],
    a_scales: NDArray[Any],
    b: NDArray[Any],
    b_scales: NDArray[Any],
    a_format: str,
    b_format: str,
    n: int,
) -> NDArray[np.float64]:
    """Packed activations times n columns of pre-shuffled weights."""
    left = _values(mx.unpack(a, a_format), a_scales, a_format)
    result = np.empty((len(left), n))
    for strip in range(0, len(b), _STRIPS):
        strips = slice(strip, strip + _STRIPS)
        part = result[:, strip * mx.STRIP : strips.stop * mx.STRIP]
        right = mx.unshuffle(b[strips], b_scales[strips], b_format, part.shape[1], left.shape[1])
        with np.errstate(invalid="ignore"):
            part[...] = left @ _values(*right, b_format).T
    return result
