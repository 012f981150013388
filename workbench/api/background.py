"""What studies and sweeps share: a thread of their own, which is watched and waited for."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import Generic, Self, TypeVar

from ..runtime.waiting import is_stalled

Item = TypeVar("Item")


class Background(Generic[Item]):
    """A subclass sets its attributes, calls `_start`, and `_announce`s items under `_lock`."""

    def __init__(self) -> None:
        #: What ended it, if it failed. `wait` raises it.
        self.error: Exception | None = None
        self._observers: list[Callable[[Item], object]] = []
        self._lock = threading.RLock()
        self._abandoned = False
        self._stopped_at: float | None = None
        self._started = time.monotonic()
        self._ended: float | None = None
        self._finished = threading.Event()

    @property
    def running(self) -> bool:
        return not self._finished.is_set()

    @property
    def seconds(self) -> float:
        """Wall-clock time so far."""
        return (self._ended or time.monotonic()) - self._started

    def observe(self, callback: Callable[[Item], object]) -> None:
        """Call `callback` with each item so far, and from another thread with each new one."""
        with self._lock:
            for item in self._so_far():
                callback(item)
            self._observers.append(callback)

    def stop(self, finals: bool = True) -> None:
        """Try nothing more. The best so far still go through the finals, unless told otherwise."""
        self._stopped_at = self._stopped_at or time.monotonic()
        self._abandoned |= not finals

    def wait(self, *, tick: Callable[[], object] | None = None) -> Self:
        """Block until the end. One interrupt stops the search; a second skips the finals too.

        While there is no result to keep, or it can't be stored, the interrupt is raised at once.
        """
        self._join(tick)
        if self.error is not None:
            raise self.error
        return self

    def _join(self, tick: Callable[[], object] | None = None) -> None:
        while self.running:
            try:
                self._finished.wait(0.1)
                if tick is not None:
                    tick()
            except KeyboardInterrupt:
                if self._abandoned or not self._has_result() or is_stalled():
                    self.stop(finals=False)
                    raise
                self.stop(finals=self._stopped_at is None)

    def _has_result(self) -> bool:
        raise NotImplementedError

    def _so_far(self) -> Iterable[Item]:
        raise NotImplementedError

    def _announce(self, item: Item) -> None:
        for callback in self._observers:
            callback(item)

    def _start(self, main: Callable[[], None], name: str) -> None:
        def run() -> None:
            try:
                main()
            finally:
                self._ended = time.monotonic()
                self._finished.set()

        threading.Thread(target=run, name=name, daemon=True).start()
