"""A locked database is waited for, aloud."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime import Database, DatabaseError, waiting
from workbench.store.store import Store
from workbench.store.winners import list_winners, pin


def look_up(winner):
    with Database() as database:
        return database.lookup("k", "vendor=NVIDIA,type=GPU").config == winner.config


ACTS = {
    "lookup": ("BEGIN EXCLUSIVE", look_up),
    "read": ("BEGIN EXCLUSIVE", lambda winner: list_winners(Store()) == [winner]),
    "write": ("BEGIN IMMEDIATE", lambda winner: pin(Store(), winner.id, pinned=True).pinned),
    "commit": (
        "BEGIN; SELECT * FROM winners",
        lambda winner: pin(Store(), winner.id, pinned=True).pinned,
    ),
    "merge": ("BEGIN EXCLUSIVE", lambda _: wb.import_file("db.sqlite", db="ours").winners == 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("act", ACTS)
def test_the_wait_is_told_once_and_the_work_then_goes_on(act, stock, caplog, python):
    lock, work = ACTS[act]
    winner = stock(2)
    # In a process of its own, since closing any descriptor of a file drops this one's locks on it.
    holder = f"""if True:
        import os, sqlite3, time
        connection = sqlite3.connect("db.sqlite", isolation_level=None)
        connection.executescript({lock!r})
        open("held", "w").close()
        while not os.path.exists("enough"):
            time.sleep(0.02)
    """
    with ThreadPoolExecutor() as pool:
        holding = pool.submit(python, "-c", holder)
        try:
            while not (Path("held").exists() or holding.done()):
                time.sleep(0.02)
            working = pool.submit(work, winner)
            while not (caplog.messages or working.done()):
                time.sleep(0.02)
        finally:
            Path("enough").touch()
        assert working.result()
    (message,) = caplog.messages
    assert "db.sqlite, which another program has locked" in message
    assert not waiting.is_stalled()


@pytest.mark.parametrize("opener", [Store, Database])
def test_the_wait_has_an_end(opener, monkeypatch):
    Store()
    monkeypatch.setattr(waiting, "BUSY_SECONDS", 0.3)
    with closing(sqlite3.connect("db.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(DatabaseError, match="Another program held it"):
            opener()
