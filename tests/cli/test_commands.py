"""Exit statuses, text and JSON. Commands that build nothing run in this process."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from workbench import __version__
from workbench.cli import app

NOISY = """
#pragma wb size n = 4
#pragma wb tune K = 2..9999
#pragma wb arg limit = K
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = 1
#pragma wb expect y = print("from expect") or 2 * x
__kernel void k(int limit, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i == 0) printf("from the kernel\\n");
    y[i] = (limit == 3 ? 3 : 2) * x[i];
}
"""


@pytest.fixture(autouse=True)
def _template():
    Path("k.cl").write_text(NOISY)


def invoke(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def answer(line, status=0):
    return json.loads(invoke(f"{line} --json", status).stdout)


def test_json_is_pure_whatever_the_kernel_and_its_expect_print(command):
    trial = command("run", "k.cl", "--at", "n=5", "--config", "K=4")
    assert (trial["status"], trial["config"], trial["message"]) == ("ok", {"K": 4}, "")
    assert (trial["sizes"], trial["output"]) == ({"n": 5}, "from the kernel\n")
    assert trial["time_ms"] > 0


def test_a_failed_kernel_is_status_1():
    trial = answer("run k.cl --config K=3", 1)
    assert (trial["status"], trial["time_ms"]) == ("wrong", None)
    assert "wrong: y[0] is" in invoke("run k.cl --config K=3", 1).stdout
    Path("k.cl").write_text(NOISY.replace("2..9999", "3"))
    study = answer("tune k.cl", 1)
    assert (study["best"], len(study["trials"])) == (None, 1)


def test_tune_then_lookup_in_the_database_named():
    assert "Stored as winner" in invoke("tune k.cl --evals 1 --db own.sqlite").stdout
    found = answer("lookup k --at n=5 --db own.sqlite")
    assert (found["config"], found["device_match"]) == ({"K": 2}, "device")
    assert found["size_match"] == "nearest"
    assert not Path("db.sqlite").exists()


def test_one_tune_of_faults_names_every_fault(command, shared, cpu):
    line = ("tune", shared / "inputs/faults.cl", "--device", cpu.name, "--timeout", 1)
    study = command(*line)
    trials = {trial["config"]["FAULT"]: trial for trial in study["trials"]}
    expected = [
        ("ok", "^$"),
        ("compile_error", "line 13"),
        ("crashed", "SIG(SEGV|BUS)"),
        ("timeout", "1 s.*--timeout"),
        ("wrong", r"^y .*out of bounds"),
        ("wrong", r"y\[999\] was never written"),
        ("wrong", r"y\[17\] is nan, expected -?\d"),
        ("wrong", "input x was changed"),
    ]
    for fault, (status, message) in enumerate(expected):
        assert trials[fault]["status"] == status
        assert re.search(message, trials[fault]["message"])
        assert (trials[fault]["time_ms"] is None) == (fault != 0)
    assert study["best"]["config"] == answer("lookup faults --device cpu")["config"] == {"FAULT": 0}


def stored_trials():
    with suppress(sqlite3.Error), closing(sqlite3.connect("file:db.sqlite?mode=ro", uri=True)) as c:
        return c.execute("SELECT count(*) FROM trials WHERE phase = 'search'").fetchone()[0]
    return 0


@pytest.mark.slow
def test_ctrl_c_keeps_the_best_so_far():
    line = [sys.executable, "-m", "workbench", "tune", "k.cl", "--evals", "9000", "--json"]
    with subprocess.Popen(
        line,
        stdout=subprocess.PIPE,
        start_new_session=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while stored_trials() < 3 and process.poll() is None:
                time.sleep(0.05)
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
            study = json.loads(process.communicate(timeout=120)[0])
        finally:
            process.kill()
    assert (process.returncode, study["state"], study["promoted"]) == (0, "stopped", True)
    assert 3 <= len(study["trials"]) == stored_trials() < 9000
    assert answer("lookup k")["config"] == study["best"]["config"]


@pytest.mark.parametrize(
    ("line", "status", "reason"),
    [
        ("run absent.cl", 2, "neither a file nor a built-in"),
        ("run k.cl --at nn=1", 2, "Did you mean 'n'"),
        ("run k.cl --at n", 2, "NAME=VALUE"),
        ("run k.cl --config K=1", 2, "listed values"),
        ("run k.cl --device 99", 2, "No device matches"),
        ("run k.cl --timeout 0", 2, "positive"),
        ("run k.cl --timeout soon", 2, "--timeout"),
        ("run k.cl --colour", 2, "--colour"),
        ("run", 2, "Missing argument"),
        ("ran k.cl", 2, "No such command"),
        ("tune k.cl --evals 0", 2, "from 1 up"),
        ("tune k.cl --db k.cl", 2, "left untouched"),
        ("lookup k --db k.cl", 2, "left untouched"),
        ("lookup k", 1, "no database"),
        ("winners", 1, "no database"),
        ("export -o out", 1, "no database"),
        ("winners --pin 1 --unpin 1", 2, "only one"),
    ],
)
def test_an_error_has_its_status_and_is_json_too(line, status, reason):
    assert reason in answer(line, status)["error"]
    result = invoke(line, status)
    assert (result.stdout, bool(result.stderr)) == ("", True)
    assert os.listdir() == ["k.cl"]


def test_a_lookup_for_an_absent_device_names_its_fallback(stock):
    stock(2)
    assert answer("lookup k --device vendor=ARM,type=GPU")["device_match"] == "type"
    assert "device match: default" in invoke("lookup k --device type=CPU").stdout
    assert answer("lookup other", 1)["config"] is None


def test_winners_lists_pins_rolls_back_and_shows_history(stock):
    def current(line):
        return [(winner["id"], winner["pinned"]) for winner in answer(line)["winners"]]

    stock(2), stock(3), stock(4, name="other")
    assert current("winners") == [(2, False), (3, False)]
    assert current("winners --rollback 2") == current("winners k") == [(1, False)]
    assert current("winners --pin 2") == [(2, True)]
    assert re.search(r"WG=3 .* pinned", invoke("winners").stdout)
    assert current("winners --unpin 2") == [(2, False)]
    actions = [event["action"] for event in answer("winners --history 1")["history"]]
    assert actions == ["unpinned", "pinned", "restored", "promoted", "promoted"]
    assert "rolled back from winner 2" in invoke("winners --history 1").stdout
    assert answer("winners absent", 1)["winners"] == []
    assert "belongs to 'other'" in answer("winners k --pin 3", 2)["error"]
    assert current("winners other") == [(3, False)]


def test_export_writes_a_file(stock):
    stock(2)
    assert answer("export k --format csv -o k.csv")["path"] == "k.csv"
    assert "config.WG" in Path("k.csv").read_text()


def test_an_export_cannot_share_standard_output_with_json(command):
    assert "to itself" in command("export", "gemv", "-o", "/dev/stdout", status=2)["error"]


def test_the_version_is_the_packages():
    assert invoke("--version").stdout == f"kernel-workbench {__version__}\n"


def test_the_command_and_its_workers_start_without_the_libraries_that_load_slowly(python):
    code = "import sys, workbench.cli.commands, workbench.tuning.workers.child; print(*sys.modules)"
    assert not {"ml_dtypes", "sqlalchemy", "bokeh", "pyopencl"} & {*python("-c", code).split()}


@pytest.mark.slow
def test_everything_headless_works_without_jupyter_and_bokeh(python):
    code = """
import sys
blocked = "IPython ipykernel ipywidgets anywidget bokeh jupyter_server jupyterlab traitlets"
sys.modules.update(dict.fromkeys(blocked.split()))
from workbench.cli import app

for line in "run k.cl", "tune k.cl --evals 1", "lookup k", "winners", "export -o out", "devices":
    assert not app(line.split(), standalone_mode=False)
"""
    assert "Stored as winner" in python("-c", code)
