"""What a sweep does for each problem doesn't grow with its list, or with the database."""

import gc
import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import Engine, event

import workbench as wb
from workbench.api.background import status_of
from workbench.api.run import StudyRun, trial_key
from workbench.api.sweeps import dispatch
from workbench.api.sweeps.schedule import Distances, Schedule
from workbench.api.sweeps.shapes import points_of
from workbench.api.sweeps.sweep import Sweep
from workbench.runtime.plan import Plan, Point
from workbench.runtime.values import canonical
from workbench.store import related
from workbench.store.store import Store
from workbench.tuning.checking.case import CaseMaker
from workbench.widgets import frontend
from workbench.widgets.sweep_view import View

TEXT = """
#pragma wb option P = 1, 2
#pragma wb size m = 8, n = 8
#pragma wb tune WG = 1, 2
#pragma wb out y[m]
#pragma wb launch global = m * WG, local = WG
#pragma wb expect y = 1
__kernel void ones(__global float *y) { if (!get_local_id(0)) y[get_group_id(0)] = 1; }
"""
TEMPLATE = wb.parse(TEXT)
GRID = {"m": "1..200", "n": "1..100"}


def calls(monkeypatch, owner, name):
    """The arguments of each call from now on."""
    made, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: made.append(a) or original(*a, **k))
    return made


@pytest.fixture(scope="module")
def one(tmp_path_factory):
    path = tmp_path_factory.mktemp("one") / "db.sqlite"
    TEMPLATE.sweep(m=7, n=999, evals=1, db=path, progress=False)
    return path


@pytest.fixture
def finish(one):
    """Copy a finished problem to these points."""

    def copy(points):
        with closing(sqlite3.connect("db.sqlite")) as db, closing(sqlite3.connect(one)) as source:
            source.backup(db)
            db.row_factory = sqlite3.Row
            for table in ("studies", "trials", "winners", "slots"):
                models = [dict(row) for row in db.execute(f"SELECT * FROM {table}")]
                for number, point in enumerate(points, 2):
                    own = dict.fromkeys(("study_id", "slot_id", "winner_id"), number) | {"id": None}
                    own |= {name: canonical(part) for name, part in point._asdict().items()}
                    db.executemany(
                        f"INSERT INTO {table} VALUES ({', '.join('?' * len(models[0]))})",
                        ([own.get(name, v) for name, v in row.items()] for row in models),
                    )
            db.commit()

    return copy


@pytest.fixture
def begun(monkeypatch):
    """The problems that were to be tuned. The first one stops the sweep."""
    points = []

    def tune(self, settings, stop, found):
        points.append(self.runner.spec.point)
        stop.at = 1.0

    monkeypatch.setattr(StudyRun, "tune", tune)
    return points


def grid(count):
    return [Point({"P": 1}, {"m": m, "n": n}) for m in range(1, count + 1) for n in range(1, 101)]


def test_a_long_list_begins_at_once(monkeypatch, begun, finish):
    finish([Point({"P": 2}, point.sizes) for point in grid(3)])
    watched = (Store, "_transaction"), (Distances, "to"), (Plan, "point"), (StudyRun, "__init__")
    counts = [calls(monkeypatch, *each) for each in watched]
    swept = TEMPLATE.sweep(GRID, evals=1, progress=False)
    assert (swept.total, len(begun)) == (20_000, 1)
    assert max(map(len, counts)) < 10


def test_a_bad_last_row_is_refused_before_anything_begins(begun):
    with pytest.raises(wb.InputError, match=r"shapes\[19999\]: The size n must be a number"):
        TEMPLATE.sweep(shapes=[p.sizes for p in grid(200)[:-1]] + [{"m": 1, "n": -1}])
    assert not begun


@pytest.mark.parametrize(
    "lines",
    [
        "size m = 8, n = 4",
        "size m = 8, n = 2 * m",
        "size m = 8, n = 4\n#pragma wb size k = 3 if m > 2",
        "size m = 8\n#pragma wb size n = 4 if P == 1\n#pragma wb size n = 5 if P == 2",
    ],
)
def test_copied_points_are_those_that_the_plan_makes(lines):
    text = f"#pragma wb option P = 1, 2\n#pragma wb {lines}\n__kernel void k() {{}}"
    plan = wb.parse(text)._definition.plan
    values = [1, "2", "0x10", 2.5, 4.0, np.int64(5), "007"]
    rows = [
        {"m": m, **rest} for m in values for rest in ({}, {"P": "2"}, {"n": 9}, {"P": 2, "n": 3})
    ]
    assert repr(points_of(plan, {}, rows)) == repr([plan.point(row) for row in rows])


def test_the_order_is_that_of_a_full_search_at_a_small_part_of_its_cost(monkeypatch):
    rng = random.Random(0)
    drawn = [
        Point({"P": rng.choice("ab")}, {"k": 32, "m": rng.randint(0, 999), "n": rng.randint(1, 99)})
        for _ in range(1500)
    ]
    distances, gaps = Distances(drawn), np.full(len(drawn), np.inf)
    order = [distances.centre()]
    while len(order) < len(drawn):
        gaps = np.minimum(gaps, distances.to(order[-1]))
        gaps[order] = -1
        order.append(int(gaps.argmax()))
    measured = calls(monkeypatch, Distances, "to")
    assert [task.number for task in Schedule(drawn, None, None, None)] == order
    assert sum(len(others) for _, _, others in measured) < len(drawn) ** 2 / 5


def test_finished_problems_are_read_in_bulk(monkeypatch, begun, finish):
    finish(grid(12)[1:])
    transactions = calls(monkeypatch, Store, "_transaction")
    swept = TEMPLATE.sweep(m="1..12", n="1..100", evals=1, progress=False)
    assert ([r.point for r in swept.results], begun) == (grid(12)[1:], grid(1)[:1])
    assert all(r.state == "reused" and r.winner.sizes == r.sizes for r in swept.results)
    assert len(transactions) < 15


def test_progress_and_the_view_go_through_no_result_twice(monkeypatch, finish):
    finish(grid(3))
    swept = TEMPLATE.sweep(m="1..3", n="1..100", evals=1, progress=False)
    monkeypatch.setattr(frontend, "publish", lambda *bundle, **how: None)
    view = View(swept)
    view._plots.wait()
    described = calls(monkeypatch, wb.Trial, "outcome")
    view._draw_chart()
    view._close()
    monkeypatch.setattr(Sweep, "results", None)
    monkeypatch.setattr(Sweep, "running", True)
    assert status_of(swept) == (1, "300 of 300 problems")
    assert "300 from the database" in swept.summary()[0]
    assert (view._rows.count, described) == (300, [])


def test_related_problems_are_the_same_without_reading_every_study(monkeypatch, finish):
    finish([*grid(40), Point({"P": 2}, {"m": 90, "n": 0}), Point({"P": 1}, {"m": 90})])
    store, key = Store(), trial_key(TEMPLATE.at()._runner)
    for m, n in (20, 50), (1, 1), (90, 3), (0, 7), (10**6, 5):
        with store.reading() as transaction:
            own = key._replace(point=Point({"P": 1}, {"m": m, "n": n}))
            everything = related._ring(transaction, own, 0, np.inf)
            assert list(related._problems(transaction, own)) == list(everything)
    weighed = calls(monkeypatch, related, "_apart")
    assert len(related.related_results(store, key._replace(point=grid(20)[-50]))) == 4
    assert len(weighed) < 100


def test_no_query_for_a_problem_goes_through_the_other_problems(finish):
    near = [Point({"P": 1}, {"m": 30, "n": n}) for n in range(95, 101)]
    finish([*near, *(Point({"P": 1}, {"m": 5000 + n, "n": 100}) for n in range(4000))])
    steps = []

    def count(connection, _):
        connection.set_progress_handler(lambda: steps.append(0), 100)

    event.listen(Engine, "connect", count)
    try:
        swept = TEMPLATE.sweep(m=[30], n=[101, 102], evals=1, progress=False)
    finally:
        event.remove(Engine, "connect", count)
    assert [result.state for result in swept.results] == ["done"] * 2
    assert 100 * len(steps) < 2 * 4000  # to pass over one row takes several steps


@pytest.mark.slow
@pytest.mark.parametrize(("on_the_host", "most"), [(True, 1), (False, 2)])
def test_only_the_problems_in_hand_have_arrays(monkeypatch, on_the_host, most):
    alive, original = [], Sweep._tune
    template = wb.parse(TEXT)

    def tune(self, task, runner):
        original(self, task, runner)
        gc.collect()
        makers = (o for o in gc.get_objects() if type(o) is CaseMaker and o.is_stated and o.case)
        alive.append(sum(maker.spec.definition is template._definition for maker in makers))

    monkeypatch.setattr(Sweep, "_tune", tune)
    monkeypatch.setattr(dispatch, "_shares_the_host", lambda device: on_the_host)
    template.sweep(m="4..8", evals=1, progress=False)
    assert len(alive) == 5
    assert 1 <= max(alive) <= most
