"""From a service's misses to new winners, and checking old ones again."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database

TWICE = """
#pragma wb size n = 1000
#pragma wb tune WG = 16, 32
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = 2 * x
__kernel void twice(int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = 2 * x[i];
}
"""


@pytest.fixture
def tuned():
    return wb.parse(TWICE).at().tune()


def edit(statement):
    with closing(sqlite3.connect("db.sqlite")) as connection, connection:
        connection.execute(statement)


def test_a_running_service_gets_winners_for_what_it_missed(tuned, command):
    db = Database(misses="misses.jsonl")
    twice = db.kernel("twice")
    for n in (1000, 1500, 1500):
        twice(x=np.ones(n, np.float32))
    assert twice.selection.size_match == "nearest"
    (line,) = Path("misses.jsonl").read_text().splitlines()
    assert json.loads(line)["sizes"] == {"n": 1500}
    assert not db.reload()

    with open("misses.jsonl", "a") as log:
        log.write(line.replace('"twice"', '"gone"') + "\n" + line[:20])
    answer = command("sweep", "--misses", "misses.jsonl", status=1)  # from the stored source
    assert [r["sizes"] for r in answer["sweeps"][0]["results"]] == [{"n": 1500}]
    assert "no template 'gone'" in answer["skipped"][0]

    assert db.reload()
    assert twice(x=np.ones(1500, np.float32)).sum() == 3000
    assert twice.selection.size_match == "exact"
    with pytest.warns(UserWarning, match="from line 3"):
        again = tuned.problem.template.sweep(misses="misses.jsonl")
    assert [result.state for result in again.results] == ["reused"]


@pytest.mark.slow
def test_verify_fails_on_a_slow_down_and_stores_nothing(tuned, command):
    edit("UPDATE winners SET time_ms = 1000")
    before = Path("db.sqlite").read_bytes()
    (found,) = command("verify")["winners"]
    assert (found["status"], found["stored_ms"]) == ("ok", 1000)
    assert Path("db.sqlite").read_bytes() == before
    edit("UPDATE winners SET time_ms = 1e-6")
    (found,) = command("verify", "twice", status=1)["winners"]
    assert found["status"] == "slower"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "named"), [("= 3 * x[i]", "y["), ("= n > 999 ? 2 * x[i] : 0", "other sizes too")]
)
def test_verify_finds_a_wrong_result(tuned, fault, named):
    """The stored source is changed, as if a new compiler made something else of it."""
    edit(f"UPDATE sources SET plan = replace(plan, '= 2 * x[i]', '{fault}')")
    assert "is damaged" in wb.verify()[0].message
    edit("UPDATE sources SET checksum = NULL")
    (found,) = wb.verify(slowdown=float("inf"), trust=True)
    assert (found.status, found.failed, found.time_ms) == ("wrong", True, None)
    assert named in found.message


def test_an_export_is_verified_with_the_tolerance_that_it_was_tuned_with():
    wb.parse(TWICE.replace("= 2 * x[i]", "= 2.005f * x[i]")).at(rtol=0.01).tune(evals=1)
    for _ in range(2):  # it is still an export, which the next one may replace
        wb.export("twice", "sqlite", "out")
    wb.import_file("out", db="merged")
    assert [found.status for found in wb.verify(db="merged", slowdown=float("inf"))] == ["ok"]


def test_verify_says_what_it_could_not_try(stock, command):
    stock(4)

    def inputs(n):
        return {"x": np.arange(n, dtype=np.float32)}

    wb.parse(TWICE).at(inputs=inputs).tune(evals=1)
    absent, own = command("verify", status=1)["winners"]
    assert absent["status"] == own["status"] == "skipped"
    assert "NVIDIA H100 is not among" in absent["message"]
    assert "your own inputs" in own["message"]
    assert wb.verify("twice", inputs=inputs, slowdown=float("inf"))[0].status == "ok"
