"""Where the elements of a matrix lie in a wave's registers, as mixed-radix arithmetic.

Take A of `v_mfma_f32_16x16x16_f16`: 16×16 halves, four in each of 64 lanes. Write a lane's number
with the digits (16, 4), least significant first, and an element's place in its lane with the
digit (4). Each digit counts along one axis of the matrix, in steps of its own:

    lanes = Digit("m", 16), Digit("k", 4, step=4)      m = lane % 16
    slots = Digit("k", 4)                              k = lane / 16 * 4 + slot

Read one way, that says what a lane holds; read the other way, where an element is. A broadcast
pins a digit to one value, and a larger tile adds digits. Nothing is ever listed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

#: The axes along the rows and the columns of each operand.
AXES = {
    "A": ("m", "k"),
    "B": ("k", "n"),
    "D": ("m", "n"),
    "index": ("m", "k"),
    "scale_a": ("m", "k"),
    "scale_b": ("k", "n"),
}
Map = NDArray[np.int64]


class Digit(NamedTuple):
    #: "block", "m", "n" or "k". Or "copy": each of the digit's values holds the same elements.
    #: Or "only": the value `step` holds them, and the others are not read.
    axis: str
    size: int
    step: int = 1


Digits = tuple[Digit, ...]


def only(size: int, value: int = 0) -> Digit:
    return Digit("only", size, value)


def count(digits: Iterable[Digit]) -> int:
    return prod(digit.size for digit in digits)


def weighted(digits: Digits) -> Iterator[tuple[Digit, int]]:
    """Each digit with its place value."""
    return ((digit, count(digits[:place])) for place, digit in enumerate(digits))


def cut(digits: Digits, at: int) -> tuple[Digits, Digits]:
    """The digits of `index % at`, and those of `index / at`."""
    for place, (digit, weight) in enumerate(weighted(digits)):
        if weight * digit.size > at:
            low = at // weight
            high = Digit(digit.axis, digit.size // low, digit.step * low)
            return (*digits[:place], digit._replace(size=low)), (high, *digits[place + 1 :])
    return digits, ()


def _simplified(digits: Digits) -> Digits:
    kept: list[Digit] = []
    for digit in (digit for digit in digits if digit.size > 1):
        last = kept[-1] if kept else only(1)
        if digit.axis == last.axis != "only" and digit.step == last.step * last.size:
            kept[-1] = last._replace(size=last.size * digit.size)
        else:
            kept.append(digit)
    return tuple(kept)


def _copies(digits: Digits) -> list[int]:
    offsets = [range(0, d.size * w, w) for d, w in weighted(digits) if d.axis == "copy"]
    return sorted(map(sum, product(*offsets)))


@dataclass(frozen=True, repr=False)
class Layout:
    """Where the elements of one operand lie in the registers.

    `register`, `lane`, `bit_lo` and `wave` are arrays that are indexed by `[block, row, column]`.
    Under a broadcast they give the place that an element is read from, so several elements share
    one.

    Attributes:
        matrix: The operand's name, such as "A".
        bits: The width of the field that holds one element.

    Example:
        >>> a = mfma.layout("A")
        >>> a.shape, a.registers
        ((1, 16, 16), 2)
        >>> [int(place[0, 5, 7]) for place in (a.lane, a.register, a.bit_lo)]
        [21, 1, 16]
    """

    matrix: str
    bits: int
    _slots: Digits
    _lanes: Digits
    _waves: Digits = ()
    #: What tells apart the elements that are read from one field.
    _shared: Digits = ()
    #: Added to the lane, round the end of the wave.
    _rotation: int = 0

    def __post_init__(self) -> None:
        for name in ("_slots", "_lanes", "_waves", "_shared"):
            object.__setattr__(self, name, _simplified(getattr(self, name)))
        for axis in self._axes:  # every element has a place, and no two digits overlap
            along = sorted((d for d in self._digits if d.axis == axis), key=lambda d: d.step)
            assert all(d.step == weight for d, weight in weighted(tuple(along))), self._digits

    @property
    def _axes(self) -> tuple[str, str, str]:
        return ("block", *AXES[self.matrix])

    @property
    def _digits(self) -> Digits:
        return self._shared + self._slots + self._lanes + self._waves

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of blocks, rows and columns."""
        blocks, rows, cols = (count(d for d in self._digits if d.axis == a) for a in self._axes)
        return blocks, rows, cols

    @property
    def registers(self) -> int:
        """How many 32-bit registers each lane needs."""
        return -(-count(self._slots) * self.bits // 32)

    @property
    def lane_copies(self) -> list[int]:
        """An element must be in `lane + offset` for each of these offsets."""
        return _copies(self._lanes)

    @property
    def wave_copies(self) -> list[int]:
        """An element is in `wave + offset` for each of these offsets."""
        return _copies(self._waves)

    def _index(self, digits: Digits) -> Map:
        along = dict(zip(self._axes, np.indices(self.shape), strict=True))
        index = np.zeros(self.shape, np.int64)
        for digit, weight in weighted(digits):
            if digit.axis == "only":
                index += digit.step * weight
            elif digit.axis != "copy":
                index += along[digit.axis] // digit.step % digit.size * weight
        return index

    @cached_property
    def _first_bit(self) -> Map:
        return self._index(self._slots) * self.bits

    @property
    def register(self) -> Map:
        """Each element's register, counted from the operand's first.

        A field that doesn't fit runs on into the next register.
        """
        return self._first_bit // 32

    @property
    def bit_lo(self) -> Map:
        """Each element's lowest bit in its register."""
        return self._first_bit % 32

    @property
    def lane(self) -> Map:
        """Each element's lane."""
        return (self._index(self._lanes) + self._rotation) % count(self._lanes)

    @property
    def wave(self) -> Map:
        """Each element's wave. It is 0 except under `wgmma`, and in a tile with several waves."""
        return self._index(self._waves)

    def _broadcast(self, weight: int, size: int, value: int) -> "Layout":
        """Read only from the lanes whose `lane / weight % size` is `value`."""
        low, rest = cut(self._lanes, weight)
        pinned, high = cut(rest, size)
        lanes = (*low, only(size, value), *high)
        return replace(self, _lanes=lanes, _shared=self._shared + pinned)

    def formulas(self) -> str:
        """Return C macros that lead from a lane's elements to rows and columns, and back.

        Example:
            >>> "#define" in mfma.layout("A").formulas()
            True
        """
        from .formulas import macros

        return macros(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the layout as plain data for JSON.

        The arrays become flat lists, in which an element's index is `(block * rows + row) * columns
        + column`.

        Example:
            >>> mfma.layout("A").to_dict()["lane"][5 * 16 + 7]
            21
        """
        arrays = ("register", "lane", "bit_lo", *(["wave"] if self._waves else []))
        return {
            "shape": list(self.shape),
            "bits": self.bits,
            "lane_copies": self.lane_copies,
            **({"wave_copies": self.wave_copies} if self._waves else {}),
            **{name: getattr(self, name).ravel().tolist() for name in arrays},
        }

    def __repr__(self) -> str:
        from .tables import as_text

        return as_text(self)
