"""Device memory with a guard band on each side, and the poison that fills both."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...runtime.backends.protocols import Queue
from ..checking.comparison import POISON
from ..checking.numbers import is_inexact, part_type

GUARD_BYTES = 16384
#: A NaN spoils most results, but a maximum or a minimum drops it. One of the others then shows.
Poison = Literal["nan", "high", "low"]


def poison_byte(poison: Poison, dtype: np.dtype[Any]) -> int:
    """Repeated, it makes a NaN or a huge number in every type."""
    if poison == "low":
        return {"i": 0x84, "u": 0x00}.get(dtype.kind, 0xFB)
    return 0x7B if poison == "high" else POISON


def _pattern(dtype: np.dtype[Any], number: int, poison: Poison) -> NDArray[np.uint8]:
    """A band's bytes: usually a signalling NaN for floats, and different from buffer to buffer.

    So a read from the band spoils the result, and both `y[n] *= 2` and `y[n] = x[n]` change it.
    """
    if poison != "nan":
        return np.full(GUARD_BYTES, poison_byte(poison, dtype), np.uint8)
    part = part_type(dtype)
    words = np.dtype(f"u{part.itemsize}")
    if is_inexact(dtype) and part.itemsize > 1:
        word = int(np.array(np.inf, part).view(words)) + 1 + number % 61
    else:
        word = int.from_bytes(bytes([0xA1 + number % 61]) * part.itemsize)
    return np.full(GUARD_BYTES // part.itemsize, word, words).view(np.uint8)


class Guarded:
    """`memory` is what the kernel gets; `whole` has the bands too."""

    def __init__(
        self, queue: Queue, nbytes: int, dtype: np.dtype[Any], number: int, poison: Poison
    ) -> None:
        self._queue = queue
        self._number = number
        self.nbytes = nbytes
        self.dtype = dtype
        self.whole_bytes = -(-nbytes // 16) * 16 + 2 * GUARD_BYTES
        self.whole = queue.allocate(self.whole_bytes)
        self.memory = queue.view(self.whole, GUARD_BYTES, nbytes)
        queue.write(self.whole, np.zeros(16, np.uint8), self.whole_bytes - 16)
        self.surround(poison)

    def surround(self, poison: Poison) -> None:
        self._band = _pattern(self.dtype, self._number, poison)
        for offset in (0, GUARD_BYTES + self.nbytes):
            self._queue.write(self.whole, self._band, offset)

    def overrun(self) -> tuple[int, bool] | None:
        """The index of a stray write, and whether the damage may go on beyond the band."""
        found = np.empty_like(self._band)
        for offset in (GUARD_BYTES + self.nbytes, 0):
            self._queue.read(found, self.whole, offset)
            if (changed := np.flatnonzero(found != self._band)).size:
                nearest = changed[0] if offset else changed[-1]
                far = changed[-1] >= GUARD_BYTES // 2 if offset else changed[0] < GUARD_BYTES // 2
                return (offset + int(nearest) - GUARD_BYTES) // self.dtype.itemsize, bool(far)
        return None
