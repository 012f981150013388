"""A product in double precision on the device, which holds it until it is read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.backends.protocols import Call, Memory, Queue
from ..mapped import sections

#: The types that `product.cl` reads, in its order.
KINDS = ("float16", "bfloat16", "float32", "float64")
_SIDE, _GROUP = 64, 256
#: The multiplications of one launch. A card that drives a display ends a launch of some seconds.
_LAUNCH_TERMS = 1 << 36


class DeviceProduct:
    def __init__(self, queue: Queue, program: Any, a: NDArray[Any], b: NDArray[Any]) -> None:
        self._queue, (depth, self._columns) = queue, b.shape
        self._memory: dict[str, Memory] = {"result": queue.allocate(8 * len(a) * self._columns)}
        factors = (*self._uploaded("a", a), *self._uploaded("b", b.T))
        band = max(_LAUNCH_TERMS // b.size // _SIDE, 1) * _SIDE
        for start in range(0, len(a), band):
            given = (*factors, start, len(a), self._columns, depth, "result")
            arguments = tuple(v if isinstance(v, str) else np.int64(v).tobytes() for v in given)
            items = -(-self._columns // _SIDE) * _GROUP, -(-min(band, len(a) - start) // _SIDE)
            queue.launch(program, Call("product", items, (_GROUP, 1), arguments), self._memory)
        queue.finish()

    def _uploaded(self, name: str, lines: NDArray[Any]) -> tuple[str | int, ...]:
        """Returns its arguments."""
        is_turned = lines.T.flags.c_contiguous
        stored = lines.T if is_turned else np.ascontiguousarray(lines)
        self._memory[name] = self._queue.allocate(stored.nbytes)
        for offset, section in sections(stored):
            self._queue.write(self._memory[name], section, offset)
        steps = (1, len(lines)) if is_turned else (lines.shape[1], 1)
        return name, KINDS.index(lines.dtype.name), *steps

    def read(self, rows: NDArray[np.float64], start: int) -> None:
        self._queue.read(rows, self._memory["result"], 8 * start * self._columns)
