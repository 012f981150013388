"""A study ends, and says why, whatever it is given."""

import json
import sqlite3
import sys
import threading
from contextlib import closing

import numpy as np
import pytest

import workbench as wb
from workbench.api import run as module

TWICE = """
#pragma wb size n = 64
#pragma wb tune A = 1..10
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = 1
#pragma wb expect y = 2 * x
__kernel void twice(__global const float *x, __global float *y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0)];
}
"""
pytestmark = pytest.mark.filterwarnings("ignore::workbench.TemplateWarning")


@pytest.mark.parametrize(
    ("knobs", "said"), [("B", "No configuration is allowed"), ("BCDEFGHI", "of all 1,000,000,000")]
)
def test_a_space_that_allows_nothing_is_refused_however_large(monkeypatch, knobs, said):
    monkeypatch.setattr(module, "_SAMPLED", 5)
    lines = "".join(f"#pragma wb tune {name} = 1..10\n" for name in knobs)
    template = wb.parse(f"{TWICE}{lines}#pragma wb require A + {' + '.join(knobs)} > 200")
    with pytest.raises(wb.InputError, match=f"{said} at n=64.*> 200 fails"):
        template.at().tune()


def test_a_users_code_that_exits_fails_the_study():
    class Quitter(wb.Strategy):
        def ask(self):
            sys.exit(3)

    with pytest.raises(wb.InputError, match=r"SystemExit\(3\)"):
        wb.parse(TWICE).at().tune(strategy=Quitter)
    with pytest.raises(wb.InputError, match="expect function raised SystemExit"):
        wb.parse(TWICE).at(expect=lambda x: sys.exit(0)).tune()


def test_numpys_numbers_are_budgets_and_seeds():
    given = {"evals": np.int64(2), "seconds": np.float32(600), "seed": np.int64(1)}
    study = wb.parse(TWICE).at(cache="hot").tune(**given)
    assert len(json.loads(json.dumps(study.to_dict()))["trials"]) == 2
    sweep = wb.parse(TWICE).sweep(n=[32], first_evals=np.int64(3), cache="hot", **given)
    assert sweep.results[0].trials == 3


def test_a_study_resumes_in_its_own_database_from_any_folder(tmp_path, monkeypatch):
    study = wb.parse(TWICE).at(cache="hot").tune(evals=2, db="own.sqlite")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    trials = study.resume(evals=1, wait=False).wait().trials
    assert [trial.reused for trial in trials] == [True, True, False]
    assert list(elsewhere.iterdir()) == []


def test_endless_seconds_are_stored_as_json():
    wb.parse(TWICE).at(cache="hot").tune(evals=1, seconds=float("inf"))
    with closing(sqlite3.connect("db.sqlite")) as connection:
        stored = connection.execute("SELECT finished FROM studies").fetchall()
    assert stored == [('{"evals":1,"seconds":null}',)]


def test_a_knob_named_like_a_column_keeps_its_own(tmp_path):
    template = wb.parse("""
        #pragma wb tune status = 1, 2
        #pragma wb out y[1]
        #pragma wb launch global = status
        #pragma wb expect y = [7]
        __kernel void seven(__global float *y) { y[0] = 7; }
    """)
    table = template.at().tune(db=tmp_path / "db.sqlite").to_pandas()
    assert sorted(table["status_"]) == [1, 2]
    assert set(table["status"]) == {"ok"}


@pytest.mark.parametrize("error", [ValueError, SystemExit])
@pytest.mark.parametrize("kind", ["study", "sweep"])
def test_an_observer_that_raises_is_logged_and_dropped(caplog, kind, error):
    go, heard, failed = threading.Event(), [], []

    def inputs(n):
        go.wait(120)
        return {}

    def failing(item):
        failed.append(item)
        raise error("spilt")

    given = {"cache": "hot", "inputs": inputs}
    if kind == "study":
        work = wb.parse(TWICE).at(**given).tune(evals=2, wait=False)
    else:
        work = wb.parse(TWICE).sweep(n=[32, 64], first_evals=1, evals=1, wait=False, **given)
    work.observe(failing), work.observe(heard.append), go.set()
    assert work.wait().state == "done"
    assert (len(failed), len(heard)) == (1, 2)
    assert caplog.text.count("is not called again") == 1
    assert "spilt" in caplog.text
