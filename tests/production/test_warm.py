"""After `kernel.warm()`, a first call builds nothing. PoCL's own log does the counting."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime import Database, warming
from workbench.runtime.nearest import scale_of
from workbench.runtime.values import canonical
from workbench.store.rules import Rule, add_rule
from workbench.store.store import Store
from workbench.store.winners import Entry

pytestmark = pytest.mark.slow

WARM = "kernel.warm()"
#: Its build follows an option and a size, and its work-group a knob.
SIZED = """
#pragma wb option F = 2, 3
#pragma wb size n = 64
#pragma wb tune WG = 16, 32, 8, 4
#pragma wb let ODD = n % 2
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = F * x
#if defined(BROKEN) && WG == 32
#error broken
#endif
#ifndef BAD
#define BAD 0
#endif
__kernel void k(int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = (BAD == WG ? 9 : F) * x[i] + 0 * ODD;
}
"""
GATHER = """
#pragma wb size n = 100
#pragma wb in order[n], x[n]
#pragma wb out y[n]
#pragma wb launch global = n
#pragma wb init order = rng.permutation(n)
#pragma wb expect y = x[order]
__kernel void k(__global const int *order, __global const float *x, __global float *y) {
    y[get_global_id(0)] = x[order[get_global_id(0)]];
}
"""


def edit(*statements):
    with closing(sqlite3.connect("db.sqlite")) as raw, raw:
        for statement in statements:
            raw.execute(statement)


def copy_first_winner(shapes):
    with closing(sqlite3.connect("db.sqlite")) as raw, raw:
        raw.row_factory = sqlite3.Row
        rows = [
            {"id": n, "winner_id": n, "slot_id": n, "sizes": canonical(s), "scale": scale_of(s)}
            | {"serves_nearby": False}
            for n, s in enumerate(shapes, 100)
        ]
        for table in ("slots", "winners"):
            model = dict(raw.execute(f"SELECT * FROM {table}").fetchone())
            raw.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(model))})",
                ([row.get(column, value) for column, value in model.items()] for row in rows),
            )


@pytest.fixture(scope="module")
def tuned(cpu, tmp_path_factory):
    path, template = tmp_path_factory.mktemp("tuned") / "db.sqlite", wb.parse(SIZED, name="k")
    for at, wg in [({"n": 1000}, 32), ({"n": 1001}, 32), ({"n": 1000, "F": 3}, 8)]:
        assert "Stored" in template.at(device=cpu, **at).save({"WG": wg}, db=path)
    return path


@pytest.fixture
def stored(tuned):
    shutil.copy(tuned, "db.sqlite")


def test_no_stored_problem_builds_after_it_nor_after_a_restart(stored, serve, tmp_path):
    copy_first_winner([{"n": 200_000}])
    before = Path("db.sqlite").read_bytes()
    calls = ["call(1000)", "call(1001)", "call(200_000)", "call(1000, F=3)", "call(4)"]
    first = serve(WARM, *calls, WARM, WORKBENCH_MISSES="misses.jsonl")
    own = [[2, 32, "device"]] * 3
    assert first.values == [[4, []], *own, [3, 8, "device"], [2, 16, "default"], [4, []]]
    assert first.builds[0] > 0
    assert first.builds[1:] == [0] * 6
    assert len(Path("misses.jsonl").read_text().splitlines()) == 1
    again = serve(WARM, *calls, WARM)
    assert (again.values, again.builds) == (first.values, [0] * 7)
    assert Path("db.sqlite").read_bytes() == before


def test_it_keeps_to_fixed_options_and_sizes(stored, serve):
    served = serve(WARM, "call(1003)", "call(1003, F=2)", fixed="F=3, n=1003")
    assert served.values == [[2, []], [3, 8, "device"], [2, 32, "device"]]
    assert served.builds[1] == 0 < served.builds[2]


def test_borrowed_winners_are_proved_while_calls_go_on(stored, serve):
    edit("UPDATE devices SET driver = 'another'")
    served = serve("beside_calls(1000)", "call(1001)", "call(4)", fixed="F=2")
    assert served.values[0] == [[[2, []]] * 2, [[2, 32, "device"]]]
    assert served.builds[1:] == [0, 0]
    assert serve(WARM, "call(1001)", fixed="F=2").builds == [0, 0]


def test_a_failed_proof_is_told_and_the_next_setting_is_warm(stored, serve):
    edit("UPDATE devices SET driver = 'another'")
    served = serve(WARM, "call(1001)", fixed="F=2", POCL_EXTRA_BUILD_FLAGS="-DBAD=32")
    (ready, (failure,)), answer = served.values
    assert (ready, answer, served.builds[1]) == (1, [2, 16, "default"], 0)
    assert "WG=32" in failure
    assert "failed its proof" in failure


def test_a_winner_that_does_not_build_is_told_and_leaves_the_rest_warm(stored, serve):
    served = serve(WARM, "call(4)", "call(1000)", fixed="F=2", POCL_EXTRA_BUILD_FLAGS="-DBROKEN")
    (ready, (failure,)), *answers = served.values
    assert (ready, answers) == (1, [[2, 16, "default"], "BuildError"])
    assert served.builds[1:] == [0, 0]
    assert "broken" in failure
    assert "UserWarning: k with WG=32 is not ready at F=2" in served.log


def test_both_sides_of_a_rule_are_built(stored, serve, cpu):
    sides = {"below": {"WG": 4}, "above": {"WG": 32}}
    checked = {side: Entry(wb.Trial(c, "ok"), {}, {}, True) for side, c in sides.items()}
    definition = wb.parse(SIZED, name="k")._definition
    add_rule(Store(), definition, {"F": 3}, cpu, Rule("n", 100, **sides), checked)
    served = serve(WARM, "call(4)", "call(100_000)", fixed="F=3")
    assert served.values == [[4, []], [3, 4, "default"], [3, 32, "default"]]
    assert served.builds[1:] == [0, 0]


def test_it_follows_a_reload(stored, serve, cpu):
    shutil.copy("db.sqlite", "new.sqlite")
    wb.parse(SIZED, name="k").at(device=cpu, n=64, F=3).save({"WG": 4}, db="new.sqlite")
    deliver = "__import__('os').replace('new.sqlite', 'db.sqlite') or db.reload()"
    served = serve(WARM, deliver, WARM, "call(64)", fixed="F=3")
    assert served.values == [[2, []], True, [3, []], [3, 4, "device"]]
    assert served.builds[3] == 0


def test_nothing_runs_at_a_stored_size_and_the_drivers_own_groups_are_foreseen(serve, cpu):
    wb.parse(GATHER, name="k").at(device=cpu).save({})
    copy_first_winner({"n": n} for n in (97, 100_000, 2**40))
    calls = [f"kernel(order=np.zeros({n}, 'i'), x=np.ones({n}, 'f')).size" for n in (97, 100_000)]
    served = serve(WARM, *calls)
    assert (served.values, served.builds[1:]) == ([[1, []], 97, 100_000], [0, 0])


def test_a_built_in_is_warm_for_the_options_that_were_fixed(serve):
    call = "kernel(A=np.ones((500, 512)), x=np.ones(512))[0]"
    served = serve(WARM, call, kernel="'gemv'", fixed="T='double'")
    assert (served.values, served.builds[1]) == ([[1, []], 512], 0)


@pytest.mark.parametrize("driver", ["driver", "'another'"])
def test_winners_that_are_alike_cost_one_lookup(stored, cpu, monkeypatch, driver):
    copy_first_winner({"n": n} for n in range(2000, 7000))
    edit(f"UPDATE devices SET driver = {driver}")
    lookups, choose = [], warming.choose
    monkeypatch.setattr(warming, "choose", lambda *a: lookups.append(a) or choose(*a))
    kernel = Database().kernel("k", cpu, F=2)
    assert kernel.warm() == (2, ())
    assert 2 <= (count := len(lookups)) <= 4
    assert kernel.warm() == (2, ())
    assert len(lookups) == count
