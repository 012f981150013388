"""Opening a database: creation, and the files that must be refused untouched."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from workbench.runtime import Database, DatabaseError, NotFoundError
from workbench.store.store import Store
from workbench.store.winners import list_winners


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def foreign(path):
    execute(path, "CREATE TABLE recipes (name)")


def newer(path):
    Store(path)
    execute(path, "PRAGMA user_version = 999")


def text(path):
    path.write_text("Not a database at all. " * 20)


@pytest.mark.parametrize("opener", [Store, Database])
@pytest.mark.parametrize(
    ("make", "reason"), [(foreign, "another program"), (newer, "newer"), (text, "not a SQLite")]
)
def test_other_files_are_refused_untouched(opener, make, reason, tmp_path):
    make(path := tmp_path / "other.sqlite")
    before = path.read_bytes(), path.stat().st_mtime_ns
    with pytest.raises(DatabaseError, match=reason):
        opener(path)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("opener", [Store, Database])
def test_a_foreign_write_ahead_log_is_left_alone(opener):
    with closing(sqlite3.connect("live")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE recipes (name)")
        files = [Path(shutil.copy(f"live{end}", f"left{end}")) for end in ("", "-wal")]
    before = [path.read_bytes() for path in files]
    with pytest.raises(DatabaseError, match="another program"):
        opener("left")
    assert [path.read_bytes() for path in files] == before


def test_the_path_defaults_to_the_environment_then_the_working_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_DB", "chosen.sqlite")
    assert Store().path == tmp_path / "chosen.sqlite"
    assert Store("given.sqlite").path == tmp_path / "given.sqlite"
    monkeypatch.delenv("WORKBENCH_DB")
    assert Store().path == tmp_path / "db.sqlite"


def test_a_path_may_hold_characters_that_urls_reserve():
    path = Store("a b%20?mode=rw#.sqlite").path
    with Database(path) as database, pytest.raises(NotFoundError):
        database.lookup("nothing", "type=GPU")


def test_a_missing_folder_is_explained():
    with pytest.raises(DatabaseError, match="folder exists"):
        Store("missing/db.sqlite")


def test_a_reader_creates_no_file(tmp_path):
    with pytest.raises(DatabaseError, match="no database"):
        Database("db.sqlite")
    Database().close()
    assert list(tmp_path.iterdir()) == []


def test_several_processes_may_create_it_at_once(python):
    code = "from workbench.store.store import Store; Store()"
    with ThreadPoolExecutor() as pool:
        list(pool.map(python, ["-c"] * 3, [code] * 3))
    assert list_winners(Store(create=False)) == []
