"""Processes that write through the store, and what must hold of the file that they leave."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from workbench.store.store import Store

#: Its knob only shapes the launch, so all configurations share one build and none shares a trial.
SPREAD = """
#pragma wb size n = 64
#pragma wb tune GROUPS = 1..4096
#pragma wb out y[n]
#pragma wb launch global = 8 * (cdiv(n, 8) + GROUPS), local = 8
#pragma wb expect y = np.arange(n)
__kernel void spread(int n, __global float *y) {
    if (get_global_id(0) < n) y[get_global_id(0)] = get_global_id(0);
}
"""


class Writers:
    """The handle on `writers.py`, for one database."""

    def __init__(self, process, path):
        self._process = process
        self.path = path
        self.pids, self.committed, self.failures = [], [], []

    def start(self, *names, **settings):
        request = {"path": str(self.path), "names": names, **settings}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        while len(self.pids) < len(names):
            self.hear()

    def hear(self):
        kind, *more = json.loads(self._process.stdout.readline())
        if kind == "ended":
            self.pids.clear()
        elif kind in ("started", "failed"):
            (self.pids if kind == "started" else self.failures).extend(more)
        else:
            self.committed.append((kind, *more))

    def wait(self):
        while self.pids:
            self.hear()

    def kill(self):
        for pid in self.pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.wait()

    def run(self, *names, **settings):
        self.start(*names, **settings)
        self.wait()

    def rows(self, sql):
        with closing(sqlite3.connect(self.path)) as connection:
            return connection.execute(sql).fetchall()

    def check(self):
        """The file is sound, every reported write is in it, and no write is there in part."""
        Store(self.path)
        assert self.rows("PRAGMA integrity_check") == [("ok",)]
        assert self.rows("PRAGMA foreign_key_check") == []
        found = Counter(dict(self.rows(_TRIALS)))
        assert all(count == int(tag.split("_")[-1]) for tag, count in found.items())
        reasons = Counter(reason for (reason,) in self.rows("SELECT reason FROM events"))
        for kind, tag in self.committed:
            assert reasons[tag] == 1 if kind == "promote" else tag in found, (kind, tag)
        for fault, sql in _FAULTS.items():
            assert self.rows(sql) == [], fault


_TRIALS = """
    SELECT iif(s.name = 'k', t.message, s.name), count(*) FROM trials t
    JOIN studies s ON s.id = t.study_id WHERE s.name != 'spread' GROUP BY 1
"""
_FAULTS = {
    "a winner without its event": "SELECT id FROM winners EXCEPT SELECT winner_id FROM events",
    "a slot without its last winner": """SELECT id FROM slots s
        WHERE winner_id IS NOT (SELECT coalesce(max(id), 0) FROM winners WHERE slot_id = s.id)""",
    "a break in a history": """SELECT id FROM winners w WHERE previous_id IS NOT
        (SELECT max(id) FROM winners WHERE slot_id = w.slot_id AND id < w.id)""",
    "a kernel without its variant": """SELECT name FROM slots WHERE backend != ''
        EXCEPT SELECT name FROM variants""",
    "an import without its winner": """SELECT name FROM studies WHERE imported = 'kernel-tuner'
        EXCEPT SELECT name FROM slots""",
}


@pytest.fixture(scope="session")
def _forker(tmp_path_factory):
    line = [sys.executable, Path(__file__).with_name("writers.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    alone = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # threads don't survive a fork
    with subprocess.Popen(line, cwd=tmp_path_factory.mktemp("w"), env=alone, **pipes) as process:
        yield process


@pytest.fixture
def writers(_forker, tmp_path):
    """For the test's database, which starts with a winner of "k" on a GPU called Card."""
    handle = Writers(_forker, tmp_path / "db.sqlite")
    handle.run("first", steps=1, kinds=["promote"])
    yield handle
    handle.kill()


@pytest.fixture(scope="session")
def spread(tmp_path_factory):
    (path := tmp_path_factory.mktemp("template") / "spread.cl").write_text(SPREAD)
    return path


@pytest.fixture(scope="session")
def survivors():
    """Those of these processes that don't end, given plenty of time."""

    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    def wait(processes):
        deadline = time.monotonic() + 60
        while (left := list(filter(alive, processes))) and time.monotonic() < deadline:
            time.sleep(0.02)
        return left

    return wait
