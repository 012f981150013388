"""Workers as the operating system sees them. Endless kernels run on a CPU device only."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import workbench as wb
from workbench.tuning.workers.jobs import open_device
from workbench.tuning.workers.worker import Timeouts, Worker

SPIN = """
#pragma wb tune ENDLESS = 0, 1
#pragma wb arg endless = ENDLESS
#pragma wb out y[1]
#pragma wb launch global = 1
#pragma wb expect y = 1
__kernel void spin(int endless, __global volatile float *y) {
    do y[0] = 1; while (endless);
}
"""
# It has no __main__ guard.
SCRIPT = f"""
import workbench as wb

problem = wb.parse({SPIN!r}).at(device="cpu")
print(problem.run().status, flush=True)
problem.run(ENDLESS=1, timeout=600)
"""


def stat(pid):
    """A process's state, its parent and the ticks that it has computed for."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return fields[0], int(fields[1]), int(fields[11])
    return "Z", 0, 0


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.usefixtures("cpu")
def test_a_script_needs_no_main_guard_and_its_workers_die_with_it():
    Path("script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout.readline() == b"ok\n"
            pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
            ticks = {pid: stat(pid)[2] for pid in pids if stat(pid)[1] == parent.pid}
            assert eventually(lambda: any(stat(pid)[2] > t + 20 for pid, t in ticks.items()))
        finally:
            parent.kill()
        eventually(lambda: all(stat(pid)[0] == "Z" for pid in ticks))
        survivors = [pid for pid in ticks if stat(pid)[0] != "Z"]
        for pid in survivors:
            os.kill(pid, signal.SIGKILL)
        assert (survivors, parent.stdout.read()) == ([], b"")


def test_the_worker_is_replaced_after_a_time_out(cpu):
    problem = wb.parse(SPIN).at(device=cpu)
    trial = problem.run(ENDLESS=1, timeout=0.2)
    assert trial.status == "timeout"
    assert "limit of 0.2 s. Raise it with --timeout" in trial.message
    assert problem.run().status == "ok"


def test_a_build_has_a_limit_of_its_own(cpu):
    # Each macro doubles the one before, so the preprocessor is never done.
    macros = "".join(f"#define M{i + 1} M{i} M{i}\n" for i in range(60))
    trial = wb.parse(f"#define M0\n{macros}M60\n{SPIN}").at(device=cpu).run(build_timeout=0.3)
    assert trial.status == "timeout"
    assert "limit of 0.3 s. Raise it with --build-timeout" in trial.message


def test_a_worker_that_died_while_idle_costs_no_job(cpu):
    worker = Worker()
    try:
        worker.start()
        (first := worker._process).kill()
        first.wait()
        worker.call(open_device, cpu, timeouts=Timeouts())
        assert worker._process.pid != first.pid
    finally:
        worker.close()
