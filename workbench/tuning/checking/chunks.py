"""Work on large arrays, on several threads and in pieces that stay in the cache."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from ..threads import core_count

CHUNK = 1 << 18
#: More would mostly wait for Python's lock.
_MOST_THREADS = 16
T = TypeVar("T")
_here = threading.local()


def in_chunks(size: int, work: Callable[[slice], T], step: int = CHUNK) -> list[T]:
    """What `work` gives for each piece of `range(size)`. The pieces don't depend on the machine."""
    pieces = [slice(start, min(start + step, size)) for start in range(0, size, step)]

    def quietly(piece: slice) -> T:
        with np.errstate(all="ignore"):  # a new thread doesn't inherit that
            return work(piece)

    if len(pieces) <= 1 or hasattr(_here, "is_helper"):
        return list(map(quietly, pieces))
    count, mark = min(_MOST_THREADS, core_count()), lambda: setattr(_here, "is_helper", True)
    with ThreadPoolExecutor(count, initializer=mark) as pool:
        return list(pool.map(quietly, pieces))
