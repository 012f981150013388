"""Isolation for every test, and the fixtures that several folders share."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime.devices import Device
from workbench.runtime.discovery import find_device, present_devices
from workbench.store import trials, winners
from workbench.store.models import WinnerRow
from workbench.store.store import Store
from workbench.tuning.workers.worker import Timeouts

SHARED = Path(__file__).resolve().parent.parent.parent / "shared"
STOCK = """
#pragma wb option P = 32, 64
#pragma wb size m = 1024, n = 1024
#pragma wb tune WG = 1..512
#pragma wb require m % WG == 0 if WG >= 128
#pragma wb launch global = m * WG, local = WG
#pragma wb out y[m]
#pragma wb expect y = 1 / 0
__kernel void k(__global float *y) {}
"""
H100 = Device("NVIDIA H100", "NVIDIA", "SM9.0", "GPU", "opencl", "580", {"local_mem_size": 49152})


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "browser" and not item.get_closest_marker("install"):
            item.add_marker("slow")
        if item.path.parent.name in ("torch", "triton"):
            item.add_marker(item.path.parent.name)


def pytest_addoption(parser):
    parser.addoption("--list-skipped", metavar="FILE", help="write the tests that lacked a tool")
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks a tool")


def lacked_a_tool(report):
    """A GPU, the `shared` folder and an older Mesa are not things that could be installed."""
    beyond_us = "GPU|CUDA|inputs is absent|Mesa has a timer"
    return report.skipped and not re.search(beyond_us, str(report.longrepr))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if item.config.getoption("--no-skips") and lacked_a_tool(report):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report


def pytest_terminal_summary(terminalreporter, config):
    if path := config.getoption("--list-skipped"):
        skipped = filter(lacked_a_tool, terminalreporter.stats.get("skipped", ()))
        Path(path).write_text("".join(f"{report.nodeid}\n" for report in skipped))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and all(d.type != "GPU" for d in present_devices()):
        pytest.skip("there is no GPU")


@pytest.fixture(scope="session", autouse=True)
def _isolated_run(tmp_path_factory):
    """One build cache for the run, and a folder and database for fixtures wider than a test."""
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_CACHE", str(folder / "cache"))
        patch.setenv("XDG_DATA_HOME", str(folder / "data"))  # where trusted templates are noted
        patch.delenv("WORKBENCH_DB", raising=False)
        patch.chdir(folder)
        yield


@pytest.fixture(autouse=True)
def _isolated_test(_isolated_run, tmp_path, monkeypatch):
    """Each test works in `tmp_path`, and its database is `tmp_path / "db.sqlite"`."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    """The `shared` folder beside the checkout, which holds other projects' files."""
    if not (SHARED / "inputs").is_dir():
        pytest.skip(f"{SHARED / 'inputs'} is absent")
    return SHARED


@pytest.fixture(scope="session")
def device():
    """The best device here: a GPU if there is one."""
    return find_device()


@pytest.fixture(scope="session")
def cpu():
    """A CPU device, for kernels that never end."""
    found = next((d for d in present_devices() if d.type == "CPU"), None)
    return found or pytest.skip("there is no CPU device")


@pytest.fixture(scope="session")
def python():
    """Run a new interpreter with these arguments, and return its standard output."""

    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def command():
    """Run `workbench … --json` in a new process, check its exit status, and return the object."""

    def run(*arguments, status=0):
        line = [sys.executable, "-m", "workbench", *map(str, arguments), "--json"]
        done = subprocess.run(line, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="session")
def show_wrong():
    """Store a trial that finds a winner wrong at its own problem."""

    def add(winner, db=None):
        store = Store(db)
        with store.reading() as transaction:
            study = transaction.get_one(WinnerRow, winner.id).study_id
        trials.add_trials(store, study, [wb.Trial(winner.config, "wrong", "y[0] is 0")], "final")

    return add


class _KeyWithoutCompiler(trials.TrialKey):
    compiler = "absent, as the device is"


@pytest.fixture
def stock():
    """Store `WG` as the winner of a template "k" on any device, as if a study had found it.

    The default is WG=1. `edit` is added to the source. Returns the stored `Winner`.
    """

    def add(wg, device=H100, *, edit="", name="k", nearby=True, default=True, local=0, **at):
        def entry(wg, nearby, local):
            trial = wb.Trial({"WG": wg}, "ok", samples=(1.0,), resources={"local_bytes": local})
            return winners.Entry(trial, {}, {"y": "float32"}, nearby)

        store, definition = Store(), wb.parse(STOCK + edit, name=name)._definition
        point = definition.plan.point(at)
        key = _KeyWithoutCompiler(definition, point, device, "cold", "")
        study = trials.begin_study(store, key, "manual", 0, Timeouts())
        old = winners.current_winner(store, name, point, device)
        entries = entry(wg, nearby, local), entry(1, default, 0)
        return winners.promote(store, study, *entries, old, "stocked").winner

    return add


@pytest.fixture(scope="session")
def without_waits():
    """Drops a notebook's notices that another test held the CPU, which may come at any place."""
    notice = re.compile(r"(Waiting for the CPU, which is in use: .*\n)+")

    def drop(notebook):
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs = [o for o in cell.outputs if not notice.fullmatch(o.get("text", ""))]
        return notebook

    return drop


@pytest.fixture(scope="session")
def run_notebook(without_waits):
    """`run_notebook(notebook)` runs it in a real kernel, in place, and returns it."""
    from nbclient import NotebookClient

    return lambda notebook: without_waits(NotebookClient(notebook, timeout=600).execute())
