"""What studies and sweeps share: a thread of their own, which is watched and waited for."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import ClassVar, Generic, Self, TypeVar

from ..runtime.waiting import is_stalled
from ..tuning.threads import Cancelled, detach, log
from . import views
from .progress import wait_with_bar

Item = TypeVar("Item")


class Stop:
    """A user's wish to end early. The work looks at it."""

    def __init__(self) -> None:
        #: When it was first made.
        self.at: float | None = None
        self.skips_finals = False

    def is_asked(self) -> bool:
        return self.at is not None


class Background(ABC, Generic[Item]):
    """Work that runs on a thread of its own.

    A subclass sets its attributes, calls `_start`, and adds items inside `_announcing`.

    Attributes:
        error: The exception that ended it, or None. `wait` raises it.
    """

    #: The module of `widgets` that shows it.
    _VIEW: ClassVar[str]

    def __init__(self, title: str) -> None:
        self.error: Exception | None = None
        self._title = title
        self._observers: list[Callable[[Item], object]] = []
        #: Keeps the observers' calls in order. Nothing that reads the results waits for it.
        self._announcing = threading.RLock()
        self._stop = Stop()
        self._end = ""
        self._started = time.monotonic()
        self._ended: float | None = None
        self._finished = threading.Event()

    @property
    def running(self) -> bool:
        """Whether it is still at work."""
        return not self._finished.is_set()

    @property
    def seconds(self) -> float:
        """The wall-clock time that it has taken so far."""
        return (self._ended or time.monotonic()) - self._started

    @abstractmethod
    def progress(self) -> tuple[float, float | None]: ...

    def observe(self, callback: Callable[[Item], object]) -> None:
        """Have a function called with each trial of a study, or each result of a sweep.

        Args:
            callback: It is called at once with each item so far, and from another thread with each
                new one. If it raises an error, that is logged and it is not called again.

        Example:
            >>> seen = []
            >>> study.observe(seen.append)
            >>> len(seen)
            2
        """
        with self._announcing:
            if all(_heard(callback, item) for item in self._so_far()):
                self._observers.append(callback)

    def stop(self, finals: bool = True) -> None:
        """Try no more configurations. This returns at once, so call `wait` for the result.

        Args:
            finals: Whether the best configurations so far still go through the finals. Without the
                finals, they can't become winners.

        Example:
            >>> background = problem.tune(seconds=600, wait=False)
            >>> background.stop(finals=False)
            >>> background.wait().running
            False
        """
        self._stop.at = self._stop.at or time.monotonic()
        self._stop.skips_finals |= not finals

    def wait(self, *, tick: Callable[[], object] | None = None) -> Self:
        """Block until the work has ended, and return this object or raise its `error`.

        One Ctrl-C stops the search, and a second skips the finals too. While there is no result to
        keep, or it can't be stored, the first Ctrl-C raises `KeyboardInterrupt`.

        Args:
            tick: A function to call ten times a second meanwhile.

        Example:
            >>> problem.tune(evals=2, wait=False).wait().state
            'done'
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
                if self._stop.skips_finals or not self._has_result() or is_stalled():
                    self.stop(finals=False)
                    raise
                self.stop(finals=not self._stop.is_asked())

    def _followed(self, wait: bool, progress: bool) -> Self:
        """After the end if `wait`, and shown meanwhile if `progress`."""
        if not (wait and progress):
            return self.wait() if wait else self
        if view := views.live(self._VIEW):
            view.View.watch(self)
            return self
        return wait_with_bar(self._title, lambda tick: self.wait(tick=tick), self._status)

    def _ipython_display_(self) -> None:
        if view := views.live(self._VIEW):
            view.View.show(self)
        else:
            print(repr(self))

    @abstractmethod
    def _status(self) -> tuple[float, str]: ...

    @abstractmethod
    def _has_result(self) -> bool: ...

    @abstractmethod
    def _so_far(self) -> Iterable[Item]: ...

    def _announce(self, item: Item) -> None:
        for callback in self._observers.copy():
            if not _heard(callback, item):
                self._observers.remove(callback)

    def _start(self, main: Callable[[], bool], name: str) -> None:
        """`main` says whether it did all that there was to do."""

        def run() -> None:
            try:
                self._end = "done" if main() else "stopped"
            except Cancelled:
                self._end = "stopped"
            except Exception as error:
                self.error, self._end = error, "failed"
            finally:
                self._ended = time.monotonic()
                self._finished.set()

        detach(name, run)


def _heard(observer: Callable[[Item], object], item: Item) -> bool:
    try:
        observer(item)
    except (Exception, SystemExit):
        log.exception("The observer %r raised an error, and is not called again.", observer)
        return False
    return True


def status_of(work: Background[Item]) -> tuple[float, str]:
    """For a progress bar: the share that is done, and a line of text."""
    return work._status()
