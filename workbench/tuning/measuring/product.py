"""A product in double precision on the device, which holds the two factors meanwhile."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.backends.protocols import Call, Memory, Queue
from ..mapped import sections

#: The types that `product.cl` reads, in its order.
KINDS = ("float16", "bfloat16", "float32", "float64")
_SIDE, _GROUP = 64, 256


class DeviceProduct:
    def __init__(self, queue: Queue, program: Any, a: NDArray[Any], b: NDArray[Any]) -> None:
        self._queue, self._program, (self._depth, self._columns) = queue, program, b.shape
        self._memory: dict[str, Memory] = {}
        self._factors = (*self._uploaded("a", a), *self._uploaded("b", b.T))
        self._result = np.empty((0, self._columns))

    def _uploaded(self, name: str, lines: NDArray[Any]) -> tuple[str | int, ...]:
        """Returns its arguments."""
        stored = lines.T if lines.T.flags.c_contiguous else np.ascontiguousarray(lines)
        steps = (1, len(lines)) if lines.T.flags.c_contiguous else (self._depth, 1)
        self._memory[name] = self._queue.allocate(stored.nbytes)
        for offset, section in sections(stored):
            self._queue.write(self._memory[name], section, offset)
        return name, KINDS.index(lines.dtype.name), *steps

    def rows(self, start: int, stop: int) -> NDArray[np.float64]:
        """The next call overwrites them."""
        if (count := stop - start) > len(self._result):
            self._result = np.empty((count, self._columns))
            self._memory["result"] = self._queue.allocate(self._result.nbytes)
        given = (*self._factors, start, stop, self._columns, self._depth, "result")
        arguments = tuple(v if isinstance(v, str) else np.int64(v).tobytes() for v in given)
        items = -(-self._columns // _SIDE) * _GROUP, -(-count // _SIDE)
        call = Call("product", items, (_GROUP, 1), arguments)
        self._queue.launch(self._program, call, self._memory)
        self._queue.read(self._result[:count], self._memory["result"])
        return self._result[:count]
