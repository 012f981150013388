"""Timing a reference. Its seconds decide how far the deeper checks go, so no pause may count."""

import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def stopwatch() -> Iterator[Callable[[], float]]:
    """Gives this thread's processor time so far, less what collecting garbage took of it."""
    thread, began, paused = threading.get_ident(), time.thread_time(), 0.0

    def note(phase: str, _: object) -> None:
        nonlocal began, paused
        if threading.get_ident() == thread:
            began += time.thread_time() - paused if phase == "stop" and paused else 0
            paused = time.thread_time() if phase == "start" else 0

    gc.callbacks.append(note)
    try:
        yield lambda: time.thread_time() - began
    finally:
        gc.callbacks.remove(note)
