"""Waiting for a database that another program has locked: aloud, and open to Ctrl-C."""

import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from .layout import BUSY_SECONDS

T = TypeVar("T")
#: SQLite's own wait is deaf to signals, so it is asked for only this long at a time.
_TURN_SECONDS = 0.1
#: Writers take turns all the time, which is not worth a word.
_QUIET_SECONDS = 2
#: The connections whose wait has been announced, and goes on.
_stalled: set["Connection"] = set()


def is_stalled() -> bool:
    """Whether some thread is kept waiting by a database."""
    return bool(_stalled)


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


class Connection(sqlite3.Connection):
    """Its own `execute` and `commit` wait for a lock. Those of a cursor don't."""

    def __init__(self, uri: str, path: Path, check_same_thread: bool = True) -> None:
        """`path` is the name that the user knows it by."""
        super().__init__(
            uri, _TURN_SECONDS, uri=True, isolation_level=None, check_same_thread=check_same_thread
        )
        self._path = path

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        try:
            return sqlite3.Connection.execute(self, sql, parameters)
        except sqlite3.OperationalError as error:
            if not _is_busy(error):
                raise
        return self._patiently(sqlite3.Connection.execute, sql, parameters)

    def commit(self) -> None:
        self._patiently(sqlite3.Connection.commit)

    def _patiently(self, attempt: Callable[..., T], *arguments: object) -> T:
        began = time.monotonic()
        try:
            while True:
                try:
                    return attempt(self, *arguments)
                except sqlite3.OperationalError as error:
                    waited = time.monotonic() - began
                    if not _is_busy(error) or waited > BUSY_SECONDS:
                        raise
                if waited > _QUIET_SECONDS and self not in _stalled:
                    _stalled.add(self)
                    self._announce()
                time.sleep(0.001)  # some locks are refused without any wait
        finally:
            _stalled.discard(self)

    def _announce(self) -> None:
        import logging

        logging.getLogger("workbench").warning(
            "Waiting up to %g s for %s, which another program has locked.", BUSY_SECONDS, self._path
        )
