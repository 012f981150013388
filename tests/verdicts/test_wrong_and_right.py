"""Kernels with everyday mistakes are wrong, and their mended twins and other right ones are not.

The first line of each file says why. All of them are model-written.
"""

import gc
import time
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime import Database

HERE = Path(__file__).parent
#: The kind of the first finding, by the start of a file's name. For all others it is "values".
KINDS = {"sizes": "sizes", "scalars": "scalars", "stale": "repeat"}


def files(folder):
    return pytest.mark.parametrize("path", sorted(HERE.glob(f"{folder}/*")), ids=lambda p: p.stem)


@pytest.mark.slow
@files("wrong")
def test_a_mistake_is_found_and_its_mending_passes(path):
    problem, kind = wb.load(path).at(), KINDS.get(path.stem.partition("_")[0], "values")
    trial, check = problem.run(), problem.check()
    assert trial.status == ("ok" if kind in ("sizes", "scalars") else "wrong")
    assert (check.status, check.findings[0].kind) == ("wrong", kind)
    assert problem.run(BUG=0).ok
    assert problem.check(BUG=0).ok


@pytest.mark.slow
@files("right")
def test_a_right_kernel_passes(path):
    problem = wb.load(path).at()
    assert problem.run().ok
    assert problem.check().ok


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "lines", "tool"),
    [
        ("shared_row_mean.cl", {14, 17}, "oclgrind"),
        pytest.param("two_reductions.cu", {10, 12}, "racecheck", marks=pytest.mark.gpu),
    ],
)
def test_a_race_is_found_and_cannot_win(name, lines, tool, command):
    path = HERE / "races" / name
    (finding,) = (f for f in command("check", path, status=1)["findings"] if f["places"])
    assert (finding["kind"], {place["line"] for place in finding["places"]}) == ("race", lines)
    study = command("tune", path)
    assert [(t["config"], t["status"]) for t in study["trials"]] == [
        ({"BUG": 1}, "wrong"),
        ({"BUG": 0}, "ok"),
    ]
    assert command("winners")["winners"][0]["race_check"] == tool
    with Database() as database:
        assert database.lookup(path.stem).config == {"BUG": 0}


def test_a_long_garbage_collection_cuts_no_check_short():
    pauses = []

    def expect(x):
        if x.max() > 1000 and not pauses:
            pauses.append(until := time.thread_time() + 1.1)
            while time.thread_time() < until:
                gc.collect()
        return x.max(1)

    problem = wb.load(HERE / "wrong" / "ints_least_long.cl").at(expect=expect)
    assert (problem.run().status, len(pauses)) == ("wrong", 1)
