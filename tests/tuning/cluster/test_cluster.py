"""A real Dask cluster on 127.0.0.1, whose workers are processes that can be killed."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import workbench as wb
from workbench.api.sweeps import dispatch
from workbench.runtime import Database
from workbench.runtime.discovery import present_devices
from workbench.tuning.cluster import devices as remotes
from workbench.tuning.cluster import link
from workbench.tuning.search import strategy_class
from workbench.tuning.search.state import SearchState
from workbench.tuning.threads import never
from workbench.tuning.workers.worker import Timeouts

pytestmark = pytest.mark.slow

LADDER = Path(__file__).parents[2] / "api" / "sweeps" / "ladder.cl"
SIZES = [64, 128, 192, 256, 320, 384]
LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


class Farm:
    """PoCL shows the devices that `POCL_DEVICES` lists, which stand in for a machine's GPUs."""

    def __init__(self, folder):
        self.folder = folder
        self.scheduler = LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **LOCAL)
        self.address = self.scheduler.scheduler_address
        self.client = Client(self.address, set_as_default=False)
        self.processes = []

    def start(self, devices):
        options = [f"--{name.replace('_', '-')}={value}" for name, value in LOCAL.items()]
        options += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--memory-limit=0"]
        process = subprocess.Popen(
            [sys.executable, "-m", "distributed.cli.dask_worker", self.address, *options],
            cwd=self.folder,
            env=os.environ | {"POCL_DEVICES": devices, "WORKBENCH_DB": "db.sqlite"},
            stderr=subprocess.DEVNULL,
        )
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.client.close()
        self.scheduler.close()


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """One worker that stays, and has one device."""
    with closing(Farm(tmp_path_factory.mktemp("workers"))) as farm:
        farm.start("pthread")
        yield farm
        assert not list(farm.folder.glob("*.sqlite"))  # the client is the only writer


@pytest.fixture(scope="module")
def second(farm):
    """A worker that alone reaches a second device like the first."""
    process = farm.start("pthread pthread")
    farm.client.wait_for_workers(2, timeout=300)
    return process


def rows(sql):
    with closing(sqlite3.connect("db.sqlite", 60)) as connection:
        return connection.execute(sql).fetchall()


def test_a_client_without_a_device_tunes_a_template_whose_includes_only_it_has(farm, cpu):
    Path("k.cl").write_text('#include "part.h"\n')
    Path("part.h").write_text(LADDER.read_text())
    Path("pyopencl.py").write_text("raise ModuleNotFoundError('there is no driver here')")
    line = ["tune", "k.cl", "--at=n=128", "--evals=9", "--cache=hot", "--json"]
    line += ["--cluster", farm.address, "--device", cpu.name]
    done = subprocess.run([sys.executable, "-m", "workbench", *line], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    study = json.loads(done.stdout)
    assert (study["best"]["config"], study["promoted"]) == ({"K": 2}, True)
    assert len(study["trials"]) == 6


def test_functions_and_arrays_travel_and_errors_come_back(farm, cpu):
    def at(**settings):
        return wb.load(LADDER).at(cluster=farm.client, device=cpu.name, cache="hot", **settings)

    factor = 3
    large = {"x": np.ones(300_000, np.float32)}
    assert at(inputs=large, expect=lambda x: factor * x).run().status == "wrong"
    with pytest.raises(wb.InputError, match="ZeroDivisionError"):
        at(expect=lambda x: 1 / 0).run()
    lock = threading.Lock()
    with pytest.raises(wb.InputError, match="can't be sent"):
        at(expect=lambda x: lock and x).run()
    with pytest.raises(wb.InputError, match="No device matches 'Z80'"):
        wb.load(LADDER).at(cluster=farm.client, device="Z80")


def test_stopping_frees_a_device_from_a_kernel_that_never_ends(farm, cpu):
    text = LADDER.read_text().replace(
        "round < rounds", "round < rounds || (n == 64 && rounds > 100000)"
    )
    problem = wb.parse(text).at(cluster=farm.client, device=cpu.name, cache="hot")
    study = problem.tune(timeout=3600, wait=False)
    study.observe(lambda trial: study.stop())
    assert (study.wait().state, study.best.config, study.promoted) == ("stopped", {"K": 1}, True)


def test_one_study_spreads_over_like_devices(farm, second, cpu):
    study = wb.load(LADDER).at(n=192, cluster=farm.client, device=cpu.name, cache="hot").tune()
    assert sorted(trial.config["K"] for trial in study.trials) == [1, 2, 3, 4, 5, 6]
    assert study.best.config == {"K": 3}
    assert f"Measured on 2 × {cpu} of the cluster, and the finals on one of them." in repr(study)


def test_unlike_devices_each_get_every_problem_and_winners_of_their_own(farm, second):
    # The system's PoCL and the one that comes with pip name their devices differently.
    done = wb.load(LADDER).sweep(n=64, evals=1, cluster=farm.client, device="CPU", cache="hot")
    names = sorted({device.name for device in present_devices() if device.type == "CPU"})
    assert sorted(result.device.name for result in done.results) == names
    assert rows("SELECT device_name FROM slots ORDER BY 1") == [(name,) for name in names]


def test_a_sweep_that_loses_a_worker_halfway_gets_every_winner(farm, second, cpu, monkeypatch):
    monkeypatch.setattr(dispatch, "_shares_the_host", lambda device: False)  # as for GPUs
    sweep = wb.load(LADDER).sweep(
        n=SIZES, cluster=farm.client, device=cpu.name, cache="hot", wait=False
    )
    while sweep.running and rows("SELECT count(*) FROM trials WHERE phase = 'search'") < [(15,)]:
        time.sleep(0.01)
    second.kill()
    assert (sweep.wait().state, second.wait()) == ("done", -9)
    assert "was lost, and the others went on" in repr(sweep)
    with Database() as database:
        found = [database.lookup("ladder", cpu.name, n=n) for n in SIZES]
    assert [(s.config["K"], s.size_match) for s in found] == [(k, "exact") for k in range(1, 7)]
    searched = "SELECT count(*), min(status) FROM trials WHERE phase = 'search'"
    assert rows(f"{searched} GROUP BY study_id, config") == [(1, "ok")] * 36
    assert len(sweep.cover(2200).members) == 2


def test_what_kills_two_workers_is_given_up(tmp_path, cpu):
    def inputs():
        os.kill(os.getpid(), 9)

    with closing(Farm(tmp_path)) as farm:
        farm.start("pthread"), farm.start("pthread")
        farm.client.wait_for_workers(2, timeout=300)
        problem = wb.load(LADDER).at(cluster=farm.client, device=cpu.name, inputs=inputs)
        strategy = strategy_class("random")(problem._spec.space, seed=0, evals=1, priors=[])
        with problem._runner.opened(Timeouts()) as runner:
            trials = runner.search(SearchState(strategy), never)
            trial = next(trials)
            trials.close()
    assert trial.status == "crashed"
    assert "2 Dask workers were lost" in trial.message


def test_an_absent_scheduler_or_worker_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "_CONNECT_S", 0.2)
    monkeypatch.setattr(remotes, "PATIENCE_S", 0.2)
    template = wb.load(LADDER)
    with socket.socket() as unused:  # bound, so that nothing else can answer there
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(wb.InputError, match="No Dask scheduler answers"):
            template.at(cluster=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    with closing(Farm(tmp_path)) as farm, pytest.raises(wb.WorkbenchError, match="dask worker tcp"):
        template.at(cluster=farm.client)
    with pytest.raises(wb.InputError, match="closed"):
        template.at(cluster=farm.client)
