"""Writers that die at any moment, and many that live at once."""

import random
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from workbench.runtime import Database, DatabaseError
from workbench.store.store import Store

pytestmark = pytest.mark.slow
CARD = "name=Card"
KILLS, WHOLE_RUNS = 200, 10
_SEARCHED = """
    SELECT json_extract(config, '$.GROUPS') FROM trials t JOIN studies s ON s.id = study_id
    WHERE name = 'spread' AND json_extract(sizes, '$.n') = {} AND phase = 'search'
"""


def answers(database):
    return [database.lookup("k", CARD, m=m).to_dict() for m in (64, 128)]


def fresh_answers(path):
    with Database(path) as database:
        return answers(database)


def journal(path):
    return Path(f"{path}-journal")


def is_torn(path):
    """A journal gets its mark just before the file itself is first written."""
    return journal(path).exists() and any(journal(path).read_bytes()[:8])


def files(path):
    return {file.name: file.read_bytes() for file in path.parent.glob(f"{path.name}*")}


def check_after_death(writers):
    """The runtime answers from what was left, as it will after the repair, and writes nothing."""
    left = files(writers.path)
    before = fresh_answers(writers.path)
    assert files(writers.path) == left
    writers.check()
    assert before == fresh_answers(writers.path)


def test_killed_writers_lose_nothing_that_was_committed(writers):
    rng, torn = random.Random(0), 0
    for number in range(KILLS - WHOLE_RUNS):
        writers.start(f"w{number}")
        for _ in range(rng.randrange(3)):
            writers.hear()
        time.sleep(rng.uniform(0, 0.03))
        if number % 2:  # every other one falls in or just after a transaction
            deadline = time.monotonic() + 10
            while not journal(writers.path).exists() and time.monotonic() < deadline:
                time.sleep(0)
            time.sleep(rng.uniform(0, 0.002))
        writers.kill()
        torn += is_torn(writers.path)
        check_after_death(writers)
    assert writers.failures == []
    assert len({kind for kind, _ in writers.committed}) == 4
    print(f"{len(writers.committed)} writes were committed, and {torn} kills fell in a commit")


def test_killed_studies_keep_their_trials_and_leave_no_worker(writers, spread, survivors, command):
    rng, workers = random.Random(0), []
    for number in range(WHOLE_RUNS):
        n = 64 + number
        query = _SEARCHED.format(n)
        words = ("tune", spread, "--at", f"n={n}", "--evals", "12", "--cache", "hot")
        line = [sys.executable, "-u", "-m", "workbench", *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(line, **pipes) as process:
            # From the start-up, through the search, to the finals and the promotion.
            wanted = min(round(number * 12 / (WHOLE_RUNS - 2)), 12)
            while len(committed := writers.rows(query)) < wanted:
                assert process.poll() is None, process.stdout.read()
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.02 if 0 < wanted < 12 else 0.5))
            workers += psutil.Process(process.pid).children(recursive=True)
            process.kill()
            shown = re.findall(r"(?m)^GROUPS=(\d+)", process.stdout.read())
        check_after_death(writers)
        assert {*committed, *((int(value),) for value in shown)} <= set(writers.rows(query))
    assert workers
    assert survivors(workers) == []
    resumed = command("tune", spread, "--at", "n=68", "--evals", "12", "--cache", "hot")
    assert [trial["status"] for trial in resumed["trials"]] == ["ok"] * 12
    assert all(trial["reused"] for trial in resumed["trials"][:6])
    assert command("lookup", "spread", "--at", "n=68")["size_match"] == "exact"


@pytest.fixture
def tear(writers):
    """Kill a writer between two pages of a commit, just as it makes the file grow."""

    def run():
        writers.run("more", steps=30, kinds=["add_trials", "promote"])  # outgrow any journal
        limit = writers.path.stat().st_size
        writers.run("doomed", kinds=["add_trials"], size_limit=limit, fatal=True)
        assert is_torn(writers.path)

    return run


def test_the_runtime_answers_after_a_death_in_mid_commit(writers, tear, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    with Database(writers.path) as earlier:
        tear()
        (link := tmp_path / "link").symlink_to(writers.path)
        with Database(writers.path) as later, Database(link) as linked:
            assert answers(earlier) == answers(later)
            assert linked.lookup("k", CARD).config == later.lookup("k", CARD).config
            assert not later.reload()
            assert list(scratch.iterdir()) == []
            before = answers(later)
            check_after_death(writers)
            assert fresh_answers(writers.path) == before

            writers.run("next", steps=9, kinds=["promote"])
            assert fresh_answers(writers.path) != before
            newest = fresh_answers(writers.path)[0]["config"]
            assert earlier.lookup("k", CARD, m=65).config == newest  # it has left its copy
            assert later.reload()
            assert answers(later) == fresh_answers(writers.path)


def test_with_nowhere_to_copy_to_the_runtime_names_the_repair(writers, tear, command, monkeypatch):
    tear()
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", "absent")
        with pytest.raises(DatabaseError, match=f"`workbench winners --db {writers.path}`"):
            Database(writers.path)
    command("winners", "--db", writers.path)
    assert not journal(writers.path).exists()
    writers.check()


def test_a_death_while_the_file_is_made_leaves_one_that_opens(writers):
    writers.path, writers.committed = writers.path.with_name("new.sqlite"), []
    writers.run("doomed", size_limit=20_000, fatal=True)
    assert is_torn(writers.path)
    with Database(writers.path) as database:
        assert database.lookup("gemv", "type=GPU").shipped
    Store(writers.path)
    writers.check()


def test_eight_writers_and_a_reader_share_one_database(writers):
    writers.start(*(f"w{number}" for number in range(8)), steps=40)
    (listener := threading.Thread(target=writers.wait)).start()
    seen = set()
    with Database(writers.path) as database:
        while listener.is_alive():
            database.reload()
            seen.add(database.lookup("k", CARD).config["STEP"])
            time.sleep(0.002)
        database.reload()
        assert answers(database) == fresh_answers(writers.path)
    assert writers.failures == []
    assert len(writers.committed) == 1 + 8 * 40
    writers.check()
    promoted = writers.rows("SELECT json_extract(config, '$.STEP') FROM winners")
    assert len(seen) > 1
    assert seen <= {step for (step,) in promoted}
