"""A driver and a language that another package adds, through its entry points alone."""

import json
import os
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime import Database, NotFoundError

pytestmark = pytest.mark.slow

ENTRY_POINTS = """
[workbench.runtime.drivers]
toy = toy_driver

[workbench.runtime.languages]
toy = toy_language

[workbench.runtime.readers]
toy = toy_language:read
"""
TWICE = """
-- wb size n = 4096
-- wb tune ROUNDS = 400, 1, 100
-- wb tune FACTOR = 2, 3
-- wb in x[n]
-- wb out y[n]
-- wb launch global = n
-- wb expect y = 2 * x
kernel twice(x, y) repeats @ROUNDS@: @FACTOR@ * x
"""
SERVE = """
import json, sys, numpy as np, toy_driver
from workbench.runtime import Database

queue = toy_driver.Queue() if sys.argv[1] == "queue" else sys.argv[1]
twice = Database().kernel("twice", queue)
for n in (4096, 3001):
    x = np.arange(n, dtype=np.float32)
    assert np.array_equal(twice(x=x), 2 * x)
    print(json.dumps([twice.selection.size_match, dict(twice.selection.config)]))
"""


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    """For the processes that a test starts, and not for its own."""
    (record := tmp_path / "site" / "toys-1.0.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: toys\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(ENTRY_POINTS)
    folders = f"{record.parent}{os.pathsep}{Path(__file__).with_name('outside')}"
    monkeypatch.setenv("PYTHONPATH", folders, prepend=os.pathsep)
    Path("twice.toy").write_text(TWICE)


def test_the_toy_is_listed_and_examined(command):
    assert "Toy processor" in [device["name"] for device in command("devices")["devices"]]
    said = " ".join(finding["text"] for finding in command("doctor")["findings"])
    assert "only a toy" in said


def test_its_kernels_get_the_verdicts_of_any_other(command):
    def run(*more, status):
        return command("run", "twice.toy", "--device", "toy", *more, status=status)

    right = run(status=0)
    assert (right["backend"], right["time_ms"] > 0) == ("toy", True)
    assert "4,096 of 4,096 elements are wrong" in run("--config", "FACTOR=3", status=1)["message"]
    Path("twice.toy").write_text(TWICE.replace("global = n", "global = n - 1"))
    assert "y[4095] was never written" in run(status=1)["message"]
    Path("twice.toy").write_text(TWICE.replace("@ROUNDS@:", "@ROUNDS@"))
    assert run(status=1)["message"].startswith("twice.toy:9:1: this is no kernel")


def test_a_kernel_is_tuned_stored_and_served(command, python):
    study = command("tune", "twice.toy", "--device", "toy")
    best = {"ROUNDS": 1, "FACTOR": 2}
    assert (study["best"]["config"], study["promoted"]) == (best, True)
    assert sorted(trial["status"] for trial in study["trials"]) == ["ok"] * 3 + ["wrong"] * 3
    for where in ("toy", "queue"):
        served = list(map(json.loads, python("-c", SERVE, where).splitlines()))
        assert served == [["exact", best], ["nearest", best]]

    Path("twice.toy").write_text(f"-- A comment makes no new source.{TWICE}")
    (winner,) = command("verify", "twice.toy", "--slowdown", "inf")["winners"]
    assert winner["status"] == "ok"
    for form, way_out in (("header", "--format sqlite"), ("bundle", "as sqlite")):
        error = command("export", "twice", "--format", form, "-o", form, status=2)["error"]
        assert "twice is the toy language" in error
        assert way_out in error
    command("export", "twice", "--format", "sqlite", "-o", "twice.sqlite")
    with pytest.raises(NotFoundError, match="language 'toy' is unknown here"):
        Database().lookup("twice", "type=CPU")
    with pytest.raises(wb.InputError, match="language 'toy' is unknown here"):
        wb.import_file("twice.sqlite", db="other.sqlite")


def test_the_language_runs_on_one_of_our_own_drivers_too(command, python, cpu):
    study = command("tune", "twice.toy", "--device", cpu.name, "--evals", 2)
    assert (study["backend"], study["best"]["config"]["FACTOR"]) == (cpu.backend, 2)
    assert "Oclgrind found no race" in study["summary"][-1]
    assert python("-c", SERVE, cpu.name).count('"FACTOR": 2') == 2


def test_trials_are_reused_only_under_the_compiler_that_built_them(command, monkeypatch):
    def reused():
        study = command("tune", "twice.toy", "--device", "toy", "--evals", 2)
        return [trial["reused"] for trial in study["trials"]]

    assert (reused(), reused()) == ([False] * 2, [True] * 2)
    monkeypatch.setenv("TOY_VERSION", "2")
    assert reused() == [False] * 2


def test_a_new_compiler_must_pass_the_proof_too(command, python, monkeypatch):
    command("tune", "twice.toy", "--device", "toy", "--evals", 2)
    monkeypatch.setenv("TOY_VERSION", "faulty")
    with pytest.raises(AssertionError, match="failed its proof on this device"):
        python("-c", SERVE, "toy")


def test_an_edit_is_tried_anew_though_the_reader_gives_no_hash(command):
    def first_trial(status):
        return command("tune", "twice.toy", "--device", "toy", "--evals", 1, status=status)

    assert first_trial(0)["trials"][0]["status"] == "ok"
    Path("twice.toy").write_text(TWICE.replace("@FACTOR@ * x", "@FACTOR@ + x"))
    trial = first_trial(1)["trials"][0]
    assert (trial["status"], trial["reused"]) == ("wrong", False)
