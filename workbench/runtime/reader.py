"""A read-only connection to `db.sqlite`, which can tell when the file has changed."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .layout import BUSY_SECONDS, explain, format_version


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Reader:
    """Safe to share between threads. A file that is absent or empty has no rows."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = _stamp(path)
        self._lock = threading.RLock()
        uri = f"{path.as_uri()}?mode=ro" if self._stamp else "file::memory:"
        try:
            self._connection = sqlite3.connect(
                uri, BUSY_SECONDS, uri=True, check_same_thread=False, isolation_level=None
            )
            with ExitStack() as on_refusal:
                on_refusal.callback(self.close)
                self._empty = format_version(self._connection, path) == 0
                self._version = self._commits()
                on_refusal.pop_all()
        except sqlite3.Error as error:
            raise explain(error, path) from None
        self._connection.row_factory = sqlite3.Row

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _commits(self) -> int:
        return int(self._connection.execute("PRAGMA data_version").fetchone()[0])

    def outdated(self) -> bool:
        """Whether the file was written or replaced since it was opened."""
        with self._lock, suppress(sqlite3.Error):
            return _stamp(self._path) != self._stamp or self._commits() != self._version
        return True

    def rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        try:
            with self._lock:
                return [] if self._empty else self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise explain(error, self._path) from None

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Queries inside see one state of the file, whatever a tuner commits meanwhile."""
        with self._lock:
            self.rows("SAVEPOINT reading")
            try:
                yield
            finally:
                with suppress(sqlite3.Error):  # an error may have ended it already
                    self._connection.execute("RELEASE reading")
