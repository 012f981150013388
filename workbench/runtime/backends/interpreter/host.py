"""A `Queue` for programs that run in this process. Its memory is NumPy's.

A launch runs when it is waited for.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...devices import Device
from ...errors import DeviceError
from ..protocols import Call, Compiled, DeviceArray, Memory

_ALIGNMENT = 256


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


class HostQueue:
    flush_bytes = 16

    def __init__(self, device: Device) -> None:
        self.device = device
        self._waiting: deque[Callable[[], None]] = deque()

    def load(self, compiled: Compiled) -> Any:
        """A program with `run(call, memory)`."""
        raise NotImplementedError

    def unload(self, program: Any) -> None:
        """Nothing: it is Python's to collect."""

    def following(self, arrays: Sequence[object]) -> "HostQueue":
        return self

    def beside(self) -> "HostQueue":
        return type(self)(self.device)

    def launch(self, program: Any, call: Call, memory: Mapping[str, Memory]) -> None:
        self._waiting.append(partial(program.run, call, dict(memory)))

    def await_start(self) -> None:
        """Nothing is compiled."""

    def finish(self) -> None:
        waiting, self._waiting = self._waiting, deque()
        for run in waiting:
            run()

    def timer(
        self, before: Callable[[], None], timed: Callable[[], None]
    ) -> AbstractContextManager[Callable[[], float]]:
        raise DeviceError(f"{self.device} times nothing.")

    def allocate(self, nbytes: int) -> Memory:
        whole = np.zeros(nbytes + _ALIGNMENT, np.uint8)
        return self.view(whole, -whole.ctypes.data % _ALIGNMENT, nbytes)

    temporary = allocate

    def table(self, memories: Sequence[Memory]) -> Memory:
        raise DeviceError(f"{self.device} takes no table of pointers.")

    def view(self, memory: Memory, offset: int, nbytes: int) -> Memory:
        return memory[offset : offset + nbytes]

    def write(self, memory: Memory, array: NDArray[Any], offset: int = 0) -> None:
        self.finish()
        memory[offset : offset + array.nbytes] = _bytes_of(np.ascontiguousarray(array))

    def read(self, array: NDArray[Any], memory: Memory, offset: int = 0) -> None:
        self.finish()
        _bytes_of(array)[...] = memory[offset : offset + array.nbytes]

    def copy(self, target: Memory, source: Memory, nbytes: int) -> None:
        self.finish()
        target[:nbytes] = source[:nbytes]

    def fill(self, memory: Memory, byte: int, nbytes: int) -> None:
        self.finish()
        memory[:nbytes] = byte

    def borrow(self, name: str, array: object) -> DeviceArray | None:
        return None

    def empty(self, shape: tuple[int, ...], dtype: Any, like: object) -> Any:
        return np.empty(shape, dtype)

    def written(self, arrays: Sequence[object]) -> None:
        """Nothing: it has no arrays of its own."""
