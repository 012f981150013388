"""Ctrl-C before there is an answer: status 130, no JSON and no traceback."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from workbench.runtime.folders import cache_folder
from workbench.store.store import Store

pytestmark = pytest.mark.slow

#: Its expect says that it has begun, and never ends.
STUCK = """
#pragma wb size n = 4
#pragma wb tune WAY = 0, 1
#pragma wb out y[n]
#pragma wb launch global = n
#pragma wb expect y = print("begun", flush=True) or __import__("time").sleep(600)
__kernel void k(__global float *y) { y[get_global_id(0)] = WAY; }
"""


@contextmanager
def started(*arguments):
    with subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def interrupted(line, cue):
    """The status, and all that is printed after Ctrl-C is pressed at the cue."""
    with started("-m", "workbench", *line.split(), "--json") as process:
        assert cue in process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)
        printed = process.communicate(timeout=50)
    return process.returncode, *printed


@pytest.mark.parametrize(
    "line",
    [
        "run k.cl",
        "check k.cl",
        "tune k.cl",
        "sweep k.cl --at n=4,8",
        "crossover k.cl WAY=0 WAY=1 --by n --at n=4,8",
    ],
)
def test_before_the_first_trial(line, monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    Path("k.cl").write_text(STUCK)
    assert interrupted(line, "begun") == (130, "", "")
    assert list(cache_folder("in-flight").glob("*")) == []  # which would count as a death


@pytest.mark.parametrize("line", ["winners", "lookup gemv --device type=GPU", "tune gemv"])
def test_while_waiting_for_the_database(line):
    Store()
    with closing(sqlite3.connect("db.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE" if "tune" in line else "BEGIN EXCLUSIVE")
        assert interrupted(line, "Waiting") == (130, "", "")


@pytest.mark.parametrize("module", ["contextlib", "typer", "numpy", "sqlalchemy"])
def test_while_a_library_is_imported(module):
    Store()
    program = f"""if True:
        import os, sys

        class Pressing:
            def find_spec(self, name, *_):
                if name == {module!r}:
                    sys.meta_path.remove(self)
                    os.kill(os.getpid(), 2)

        sys.modules.pop({module!r}, None)
        sys.meta_path.insert(0, Pressing())
        from workbench.cli import main
        main()
    """
    Path("k.cl").write_text(STUCK.replace('print("begun", flush=True) or ', ""))
    with started("-c", program, "tune", "k.cl", "--json") as process:
        assert (*process.communicate(timeout=50), process.returncode) == ("", "", 130)
