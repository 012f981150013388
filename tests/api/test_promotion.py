"""What a study stores, reuses and replaces."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime import Database, NotFoundError
from workbench.store import winners
from workbench.store.store import Store
from workbench.tuning.local import LocalRunner
from workbench.tuning.workers.worker import WorkerLost

pytestmark = pytest.mark.slow

# SLOW = 1 does thousands of times the work, so no noise can reverse the order. A simulator, which
# has 1 GiB, is spared that.
# REACH = 100 is right only up to n = 100.
DOUBLE = """
#pragma wb size n = 64
#pragma wb tune SLOW = 1, 0
#pragma wb tune REACH = 100000
#pragma wb arg rounds = 1 + 50000 * SLOW * (global_mem_size > 1 << 30), reach = REACH
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, 32) * 32, local = 32
#include "factor.h"
__kernel void twice(int n, int rounds, int reach, __global volatile float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i >= n || i >= reach) return;
    float value = 0;
    for (int round = 0; round < rounds; ++round) value = x[i];
    y[i] = FACTOR * value;
}
"""
EXPECTED = f"{DOUBLE}#pragma wb expect y = 2 * x\n"


@pytest.fixture(autouse=True)
def _header():
    Path("factor.h").write_text("#define FACTOR 2\n")


def at(text=EXPECTED, **settings):
    return wb.parse(text).at(**settings)


def tune(problem, **settings):
    return problem.tune(progress=False, **settings)


def served(**sizes):
    with Database() as database:
        return database.lookup("twice", **sizes)


def reused(study):
    return [trial.reused for trial in study.trials]


def test_the_faster_wins_the_finals_and_a_second_study_reuses_everything():
    first = tune(at())
    assert [trial.config["SLOW"] for trial in first.finals] == [0, 1]
    assert (first.promoted, first.ties, served().config["SLOW"]) == (True, [], 0)
    second = tune(at())
    assert (reused(second), second.promoted) == ([True, True], False)
    assert "still the fastest" in second.summary()[-1]
    assert reused(tune(at(), fresh=True)) == [False, False]
    with closing(sqlite3.connect("db.sqlite")) as connection:
        phases = connection.execute("SELECT phase, count(*) FROM trials GROUP BY 1").fetchall()
    assert phases == [("final", 6), ("search", 4)]


def test_editing_a_header_reuses_nothing_and_supersedes_the_winner():
    tune(at(DOUBLE))
    Path("factor.h").write_text("#define FACTOR 3\n")
    study = tune(at(DOUBLE), evals=1)
    assert (reused(study), study.promoted) == ([False], True)
    # The earlier edit's setting takes part in the finals, and is the faster.
    assert (served().config["SLOW"], served().source_hash) == (0, study.problem.template.hash)


@pytest.mark.parametrize(
    ("text", "settings"), [(EXPECTED, {}), (DOUBLE, {"expect": lambda x: 2 * x})], ids=["a", "b"]
)
def test_adding_an_expect_reuses_nothing_and_is_recorded(text, settings):
    tune(at(DOUBLE))
    assert served().checked_against == "default"
    assert reused(tune(at(text, **settings))) == [False, False]
    assert served().checked_against == "expect"


@pytest.mark.parametrize(
    "settings", [{"cache": "hot"}, {"seed": 1}, {"rtol": 0.1}, {"inputs": {"x": [1.0] * 64}}]
)
def test_other_data_or_timing_reuses_nothing(settings):
    tune(at(), evals=1, promote=False)
    assert reused(tune(at(**settings), evals=1, promote=False)) == [False]


def test_a_winner_that_an_expect_function_finds_wrong_is_withdrawn():
    tune(at(DOUBLE))
    study = tune(at(DOUBLE, expect=lambda x: 3 * x))
    assert study.best is None
    assert "withdrawn" in study.summary()[-1]
    with pytest.raises(NotFoundError):
        served()


def test_a_broken_edit_leaves_the_winner():
    working = tune(at()).problem.template.hash
    Path("factor.h").write_text("#define FACTOR 3\n")
    assert tune(at()).best is None
    assert served().source_hash == working


def test_two_shapes_keep_two_winners():
    tune(at(n=64), evals=1)
    tune(at(n=128))
    found = [served(n=n) for n in (64, 128)]
    assert [(s.config["SLOW"], s.size_match) for s in found] == [(1, "exact"), (0, "exact")]


def test_a_winner_gives_way_only_to_a_faster_one_and_never_while_pinned():
    problem = at()
    assert "the first" in problem.save({"SLOW": 1})
    winners.pin(Store(), 1)
    assert "pinned" in problem.save({"SLOW": 0})
    winners.pin(Store(), 1, pinned=False)
    assert "as fast as SLOW=1" in problem.save({"SLOW": 0})
    assert "stays" in problem.save({"SLOW": 1})
    assert served().config["SLOW"] == 0


@pytest.mark.filterwarnings("ignore::workbench.TemplateWarning")
def test_a_tie_is_reported_and_the_stored_winner_stays():
    problem = at(EXPECTED.replace("SLOW = 1, 0", "SLOW = 0") + "#pragma wb tune IDLE = 0, 1")
    problem.save(IDLE=1)
    study = tune(problem)
    assert (study.best.config["IDLE"], study.promoted) == (1, False)
    assert "Tied within the noise: SLOW=0, REACH=100000, IDLE=0." in study.summary()


def test_a_wrong_configuration_cannot_be_saved():
    note = at(EXPECTED.replace("100000", "100000, 9")).save({"REACH": 9})
    assert note.startswith("Not stored: wrong: y[9]")
    assert winners.list_winners(Store()) == []


def test_a_winner_that_is_wrong_at_other_sizes_is_not_lent_to_them():
    study = tune(at(EXPECTED.replace("100000", "100")), evals=1)
    assert "these exact sizes only" in study.summary()[-1]
    assert served(n=64).size_match == "exact"
    with pytest.raises(NotFoundError):
        served(n=128)


def test_finals_that_fail_for_no_one_finalist_promote_nothing(monkeypatch):
    def race(*_):
        raise WorkerLost("crashed", "It was killed.")

    monkeypatch.setattr(LocalRunner, "race", race)
    with pytest.raises(wb.WorkbenchError, match=r"Nothing was promoted.*It was killed"):
        tune(at())
    assert winners.list_winners(Store()) == []


def test_a_time_limit_ends_the_search_after_at_least_one_trial():
    study = tune(at(EXPECTED.replace("100000", "1000..9999")), seconds=0.001)
    assert (len(study.trials), study.state, study.promoted) == (1, "done", True)
