"""Element-wise work on large arrays, on several threads and in pieces that stay in the cache."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

CHUNK = 1 << 18


def in_chunks(size: int, work: Callable[[slice], object]) -> None:
    """Call `work` for each piece of `range(size)`. The pieces don't depend on the machine."""
    pieces = [slice(start, min(start + CHUNK, size)) for start in range(0, size, CHUNK)]

    def quietly(piece: slice) -> None:
        with np.errstate(all="ignore"):  # a new thread doesn't inherit that
            work(piece)

    if len(pieces) == 1:
        quietly(pieces[0])
        return
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        list(pool.map(quietly, pieces))
