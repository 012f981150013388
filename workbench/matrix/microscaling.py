"""Microscaling (MX) formats: 32 narrow floats along the last axis share one power of two.

The formats are FP4 (E2M1), FP6 (E2M3), BF6 (E3M2), FP8 (E4M3) and BF8 (E5M2), by either name. An
element's bits are called its code.

Every other example goes on from this one.

Example:
    >>> import numpy as np
    >>> from workbench.matrix import microscaling as mx
    >>> values = np.linspace(-6, 6, 16 * 128).reshape(16, 128)
    >>> codes, scales = mx.quantise(values, "FP4")
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..runtime.advice import needing
from ..runtime.errors import InputError, suggest

with needing("dtypes"):
    import ml_dtypes

__all__ = ["dequantise", "pack", "preshuffle", "quantise", "unpack", "unshuffle"]

Bytes = NDArray[np.uint8]

#: Elements that share a scale.
BLOCK = 32
#: The scale byte that means 1, and the one that means NaN.
SCALE_ONE, SCALE_NAN = 127, 255
#: A wave of `mx_flatmm` reads weights by strips of 16 rows and chunks of 4 blocks.
STRIP, CHUNK = 16, 128
#: Blocks that are quantised at a time, so that the temporaries stay in the cache.
_BATCH = 4096


class Format(NamedTuple):
    name: str
    layout: str
    bits: int
    dtype: Any
    largest: float

    @property
    def emax(self) -> int:
        return math.floor(math.log2(self.largest))


_FORMATS = (
    Format("FP4", "E2M1", 4, ml_dtypes.float4_e2m1fn, 6),
    Format("FP6", "E2M3", 6, ml_dtypes.float6_e2m3fn, 7.5),
    Format("BF6", "E3M2", 6, ml_dtypes.float6_e3m2fn, 28),
    Format("FP8", "E4M3", 8, ml_dtypes.float8_e4m3fn, 448),
    Format("BF8", "E5M2", 8, ml_dtypes.float8_e5m2, 57344),
)


def format_named(name: str) -> Format:
    """`FP4`, `mxfp4` and `E2M1` are the same."""
    known = {key: f for f in _FORMATS for key in (f.name, f.layout)}
    if (found := known.get(str(name).upper().removeprefix("MX"))) is None:
        raise InputError(f"Unknown MX format '{name}'. {suggest(str(name), known)}")
    return found


def quantise(values: ArrayLike, format: str) -> tuple[Bytes, Bytes]:
    """Round values to an MX format.

    A block's scale is `2 ** (floor(log2(largest magnitude)) - emax)`, where `emax` is the exponent
    of the format's largest value, and stays within `2 ** ±127`. Elements round to even and
    saturate. A block with a NaN or an infinity gets the NaN scale, 255, and zero codes.

    Args:
        values: Real numbers. The length of the last axis must be a multiple of 32.
        format: "FP4", "FP6", "BF6", "FP8" or "BF8".

    Returns:
        The codes, with a byte for each element, and the scales, with a byte for each block of 32.

    Example:
        >>> [array.shape for array in mx.quantise(values, "FP8")]
        [(16, 128), (16, 4)]
    """
    form, array = format_named(format), _array("values", values)
    if not np.can_cast(array.dtype, np.float64):
        raise InputError(f"The values must be real numbers of up to 64 bits, not {array.dtype}.")
    shape = _scales_shape("values", array)
    blocks = array.reshape(-1, BLOCK)
    codes, scales = np.empty(blocks.shape, np.uint8), np.empty(len(blocks), np.uint8)
    for start in range(0, len(blocks), _BATCH):
        batch = slice(start, start + _BATCH)
        with np.errstate(under="ignore", invalid="ignore"):
            codes[batch], scales[batch] = _quantised(blocks[batch].astype(np.float64), form)
    return codes.reshape(array.shape), scales.reshape(shape)


def _quantised(blocks: NDArray[np.float64], form: Format) -> tuple[Bytes, NDArray[Any]]:
    top = np.abs(blocks).max(axis=1)
    finite = np.isfinite(top)
    blocks[~finite] = 0
    exponent = np.where(top > 0, np.frexp(top)[1] - 1 - form.emax, -SCALE_ONE)
    exponent = exponent.clip(-SCALE_ONE, SCALE_ONE)
    elements = np.ldexp(blocks, -exponent[:, None]).clip(-form.largest, form.largest)
    # A cast may pass through float32, and so round twice. It is exact once this has rounded.
    finfo: Any = ml_dtypes.finfo
    info = finfo(form.dtype)
    step = np.maximum(np.frexp(elements)[1] - 1, info.minexp) - info.nmant
    elements = np.ldexp(np.rint(np.ldexp(elements, -step)), step)
    codes = elements.astype(form.dtype).view(np.uint8)
    return codes, np.where(finite, exponent + SCALE_ONE, SCALE_NAN)


@cache
def _values(form: Format) -> NDArray[np.float64]:
    elements = np.arange(1 << form.bits, dtype=np.uint8).view(form.dtype)
    with np.errstate(invalid="ignore"):
        return np.asarray(elements, np.float64)


def dequantise(codes: ArrayLike, scales: ArrayLike, format: str) -> NDArray[np.float64]:
    """Return the exact values, `element * 2 ** (scale - 127)`, which need float64's range.

    Args:
        codes, scales: As `quantise` returns them. The scale 255 makes its whole block NaN.
        format: "FP4", "FP6", "BF6", "FP8" or "BF8".

    Example:
        >>> mx.dequantise(codes, scales, "FP4")[0, :3]
        array([-6., -6., -6.])
    """
    form = format_named(format)
    codes, scales = _blocks(codes, scales, form)
    factors = np.where(scales == SCALE_NAN, np.nan, np.ldexp(1.0, scales.astype(int) - SCALE_ONE))
    values = _values(form).take(codes.reshape(-1, BLOCK))
    values *= factors.reshape(-1, 1)
    return values.reshape(codes.shape)


def pack(codes: ArrayLike, format: str) -> Bytes:
    """Return each row's codes as one stream of bits, the lowest first.

    A block of 32 codes then takes 16, 24 or 32 bytes.

    Args:
        codes: A byte for each element, as `quantise` returns them.
        format: "FP4", "FP6", "BF6", "FP8" or "BF8".

    Example:
        >>> mx.pack(codes, "FP4").shape
        (16, 64)
    """
    form = format_named(format)
    codes = _bytes("codes", codes, form.bits)
    _scales_shape("codes", codes)
    return _regrouped(codes, form.bits, 8)


def unpack(packed: ArrayLike, format: str) -> Bytes:
    """Return the codes that `pack` was given.

    Args:
        packed: The bytes that `pack` returned.
        format: "FP4", "FP6", "BF6", "FP8" or "BF8".

    Example:
        >>> np.array_equal(mx.unpack(mx.pack(codes, "FP4"), "FP4"), codes)
        True
    """
    form, packed = format_named(format), _bytes("packed codes", packed)
    size = BLOCK * form.bits // 8
    if packed.ndim == 0 or packed.shape[-1] % size:
        raise InputError(
            f"The packed codes have shape {packed.shape}, but their last axis must hold whole "
            f"blocks of {form.name}, which have {size} bytes."
        )
    return _regrouped(packed, 8, form.bits)


def _regrouped(fields: Bytes, old: int, new: int) -> Bytes:
    """A stream of bits along the last axis, cut into fields of `new` bits in place of `old`."""
    period = math.lcm(old, new)
    source = fields.reshape(-1, period // old)
    target = np.zeros((len(source), period // new), np.uint8)
    for i, j in np.ndindex(period // old, period // new):
        if -old < (shift := i * old - j * new) < new:
            target[:, j] |= source[:, i] << shift if shift >= 0 else source[:, i] >> -shift
    target &= (1 << new) - 1
    return target.reshape(*fields.shape[:-1], fields.shape[-1] * old // new)


def preshuffle(codes: ArrayLike, scales: ArrayLike, format: str) -> tuple[Bytes, Bytes]:
    """Put a matrix of weights into the order in which the built-in `mx_flatmm` reads it.

    The matrix is padded with zeros to strips of 16 rows and chunks of 128 columns. Of each strip
    and chunk, lane `4 * g + t` gets block t of row g, and then that of row g + 8. Of each four
    elements, two are packed into the low halves of the block's 32-bit words and two into the high
    halves, so that a shift and a mask reach two at once. The lanes' bytes are dealt out 16 at a
    time.

    Args:
        codes, scales: An n by k matrix, as `quantise` returns it.
        format: "FP4", "FP6", "BF6", "FP8" or "BF8".

    Returns:
        The kernel's `B`, of shape `[strips, chunks, loads, 32 lanes, 16 bytes]`, and its
        `B_scales`, of shape `[strips, chunks, 32 lanes, 2]`.

    Example:
        >>> b, b_scales = mx.preshuffle(codes, scales, "FP4")
        >>> b.shape, b_scales.shape
        ((1, 1, 2, 32, 16), (1, 1, 32, 2))
    """
    form = format_named(format)
    codes, scales = _blocks(codes, scales, form)
    if codes.ndim != 2:
        raise InputError(f"The weights must be an n by k matrix, not of shape {codes.shape}.")
    n, k = codes.shape
    strips, chunks = -(-n // STRIP), -(-k // CHUNK)
    codes = np.ascontiguousarray(np.pad(codes, ((0, -n % STRIP), (0, -k % CHUNK))))
    scales = np.pad(scales, ((0, -n % STRIP), (0, -k % CHUNK // BLOCK)))
    halves = np.empty((strips, chunks, 8, 4, 2, form.bits, 2), np.uint16)
    for half in range(2):
        own = codes.view(np.uint16)[:, half::2].copy().view(np.uint8)
        stream = _regrouped(own, form.bits, 8).view(np.uint16)
        halves[..., half] = _by_lane(stream, strips, chunks, form.bits)
    loads = halves.view(np.uint8).reshape(strips, chunks, 32, form.bits // 2, 16).swapaxes(2, 3)
    return loads.copy(), _by_lane(scales, strips, chunks, 1).reshape(strips, chunks, 32, 2).copy()


def unshuffle(
    shuffled: ArrayLike, scales: ArrayLike, format: str, n: int, k: int
) -> tuple[Bytes, Bytes]:
    """Return the codes and the scales that `preshuffle` was given.

    Args:
        shuffled, scales: The two arrays that `preshuffle` returned.
        format: "FP4", "FP6", "BF6", "FP8" or "BF8".
        n, k: The matrix's shape before it was padded.

    Example:
        >>> b, b_scales = mx.preshuffle(codes, scales, "FP4")
        >>> plain, _ = mx.unshuffle(b, b_scales, "FP4", n=16, k=128)
        >>> np.array_equal(plain, codes)
        True
    """
    form = format_named(format)
    shuffled, scales = _bytes("weights", shuffled), _bytes("scales", scales)
    if not all(isinstance(x, (int, np.integer)) and x >= 0 for x in (n, k)) or k % BLOCK:
        raise InputError(f"n and k must be whole numbers, k a multiple of 32, not {n} and {k}.")
    strips, chunks = -(-n // STRIP), -(-k // CHUNK)
    shapes = (strips, chunks, form.bits // 2, 32, 16), (strips, chunks, 32, 2)
    if (shuffled.shape, scales.shape) != shapes:
        raise InputError(
            f"Pre-shuffled {form.name} weights with n={n}, k={k} and their scales have the shapes "
            f"{shapes[0]} and {shapes[1]}, not {shuffled.shape} and {scales.shape}."
        )
    lanes = shuffled.swapaxes(2, 3).copy().view(np.uint16)
    halves = lanes.reshape(strips, chunks, 8, 4, 2, form.bits, 2)
    codes = np.empty((strips * STRIP, chunks * CHUNK), np.uint8)
    for half in range(2):
        own = _regrouped(_by_row(halves[..., half]).view(np.uint8), 8, form.bits)
        codes.view(np.uint16)[:, half::2] = own.view(np.uint16)
    return codes[:n, :k], _by_row(scales.reshape(strips, chunks, 8, 4, 2, 1))[:n, : k // BLOCK]


def _by_lane(matrix: NDArray[Any], strips: int, chunks: int, width: int) -> NDArray[Any]:
    """A matrix with `width` items a block, as [strip, chunk, g, t, row g or g + 8, item]."""
    return matrix.reshape(strips, 2, 8, chunks, 4, width).transpose(0, 3, 2, 4, 1, 5)


def _by_row(lanes: NDArray[Any]) -> NDArray[Any]:
    strips, chunks, *_, width = lanes.shape
    return lanes.transpose(0, 4, 2, 1, 3, 5).copy().reshape(strips * STRIP, chunks * 4 * width)


def _array(subject: str, given: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(given)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {subject} are not an array: {error}") from None


def _bytes(subject: str, given: ArrayLike, bits: int = 8) -> Bytes:
    array = _array(subject, given)
    if array.dtype.kind not in "iu":
        raise InputError(
            f"The {subject} must be integers, not {array.dtype}. `quantise` makes them from "
            "values, and .view(np.uint8) from a narrow float type."
        )
    if array.size and not 0 <= array.min() <= array.max() < 1 << bits:
        raise InputError(
            f"The {subject} run from {array.min()} to {array.max()}, which doesn't fit {bits} "
            "bits. Are they of another format, or already packed?"
        )
    return array.astype(np.uint8, copy=False)


def _scales_shape(subject: str, array: NDArray[Any]) -> tuple[int, ...]:
    if array.ndim == 0 or array.shape[-1] % BLOCK:
        raise InputError(
            f"The {subject} have shape {array.shape}, but their last axis, K, must be a multiple "
            f"of {BLOCK}, since {BLOCK} elements share a scale. Pad it with zeros."
        )
    return (*array.shape[:-1], array.shape[-1] // BLOCK)


def _blocks(codes: ArrayLike, scales: ArrayLike, form: Format) -> tuple[Bytes, Bytes]:
    codes, scales = _bytes("codes", codes, form.bits), _bytes("scales", scales)
    if scales.shape != (shape := _scales_shape("codes", codes)):
        raise InputError(
            f"Codes of shape {codes.shape} need scales of shape {shape}, not {scales.shape}."
        )
    return codes, scales
