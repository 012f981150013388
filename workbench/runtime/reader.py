"""A read-only connection to `db.sqlite`, which can tell when the file has changed."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from .layout import explain, explaining, format_version
from .waiting import Connection

T = TypeVar("T")


def file_stamp(path: Path) -> tuple[int, ...]:
    """It changes whenever the file does. Empty if there is none."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _connect(uri: str, path: Path) -> sqlite3.Connection:
    connection = Connection(uri, path, check_same_thread=False)
    connection.row_factory = sqlite3.Row
    return connection


class _Rescue:
    """The last committed state of a file whose writer died in mid-commit.

    SQLite reads such a file only after playing its journal back, which is a write. So that is done
    to a private copy, which has no name and goes with its connection.
    """

    def __init__(self, path: Path) -> None:
        import shutil
        import tempfile

        path = path.resolve()
        self._files = path, Path(f"{path}-journal")
        self._stamps = list(map(file_stamp, self._files))
        with tempfile.TemporaryDirectory(prefix="workbench-") as folder, ExitStack() as on_failure:
            copy = Path(folder, "db.sqlite")
            # SQLite does the copying: to close a plain descriptor would drop this process's locks.
            with (
                closing(_connect(f"{path.as_uri()}?immutable=1", path)) as torn,
                closing(_connect(copy.as_uri(), path)) as target,
            ):
                torn.execute("PRAGMA writable_schema = ON")  # its header may count unwritten pages
                torn.backup(target)
            shutil.copyfile(self._files[1], f"{copy}-journal")
            self.connection = on_failure.enter_context(closing(_connect(copy.as_uri(), path)))
            self.connection.execute("PRAGMA user_version")
            on_failure.pop_all()

    def outdated(self) -> bool:
        return list(map(file_stamp, self._files)) != self._stamps


def _is_torn(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_ROLLBACK"


class Reader:
    """Safe to share between threads. A file that is absent or empty has no rows."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = file_stamp(path)
        self._lock = threading.RLock()
        self._rescue: _Rescue | None = None
        with explaining(path), ExitStack() as on_refusal:
            uri = f"{path.as_uri()}?mode=ro" if self._stamp else "file::memory:"
            self._connection = _connect(uri, path)
            on_refusal.callback(self.close)
            self._empty = self._read(lambda connection: format_version(connection, path)) == 0
            self._version = self._commits()
            on_refusal.pop_all()

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            self._end_rescue()

    def _end_rescue(self) -> None:
        if self._rescue:
            self._rescue.connection.close()
            self._rescue = None

    def _drop_outdated_rescue(self) -> None:
        """A writer has repaired the file. Within a snapshot, the copy serves to the end."""
        if self._rescue and not self._connection.in_transaction and self._rescue.outdated():
            self._end_rescue()

    def _read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        self._drop_outdated_rescue()
        failures = 0
        while self._rescue is None:
            try:
                return query(self._connection)
            except sqlite3.Error as error:
                if not _is_torn(error) or failures == 3:
                    raise
            try:  # either way, a writer may be repairing the file at this very moment
                self._rescue = _Rescue(self._path)
            except (OSError, sqlite3.Error):
                failures += 1
            else:
                if self._rescue.outdated():
                    self._end_rescue()
        return query(self._rescue.connection)

    def _commits(self) -> int:
        return int(self._read(lambda c: c.execute("PRAGMA data_version").fetchone()[0]))

    def outdated(self) -> bool:
        """Whether the file was written or replaced since it was opened."""
        with self._lock, suppress(sqlite3.Error):
            return file_stamp(self._path) != self._stamp or self._commits() != self._version
        return True

    def rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        if self._empty:
            return []
        try:
            with self._lock:
                return self._read(lambda connection: connection.execute(sql, parameters).fetchall())
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise explain(error, self._path) from None

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Queries inside see one state of the file, whatever a tuner commits meanwhile."""
        with self._lock, explaining(self._path):
            self._drop_outdated_rescue()
            self._connection.execute("SAVEPOINT reading")
            try:
                yield
            finally:
                with suppress(sqlite3.Error):  # an error may have ended it already
                    self._connection.execute("RELEASE reading")
