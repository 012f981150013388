"""A wait for a device is said aloud. The locks lie in the test's folder, and so stop no other."""

import fcntl
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

from workbench.tuning.workers import waits
from workbench.tuning.workers.worker import Worker

pytestmark = pytest.mark.slow

KERNEL = """
#pragma wb out y[1]
#pragma wb launch global = 1
#pragma wb expect y = [1]
__kernel void k(__global float *y) { y[0] = 1; }
"""
PRIVATE = """
import os
access = os.access
os.access = lambda path, *a, **k: path != "/tmp" and access(path, *a, **k)
"""


@pytest.fixture
def held(tmp_path, monkeypatch):
    """The open lock of the CPU, as new processes see it."""
    Path("sitecustomize.py").write_text(PRIVATE)
    Path("k.cl").write_text(KERNEL)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with open("kernel-workbench-host.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock


def test_the_command_line_names_the_holder_once_and_then_goes_on(held, cpu):
    line = [sys.executable, "-m", "workbench", "run", "k.cl", "--device", cpu.name, "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            said = run.stderr.readline()
            time.sleep(2.5)
        finally:
            held.close()
        answer, more = run.communicate(timeout=120)
    assert re.match(rf"Waiting for the CPU.*host\.lock is held by process {os.getpid()} \(", said)
    assert (run.returncode, more, answer[:15]) == (0, "", '{"status": "ok"')


def test_a_notebook_shows_it_under_the_cell(held, cpu):
    manager, client = start_new_kernel()
    try:
        cell = client.execute(
            f"import workbench as wb\nwb.load('k.cl').explore(device={cpu.name!r})"
        )
        while (message := client.get_iopub_msg(timeout=60))["msg_type"] != "stream":
            assert message["msg_type"] != "error", message["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert message["content"]["text"].startswith("Waiting for the CPU")
    assert message["parent_header"]["msg_id"] == cell


def test_waiting_for_our_own_workers_is_not_mentioned(capsys, monkeypatch):
    monkeypatch.setattr(waits, "_said", {})
    worker = Worker()
    worker.start()
    try:
        waits.say(waits.Wait("the CPU", "a.lock", (worker._process.pid,)))
        assert capsys.readouterr().err == ""
        waits.say(waits.Wait("the CPU", "a.lock", ()))
        assert "held by another job" in capsys.readouterr().err
    finally:
        worker.close()
