"""What marks a file as a workbench database, for its readers and its writer alike."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from pathlib import Path

from .advice import IS_BUNDLE, advice
from .errors import MAKE_ROOM, DatabaseError

#: SQLite's `application_id`: "KWBN".
APPLICATION_ID = 0x4B57424E
#: SQLite's `user_version`. Each migration raises it by one.
FORMAT_VERSION = 2
BUSY_SECONDS = 60
_REINSTALL = "Install this package again."
_RECIPE = f"""\
Restore a copy. If you have none, set DB to this file and copy the rows that can still be read:
  sqlite3 "$DB" ".clone salvaged.sqlite"
  sqlite3 salvaged.sqlite "PRAGMA application_id = {APPLICATION_ID:#x}"
  sqlite3 salvaged.sqlite "PRAGMA user_version = $(sqlite3 "$DB" 'PRAGMA user_version')"
  sqlite3 salvaged.sqlite "DELETE FROM envelopes; UPDATE slots SET winner_id = winner_id"
A file of format 1 has no envelopes, and doesn't need the last command.
Then check what was saved with `workbench verify --db salvaged.sqlite`."""
#: The way out of a damaged database.
SALVAGE = _REINSTALL if IS_BUNDLE else _RECIPE
_DAMAGED = f"It is damaged. {SALVAGE}"
#: Damage for which SQLite has no code of its own.
_GARBLED = re.compile(
    "no such (table|column|index)|malformed JSON|Could not decode|unsupported file"
)


def database_path(path: str | os.PathLike[str] | None) -> Path:
    """`path`, else `$WORKBENCH_DB`, else `./db.sqlite`."""
    return Path(path or os.environ.get("WORKBENCH_DB") or "db.sqlite").expanduser().absolute()


def missing(path: Path) -> str:
    """What to say of a database that isn't there."""
    if path.is_dir():
        return f"Can't use {path} as a database, since it is a folder. Name a file."
    return f"There is no database at {path}." + advice("`workbench tune` makes one.", _REINSTALL)


def format_version(connection: sqlite3.Connection, path: Path) -> int:
    """The file's format, 0 if it is empty. A foreign or newer file is refused."""
    application, version, objects = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, "
        "pragma_user_version"
    ).fetchone()
    if not (application or version or objects):
        return 0
    if application != APPLICATION_ID:
        raise DatabaseError(
            f"{path} is another program's database and was left untouched. Choose another file."
        )
    if version > FORMAT_VERSION:
        raise DatabaseError(
            f"{path} has format {version}, newer than this release's {FORMAT_VERSION}, and was "
            "left untouched." + advice("Upgrade kernel-workbench.", "Export this package again.")
        )
    return int(version)


def explain(error: BaseException, path: Path) -> DatabaseError:
    """One of SQLite's errors, or a stored value that can't be decoded, with the way out."""
    name = getattr(error, "sqlite_errorname", "")
    if isinstance(error, (JSONDecodeError, UnicodeDecodeError)) or _GARBLED.match(str(error)):
        return DatabaseError(f"Can't use {path}: it holds something unreadable. {_DAMAGED}")
    repair = (
        f"Keep the -journal file, and run `workbench winners --db {path}` as a user who may write "
        "there: that repairs it."
    )
    hints = {
        "SQLITE_NOTADB": "It is not a SQLite file, or its start is damaged, and was left "
        "untouched. Choose another file, or restore a copy.",
        "SQLITE_CORRUPT": _DAMAGED,
        "SQLITE_FULL": f"{MAKE_ROOM}; all that was committed is safe.",
        "SQLITE_IOERR": f"{MAKE_ROOM}, or else check the disk; all that was committed is safe.",
        "SQLITE_BUSY": f"Another program held it for {BUSY_SECONDS} s. Close that one and retry.",
        "SQLITE_READONLY_ROLLBACK": "A writer died in mid-commit." + advice(repair, _REINSTALL),
        "SQLITE_READONLY": "Make the file and its folder writable, or choose another file.",
        "SQLITE_CANTOPEN": "Check that its folder exists, that you may use it, and that its disk "
        "has room.",
    }
    hint = next((text for prefix, text in hints.items() if name.startswith(prefix)), "")
    return DatabaseError(f"Can't use {path}: {error}. {hint}".strip())


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Around the use of a database, and the decoding of what it holds."""
    try:
        yield
    except (sqlite3.Error, JSONDecodeError, UnicodeDecodeError) as error:
        raise explain(error, path) from None
