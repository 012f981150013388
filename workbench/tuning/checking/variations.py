"""How a case differs from the problem as stated: in its seed, its kind of inputs or its scalars."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .numbers import float_info


class Kind(NamedTuple):
    """A way to fill the inputs whose values the user left open."""

    name: str = "ordinary"
    #: A size or an offset for floats, and a number of bits for integers.
    amount: int = 0

    def __str__(self) -> str:
        return _DESCRIPTIONS[self.name].format(self.amount)


_DESCRIPTIONS = {
    "ordinary": "other random values",
    "negative": "only negative values",
    "offset": "values that lie close together, far from 0",
    "opposed": "values far from 0, on opposite sides",
    "very negative": "only values below -128",
    "large": "large values",
    "small": "only small values",
    "mixed": "values of very different sizes",
    "zeros": "zeros and other round values",
    "edges": "the largest values at the edges",
    "unsigned": "integers of up to {} bits",
    "signed": "signed integers of up to {} bits",
    "largest": "integers near the largest of their type",
    "least": "integers near the least of their type",
    "below zero": "only negative integers",
}
#: Of each row, the first kind that `expect` can take is used.
FLOAT_KINDS = (
    (Kind("negative"),),
    (Kind("zeros"),),
    (Kind("large", 256), Kind("large", 16)),
    (Kind("offset", 1024), Kind("offset", 32), Kind("offset", 2)),
    (Kind("offset", -1024), Kind("offset", -32)),
    (Kind("mixed"),),
    (Kind("small"),),
)
#: For two inputs or more, whose products it makes very negative.
OPPOSED = (Kind("opposed", 16), Kind("opposed", 2))
#: For 16-bit floats, whose offsets are too small to make an `exp` underflow.
VERY_NEGATIVE = Kind("very negative")
EDGES = Kind("edges")
#: Integers grow in steps, because they may be indices, or counts that make the work grow.
GROWING_INTEGERS = tuple(Kind("unsigned", bits) for bits in (8, 12, 16, 24, 32, 64))
SIGNED_INTEGERS = (
    *(Kind("signed", bits) for bits in (8, 16, 64)),
    Kind("below zero"),
    Kind("least"),
)
LARGEST_INTEGERS = Kind("largest")


@dataclass(frozen=True)
class Variation:
    """The default is a case like the stated one, with other random numbers."""

    kind: Kind = field(default_factory=Kind)
    #: The inputs, or fields of inputs, that are filled with that kind.
    names: tuple[str, ...] = ()
    #: Values in place of those of `arg` directives.
    scalars: Mapping[str, Any] = field(default_factory=dict)
    #: Of inputs that are slices. Past these, their rows hold NaN.
    widths: Mapping[str, int] = field(default_factory=dict)

    def kind_for(self, name: str) -> Kind:
        if self.kind.name != "opposed":
            return self.kind
        return Kind("offset", self.kind.amount * (-1) ** self.names.index(name))


def _at_edges(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    mask = np.zeros(shape, bool)
    for axis, extent in enumerate(shape):
        if extent > 4:  # a shorter axis holds lanes, and would leave nothing inside
            np.moveaxis(mask, axis, 0)[[0, -1]] = True
    return mask


def _floats(kind: Kind, values: NDArray[Any], bits: int, rng: np.random.Generator) -> Any:
    """Narrow types get smaller amounts, so that they keep some digits and their squares fit."""
    match kind.name:
        case "negative":
            return -np.abs(values)
        case "very negative":
            return -128 - 32 * np.abs(values)
        case "offset":
            most = {8: 4, 16: 32}.get(bits, 1024)
            return values + max(min(kind.amount, most), -most)
        case "large":  # enough for an unguarded exp to overflow
            return values * min(
                kind.amount * (4 if bits == 64 else 1), {8: 16, 16: 128}.get(bits, 1024)
            )
        case "small":  # enough for an epsilon to count
            return values / (4 if bits == 8 else 128)
        case "mixed":
            return values * 2.0 ** rng.integers(-9, 6, values.shape)
        case "edges":
            return np.where(_at_edges(values.shape), 32 * values, values)
    round_values = rng.choice([0, 0, 0, 0, 0, 0, 1, -1, 0.5, -0.5, 2], values.shape)
    values = np.where(rng.random(values.shape) < 0.35, round_values, values)
    values.flat[0] = 0
    for axis in (0, -1) if values.ndim > 1 else ():
        if values.shape[axis] > 4:
            np.moveaxis(values, axis, 0)[values.shape[axis] // 2] = 0
    return values


def _integers(kind: Kind, values: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    limits = np.iinfo(values.dtype)
    match kind.name:
        case "edges":
            return np.where(_at_edges(values.shape), values, values % 2)
        case "largest":
            return np.asarray(limits.max - values % 4)
        case "least":
            return np.asarray(limits.min + values % 2)
        case "below zero":
            return np.asarray(-1 - values)
    top = 1 << kind.amount - (kind.name == "signed")
    low, high = max(-top, limits.min) * (kind.name == "signed"), min(top - 1, limits.max)
    drawn = rng.integers(low, high, values.shape, values.dtype, endpoint=True)
    extremes = rng.choice(np.array([low, high, 0], values.dtype), values.shape)
    return np.where(rng.random(values.shape) < 0.05, extremes, drawn)


def reshaped_values(kind: Kind, ordinary: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    """An input of this kind, made from one of ordinary random values."""
    if ordinary.dtype.kind in "iu":
        return _integers(kind, ordinary, rng).astype(ordinary.dtype)
    bits = float_info(ordinary.dtype).bits
    if ordinary.dtype.kind != "c":
        return np.asarray(_floats(kind, ordinary.astype(np.float64), bits, rng), ordinary.dtype)
    seed = rng.integers(1 << 32)  # the same for both halves, so that whole numbers are zero
    real, imaginary = (
        _floats(kind, half.astype(np.float64), bits, np.random.default_rng(seed))
        for half in (ordinary.real, ordinary.imag)
    )
    return np.asarray(real + 1j * imaginary).astype(ordinary.dtype)
