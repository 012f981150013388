"""Inputs that are on the device in a winner's layout, ahead of the calls that use them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .backends.protocols import DeviceArray, Memory, Queue
from .relayout import Relayout


class PreparedInput:
    """What `kernel.prepare` makes of an array. Pass it in that array's place.

    It is a copy, so later changes to the array don't reach it. `np.asarray` gives its elements as
    the winner wants them. A call whose winner has another layout adds a copy in that one.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: Any, queue: Queue, layout: Relayout, memory: Memory
    ) -> None:
        #: The array that it stands for, as a call sees it.
        self.view = DeviceArray(None, shape, dtype, 0)
        self.shape, self.dtype = layout.shape, dtype
        self._first = queue, layout
        self._copies = {self._first: memory}

    def __repr__(self) -> str:
        return f"<PreparedInput {self.dtype}{list(self.shape)} on {self._first[0].device}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = np.empty(self.shape, self.dtype)
        self._first[0].read(array, self._copies[self._first])
        return np.asarray(array, dtype)

    def plain(self) -> NDArray[Any]:
        return self._first[1].undo(np.asarray(self))

    def memory(self, queue: Queue, layout: Relayout) -> Memory:
        if (found := self._copies.get((queue, layout))) is None:
            found = self._copies[queue, layout] = _uploaded(queue, layout.apply(self.plain()))
        return found


def prepared(plain: NDArray[Any], queue: Queue, layout: Relayout) -> PreparedInput:
    memory = _uploaded(queue, layout.apply(plain))
    return PreparedInput(plain.shape, plain.dtype, queue, layout, memory)


def _uploaded(queue: Queue, array: NDArray[Any]) -> Memory:
    queue.write(memory := queue.allocate(array.nbytes), array)
    return memory
