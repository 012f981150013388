"""A look at each load and store of an interpreted launch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Stray(Exception):
    """An access that would harm the process."""


class Accesses:
    """What lies just outside a buffer is let through, since the guard bands are there for it."""

    def __init__(self, memory: Mapping[str, NDArray[np.uint8]], may_wait: bool) -> None:
        """`may_wait` says whether a program could learn from an atomic what another has done."""
        self.memory, self.may_wait = memory, may_wait
        owners = (array if array.base is None else array.base for array in memory.values())
        self._owned = [(owner.ctypes.data, owner.ctypes.data + owner.nbytes) for owner in owners]

    def nearest(self, address: int) -> tuple[str, int]:
        """A buffer, and the offset in bytes from its start."""
        offsets = {name: address - array.ctypes.data for name, array in self.memory.items()}
        name = min(offsets, key=lambda n: max(-offsets[n], offsets[n] - self.memory[n].nbytes))
        return name, offsets[name]

    def note(self, how: str, addresses: NDArray[np.uint64], width: int, values: Any) -> None:
        """`how` is "read", "write" or "atomic". Only a write has `values`."""
        low, high = int(addresses.min()), int(addresses.max()) + width
        if any(start <= low and high <= end for start, end in self._owned):
            return
        is_owned = np.zeros(addresses.shape, bool)
        for start, end in self._owned:
            is_owned |= (addresses >= start) & (addresses <= end - width)
        if not is_owned.all():
            name, offset = self.nearest(int(addresses[~is_owned][0]))
            count = self.memory[name].nbytes // width
            raise Stray(
                f"It {'reads' if how == 'read' else 'writes'} far out of bounds. That would "
                f"be {name}[{offset // width}] of the nearest buffer, which has {count:,} elements."
            )

    def begin(self, program: int) -> None:
        """The accesses that follow are this program's."""

    def end(self, kernel: str) -> None:
        """The launch is over, in whichever way."""
