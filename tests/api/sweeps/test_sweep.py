"""Sweeps and their covers, on a kernel whose costs are known in advance."""

import gc
import json
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.api.sweeps import dispatch
from workbench.runtime import Database
from workbench.runtime.plan import Point
from workbench.store import winners
from workbench.store.store import Store
from workbench.tuning.checking.case import CaseMaker

pytestmark = pytest.mark.slow

LADDER = Path(__file__).with_name("ladder.cl")
SIZES = [64, 128, 192, 256, 320, 384]
#: Between the 8 times of a neighbour and the 64 times of the others, far from both.
WITHIN = 2200


def sweep(template=None, **settings):
    template = template or wb.load(LADDER)
    return template.sweep(**{"n": SIZES, "cache": "hot", "progress": False, **settings})


def count(table):
    with closing(sqlite3.connect("db.sqlite")) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def served():
    with Database() as database:
        return [database.lookup("ladder", n=n).config["K"] for n in SIZES]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return sweep(db=tmp_path_factory.mktemp("swept") / "db.sqlite")


@pytest.fixture
def swept(first):
    shutil.copy(first.to_dict()["database"], "db.sqlite")


def test_every_problem_gets_its_own_winner(first, swept):
    assert (first.state, first.progress(), served()) == ("done", (1, 0), [1, 2, 3, 4, 5, 6])
    frame = first.to_pandas()
    assert (list(frame.n), list(frame.K), set(frame.state)) == (SIZES, served(), {"done"})
    assert frame.speedup[5] > 8
    assert json.loads(json.dumps(first.to_dict()))["results"][1]["best"]["config"] == {"K": 2}
    assert "6 tuned; 36 new trials" in repr(first)


def test_no_problem_keeps_its_arrays(first):
    gc.collect()
    held = [o for o in gc.get_objects() if type(o) is CaseMaker and o.case is not None]
    assert not [own for own in held if own.spec.definition is first.template._definition]


def test_a_finished_problem_is_not_raced_again_unless_something_differs(swept):
    before = count("trials"), count("studies")
    again = sweep(evals=1000)  # the whole space was tried, so more can't help
    assert [(r.state, r.best.config["K"]) for r in again.results][:2] == [
        ("reused", 1),
        ("reused", 2),
    ]
    assert (count("trials"), count("studies")) == before
    assert [(r.state, r.trials) for r in sweep(n=64, timeout=99).results] == [("done", 0)]
    assert [(r.state, r.trials) for r in sweep(n=64, evals=1, fresh=True).results] == [("done", 1)]


def test_undoing_an_edit_brings_its_winners_back(swept):
    sweep(wb.parse(f"{LADDER.read_text()}typedef int edited;", name="ladder"), n=64, evals=1)
    (result,) = sweep(n=64).results
    assert (result.state, result.trials) == ("done", 0)
    assert result.winner.source_hash == wb.load(LADDER).hash


def test_a_problem_starts_from_its_neighbour_and_a_larger_budget_goes_on(swept):
    (result,) = sweep(n=330, evals=2).results  # the default, and one more
    assert (result.best.config, result.trials) == ({"K": 5}, 2)
    assert [r.state for r in sweep(n=330, evals=2).results] == ["reused"]
    assert [(r.state, r.trials) for r in sweep(n=330, evals=3).results] == [("done", 1)]


def test_a_problem_that_fails_does_so_alone():
    def expect(x, n):
        return 2 * x / (1 / (n - 14) != 0) + (n == 15)

    done = sweep(n=[13, 14, 15, 16], evals=1, expect=expect)
    assert [result.state for result in done.results] == ["failed"] * 3 + ["done"]
    reasons = ("require n != 13", "ZeroDivisionError", "No configuration was right")
    assert all(text in r.message for text, r in zip(reasons, done.results[:3], strict=True))
    assert (done.state, list(done.to_pandas().K.isna())) == ("done", [True] * 3 + [False])
    assert [r.state for r in sweep(n=16, evals=1, expect=expect).results] == ["reused"]


def test_it_can_be_watched_stopped_and_resumed():
    watched = threading.Event()

    def inputs(n):
        watched.wait()
        return {"x": np.ones(n)}

    running, seen = sweep(n=SIZES[:3], evals=1, inputs=inputs, wait=False), []
    running.observe(lambda result: (seen.append(result), running.stop()))
    watched.set()
    assert (running.wait().state, running.results, len(seen)) == ("stopped", seen, 1)
    states = [result.state for result in running.resume(progress=False).results]
    assert states == ["done", "reused", "done"]


def test_a_cover_is_the_smallest_and_can_be_adopted_and_rolled_back(swept):
    store = Store()
    pinned = winners.pin(store, winners.list_winners(store)[5].id)
    cover = sweep().cover(WITHIN, progress=False)
    assert sorted(member.config["K"] for member in cover.members) == [2, 5]
    assert (cover.exact, cover.builds, served()) == (True, 1, [1, 2, 3, 4, 5, 6])
    assert list(cover.to_pandas().K) == [2, 2, 2, 5, 5, 5]
    assert cover.to_pandas().loss.max() <= WITHIN

    assert cover.adopt(progress=False) == [
        "Stored winners: 2 already in the cover; 1 pinned, and left so; 3 replaced."
    ]
    assert served() == [2, 2, 2, 5, 5, pinned.config["K"]]
    trials = count("trials")
    assert sweep().cover(WITHIN, progress=False).members == cover.members
    assert (count("trials"), served()[0]) == (trials, 2)  # nothing is measured again, or undone
    adopted = winners.list_winners(store)[0]
    assert "cover within 2200%" in winners.history(store, adopted.id)[0].reason
    assert winners.roll_back(store, adopted.id).config == {"K": 1}


def test_a_cover_checks_what_it_measures_and_counts_builds_by_their_source():
    # Each size is a build of its own, and each K is right at one size only.
    text = LADDER.read_text().replace("1..6", "1, 2").replace("2 * x[i]", "(2 + wrong) * x[i]")
    text = text.replace("int rounds,", "int rounds, int wrong,").replace("i < n;", "i < @n@;")
    text = text.replace("size n = 64", "size n = 64\n#pragma wb require n == 64 || n == 128")
    template = wb.parse(f"{text}#pragma wb arg wrong = GAP")
    sweep(template, n=64, evals=1)
    sweep(template, n=128, evals=2)
    done = sweep(template, n=[64, 128], evals=1)
    assert [result.state for result in done.results] == ["reused", "reused"]
    cover = done.cover(10**6, progress=False)
    assert (len(cover.members), cover.builds, cover.exact) == (2, 2, True)
    assert count("trials WHERE status = 'wrong' AND phase = 'final'") == 1
    with pytest.raises(wb.InputError, match="percentage"):
        done.cover(-1)


def test_the_next_inputs_are_made_while_this_problem_is_in_hand(device, monkeypatch):
    made = {n: threading.Event() for n in SIZES[:3]}

    def inputs(n):
        made[n].set()
        return {}

    def work(following, runner):
        assert following is None or made[following].wait(120)

    monkeypatch.setattr(dispatch, "_shares_the_host", lambda device: False)
    model = wb.load(LADDER).at(inputs=inputs)
    jobs = {64: 128, 128: 192, 192: None}
    visits = [dispatch.Visit(device, Point({"P": 1}, {"n": n}), job) for n, job in jobs.items()]
    dispatch.Dispatcher(model._runner, work).run(visits)


def test_a_users_functions_never_run_on_two_threads_at_once(monkeypatch):
    inside, threads, met = threading.Lock(), set(), []

    def slowly(result):
        threads.add(threading.get_ident())
        if not inside.acquire(blocking=False):
            met.append(True)
            return result
        time.sleep(0.02)
        inside.release()
        return result

    monkeypatch.setattr(dispatch, "_shares_the_host", lambda device: False)  # as on a GPU
    functions = {"inputs": lambda n: slowly({}), "expect": lambda x: slowly({"y": 2 * x})}
    swept = sweep(n=SIZES[:3], first_evals=1, evals=1, **functions)
    assert [result.state for result in swept.results] == ["done"] * 3
    assert (len(threads) > 1, met) == (True, [])
