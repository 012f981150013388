"""Opening `db.sqlite` for writing, and bringing it to the current format."""

import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from ..runtime import waiting
from ..runtime.errors import DatabaseError
from ..runtime.layout import (
    APPLICATION_ID,
    FORMAT_VERSION,
    database_path,
    explain,
    explaining,
    format_version,
    missing,
)
from ..runtime.reader import Reader
from ..runtime.values import canonical
from .recent import note_use

_migrating = threading.Lock()  # Alembic's context is a module-level global


@lru_cache(16)
def _engine_for(path: Path) -> Engine:
    """An engine keeps the statements that it compiled, which each study would pay for again."""

    def connect() -> sqlite3.Connection:
        connection = waiting.Connection(path.as_uri(), path)
        connection.execute("PRAGMA foreign_keys = ON")
        # To spill takes the lock in the middle of a statement, where no wait can be announced.
        connection.execute("PRAGMA cache_spill = OFF")
        return connection

    return create_engine(
        "sqlite://", creator=connect, poolclass=NullPool, json_serializer=canonical
    )


def connection_of(transaction: Session) -> sqlite3.Connection:
    return cast(sqlite3.Connection, transaction.connection().connection.driver_connection)


class Store:
    """Holds no connection between transactions, so it needs no closing and any thread may use it.

    The journal is SQLite's default rollback journal. Unlike a write-ahead log, it keeps all
    committed data in the one file, and lets that file be read from a read-only folder.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, create: bool = True) -> None:
        self.path = database_path(path)
        if not create and not self.path.is_file():
            raise DatabaseError(missing(self.path))
        if self.path.is_file() and Path(f"{self.path}-wal").exists():
            # Merely closing a writable connection would fold another program's log into its file.
            Reader(self.path).close()
        note_use(self.path)
        self._engine = _engine_for(self.path)
        with self.reading() as transaction:
            version = format_version(connection_of(transaction), self.path)
        if version < FORMAT_VERSION:
            with _migrating, self.writing() as transaction:
                # Another process may have been quicker.
                if format_version(connection_of(transaction), self.path) < FORMAT_VERSION:
                    self._migrate(transaction.connection())

    def _migrate(self, connection: Connection) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option(
            "script_location", str(Path(__file__).parent / "migrations").replace("%", "%%")
        )
        command.upgrade(config, str(FORMAT_VERSION))
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[Session]:
        """`opening` takes the lock, so that only it and the commit can be kept waiting."""
        try:
            with (
                explaining(self.path),
                Session(self._engine, expire_on_commit=False) as transaction,
                transaction.begin(),
            ):
                for statement in opening:
                    connection_of(transaction).execute(statement).close()
                yield transaction
        except DBAPIError as error:
            raise explain(error.orig or error, self.path) from None

    def reading(self) -> AbstractContextManager[Session]:
        return self._transaction("BEGIN", "SELECT 1 FROM sqlite_master")

    def writing(self) -> AbstractContextManager[Session]:
        """Takes the write lock at once. Taken later, it could fail without waiting its turn."""
        return self._transaction("BEGIN IMMEDIATE")


@contextmanager
def scratch_copy(path: Path) -> Iterator[Store]:
    """For trying a change. The file at `path` is only read, and may be absent."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        if path.exists():
            with (
                explaining(path),
                closing(waiting.Connection(f"{path.as_uri()}?mode=ro", path)) as original,
                closing(sqlite3.connect(copy)) as target,
            ):
                original.execute("BEGIN")
                format_version(original, path)
                original.backup(target)
        yield Store(copy)
