"""What marks a file as a workbench database, for its readers and its writer alike."""

import os
import sqlite3
from pathlib import Path

from .errors import DatabaseError

#: SQLite's `application_id`: "KWBN".
APPLICATION_ID = 0x4B57424E
#: SQLite's `user_version`. Each migration raises it by one.
FORMAT_VERSION = 1
BUSY_SECONDS = 60


def database_path(path: str | os.PathLike[str] | None) -> Path:
    """`path`, else `$WORKBENCH_DB`, else `./db.sqlite`."""
    return Path(path or os.environ.get("WORKBENCH_DB") or "db.sqlite").expanduser().absolute()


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
            "left untouched. Upgrade kernel-workbench."
        )
    return int(version)


def explain(error: BaseException, path: Path) -> DatabaseError:
    """One of SQLite's errors, with the way out."""
    name = getattr(error, "sqlite_errorname", "")
    advice = {
        "SQLITE_NOTADB": "It is not a SQLite file and was left untouched. Choose another file.",
        "SQLITE_CORRUPT": "Restore a copy, or salvage it with the sqlite3 shell's .recover.",
        "SQLITE_FULL": "Free some disk space; all that was committed is safe.",
        "SQLITE_BUSY": f"Another program held it for {BUSY_SECONDS} s. Close that one and retry.",
        "SQLITE_READONLY_ROLLBACK": "A writer died in mid-commit. `workbench winners` repairs it.",
        "SQLITE_READONLY": "Make the file and its folder writable, or choose another file.",
        "SQLITE_CANTOPEN": "Check that its folder exists and that you may use it.",
    }
    hint = next((text for prefix, text in advice.items() if name.startswith(prefix)), "")
    return DatabaseError(f"Can't use {path}: {error}. {hint}".strip())
