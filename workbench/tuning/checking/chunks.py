"""Work on large arrays, on several threads and in pieces that stay in the cache."""

import threading
from collections.abc import Callable
from concurrent.futures import as_completed
from itertools import takewhile
from typing import TypeVar

import numpy as np

from ..threads import core_count, spawn

CHUNK = 1 << 18
#: More would mostly wait for Python's lock.
_MOST_THREADS = 16
T = TypeVar("T")
_here = threading.local()


def in_chunks(size: int, work: Callable[[slice], T], step: int = CHUNK) -> list[T]:
    """What `work` gives for each piece of `range(size)`. The pieces don't depend on the machine."""
    starts, found, is_over = iter(range(0, size, step)), dict[int, T](), False

    def serve(is_helper: bool) -> None:
        _here.is_helper = is_helper
        with np.errstate(all="ignore"):  # a new thread doesn't inherit that
            for start in takewhile(lambda _: not is_over, starts):
                found[start] = work(slice(start, min(start + step, size)))

    if (is_helper := getattr(_here, "is_helper", False)) or size <= step:
        serve(is_helper)
    else:
        count = min(_MOST_THREADS, core_count(), -(-size // step))
        try:
            for helper in as_completed(
                [spawn("chunks", lambda: serve(True)) for _ in range(count)]
            ):
                helper.result()
        finally:
            is_over = True
    return [found[start] for start in sorted(found)]
