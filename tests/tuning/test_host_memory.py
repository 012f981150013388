"""Too little memory is said to be that, wherever it shows, and is held against no kernel."""

import json
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime.errors import HostMemoryError
from workbench.tuning import host_memory
from workbench.tuning.workers.jobs import open_device
from workbench.tuning.workers.worker import Timeouts, Worker, WorkerLost

COPY = """
#pragma wb size n = 64
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n
#pragma wb expect y = x
__kernel void k(__global const float *x, __global float *y) {
    y[get_global_id(0)] = x[get_global_id(0)];
}
"""
SHORT = "The host has too little memory"


@pytest.mark.slow
@pytest.mark.parametrize(("verb", "status"), [("run", 2), ("check", 2), ("tune", 2), ("sweep", 1)])
def test_a_command_under_a_limit(verb, status, cpu):
    Path("k.cl").write_text(COPY)
    line = f"-m workbench {verb} k.cl --at n=200000000 --device cpu --json"
    done = subprocess.run(
        [sys.executable, *line.split()],
        capture_output=True,
        text=True,
        timeout=300,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30)),
    )
    answer = json.loads(done.stdout)
    message = answer["results"][0]["message"] if verb == "sweep" else answer["error"]
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert SHORT in message
    assert "ulimit -v" in message


def test_a_problem_that_cannot_fit_is_refused_before_its_inputs_are_made(monkeypatch):
    Path("limit").write_text("1000000\n")
    monkeypatch.setattr(host_memory, "_GROUP_LIMITS", ["limit"])
    made = []
    problem = wb.parse(COPY).at(n=1 << 20, inputs=lambda: made.append(1) or {})
    for act in (problem.run, problem.check, problem.save, problem.tune):
        with pytest.raises(HostMemoryError, match="are available"):
            act()
    assert made == []


def test_a_check_is_not_skipped_for_want_of_memory():
    def expect(x):
        return x if x.any() and x.max() < 100 else np.empty(1 << 60, np.uint8)

    with pytest.raises(HostMemoryError, match="Unable to allocate"):
        wb.parse(COPY).at(expect=expect).run()


def test_a_worker_without_room_for_a_problem():
    with closing(Worker()) as worker:
        worker.start()
        resource.prlimit(worker._process.pid, resource.RLIMIT_AS, (1 << 30, 1 << 30))
        with pytest.raises(HostMemoryError, match="in a worker process"):
            worker.call(open_device, np.zeros(1 << 30, np.uint8), timeouts=Timeouts())


@pytest.mark.parametrize(("kills", "error"), [(3, WorkerLost), (4, HostMemoryError)])
def test_a_worker_that_linux_kills_for_memory_did_not_crash(kills, error, monkeypatch):
    monkeypatch.setattr(host_memory, "_COUNTERS", "vmstat")
    Path("vmstat").write_text("pgfault 9\noom_kill 3\n")
    with closing(Worker()) as worker:
        worker.start()
        Path("vmstat").write_text(f"pgfault 9\noom_kill {kills}\n")
        with pytest.raises(error):  # it is still starting when `cancelled` is first asked
            worker.call(open_device, None, timeouts=Timeouts(), cancelled=worker._process.kill)


def test_a_sweep_loses_only_the_problem_that_is_too_large():
    template = wb.parse(
        COPY.replace("y = x\n", "y = np.empty(1 << 60, 'u1') if n == 9999 else x\n")
    )
    sweep = template.sweep(n=[64, 9999], progress=False)
    assert [result.state for result in sweep.results] == ["done", "failed"]
    assert SHORT in sweep.results[1].message
    with closing(sqlite3.connect("db.sqlite")) as connection:
        assert connection.execute("SELECT DISTINCT status FROM trials").fetchall() == [("ok",)]
