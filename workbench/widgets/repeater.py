"""Background work that is asked for more often than it needs doing."""

import threading
import time
from collections.abc import Callable

from ..tuning.threads import detach, log


class Repeater:
    """Runs `work` on a thread after each request, but once for all that arrive while it is busy.

    There is no thread while there is nothing to do.
    """

    def __init__(self, work: Callable[[], object], pause: float = 0.0) -> None:
        self._work = work
        self._pause = pause
        self._changed = threading.Condition()
        self._wanted = self._running = self._closed = False

    def request(self) -> None:
        with self._changed:
            self._wanted = True
            if not self._running and not self._closed:
                self._running = True
                detach("view", self._serve)

    def close(self) -> None:
        """Start nothing more."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def wait(self) -> None:
        """Block until all requests are served."""
        with self._changed:
            self._changed.wait_for(lambda: not self._running)

    def _serve(self) -> None:
        while True:
            with self._changed:
                if self._closed or not self._wanted:
                    self._running = False
                    self._changed.notify_all()
                    return
                self._wanted = False
            started = time.monotonic()
            try:
                self._work()
            except Exception:
                if not self._closed:
                    log.exception("A view could not be brought up to date.")
            if self._pause:
                # Slow drawing is done less often, so that it never crowds out the user's Python.
                pause = max(self._pause, min(3 * (time.monotonic() - started), 1.0))
                with self._changed:
                    self._changed.wait_for(lambda: self._closed, pause)
