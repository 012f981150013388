"""NumPy, and torch on the processor: arrays in the host's memory, and the host's clock."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checking.tensors import to_torch


class Host:
    """A `Library`."""

    queue = None

    def __init__(self, name: str) -> None:
        self._is_torch = name == "torch"

    def array(self, values: NDArray[Any]) -> Any:
        own = np.array(values, order="C")
        return to_torch(own) if self._is_torch else own

    @contextmanager
    def timer(
        self, before: Callable[[], None], timed: Callable[[], None], captures: bool
    ) -> Iterator[Callable[[], float]]:
        def run() -> float:
            before()
            start = time.perf_counter()
            timed()
            return 1000 * (time.perf_counter() - start)

        yield run

    def finish(self) -> None:
        """Nothing: a call ends with its work."""
