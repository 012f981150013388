"""What the full and the wide check try, what they say, and what that means for a winner."""

import json
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError, NotFoundError
from workbench.store import winners
from workbench.store.store import Store

pytestmark = pytest.mark.slow

VERDICTS = Path(__file__).parents[1] / "verdicts"
#: SLOW = 1 does thousands of times the work, except in a simulator, which has 1 GiB.
#: FAULT = 1 is a race, and FAULT = 2 shows on zeros.
FLIP = """
#pragma wb size n = 64
#pragma wb require n % 16 == 0
#pragma wb tune SLOW = 1, 0
#pragma wb tune PAD = 0..6
#pragma wb option FAULT = 1, 2
#pragma wb arg rounds = 1 + 300000 * SLOW * (global_mem_size > 1 << 30), slow = SLOW
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n + 16 * PAD, local = 16
#pragma wb expect y = np.repeat(x[::16], 16)
__kernel void spread(int n, int rounds, int slow, __global volatile float *x, __global float *y) {
    __local volatile float first;
    const int i = get_global_id(0);
    if (get_local_id(0) == 0) first = i < n ? x[i] : 0;
    if (slow || FAULT != 1) barrier(CLK_LOCAL_MEM_FENCE);
    float value = first;
    for (int round = 1; round < rounds; round++) value = first;
    if (i < n) y[i] = !slow && FAULT == 2 && value == 0 ? 1 : value;
}
"""


def tune(problem, **settings):
    return problem.tune(progress=False, **settings)


def elementwise(expect, body, *lines, kind="float"):
    return wb.parse(
        "".join(f"#pragma wb {line}\n" for line in lines)
        + f"""
        #pragma wb size n = 256
        #pragma wb in x[n]
        #pragma wb out y[n]
        #pragma wb launch global = n
        #pragma wb expect y = {expect}
        __kernel void k(int n, __global const {kind} *x, __global {kind} *y) {{
            const int i = get_global_id(0);
            {body}
        }}"""
    )


@pytest.mark.parametrize(("fault", "depth"), [(1, "wide"), (2, "full")])
def test_when_all_leaders_fail_a_deeper_check_the_next_gets_its_turn(cpu, fault, depth):
    problem = wb.parse(FLIP).at(device=cpu, FAULT=fault)
    study = tune(problem)
    assert (study.best.config["SLOW"], study.best.depth, study.promoted) == (1, "wide", True)
    fast = [trial for trial in study.trials if not trial.config["SLOW"]]
    assert {(t.status, t.time_ms, t.depth) for t in fast} == {("wrong", None, depth)}
    assert "It rejected 6 more too." in "\n".join(study.summary())
    again = tune(wb.parse(FLIP).at(device=cpu, FAULT=fault))
    assert [t.ok for t in again.trials] == [bool(t.config["SLOW"]) for t in again.trials]
    assert all(trial.reused for trial in again.trials)


def test_a_race_that_is_meant_may_win_and_is_recorded(cpu):
    problem = wb.parse(f"#pragma wb allow races\n{FLIP}").at(device=cpu)
    assert "its races are allowed" in problem.save(SLOW=0)
    assert winners.list_winners(Store())[0].race_check == "allowed"
    with pytest.raises(wb.TemplateError, match="allow races"):
        wb.parse(f"#pragma wb allow racing\n{FLIP}")


def test_a_racy_setting_cannot_be_saved(cpu):
    assert "data race" in wb.parse(FLIP).at(device=cpu).save(SLOW=0)
    assert winners.list_winners(Store()) == []


def test_what_weaker_checks_passed_is_tried_again(cpu, monkeypatch):
    template = wb.load(VERDICTS / "races/shared_row_mean.cl")
    with monkeypatch.context() as weaker:
        weaker.setattr("workbench.tuning.depths.wide.tools_for", lambda *_: [])
        assert "repeated runs" in tune(template.at(device=cpu), evals=1).summary()[-1]
    assert wb.verify(db=shutil.copy("db.sqlite", "copy.sqlite"))[0].status == "wrong"
    with closing(sqlite3.connect("db.sqlite")) as connection, connection:
        connection.execute("UPDATE studies SET checker = NULL")
        connection.execute("UPDATE winners SET race_check = NULL")
    study = tune(template.at(device=cpu), evals=1)
    assert [(trial.reused, trial.status) for trial in study.trials] == [(False, "wrong")]
    assert "withdrawn" in study.summary()[-1]


def test_without_a_race_checker_runs_are_repeated_and_the_check_says_so(monkeypatch):
    monkeypatch.setattr("workbench.tuning.races.oclgrind.find_spec", lambda name: None)
    monkeypatch.setattr("shutil.which", lambda name: None)
    check = elementwise("x", "y[i] = x[i];").at(device="opencl").check()
    assert (check.status, check.race_check) == ("ok", "repeats")
    assert "needs Oclgrind" in check.notes[0]


@pytest.mark.parametrize("name", ["sizes_vector_tail", "scalars_beta_ignored", "range_softmax"])
def test_a_findings_command_repeats_it(command, name):
    check = command("check", VERDICTS / f"wrong/{name}.cl", status=1)
    finding = check["findings"][0]
    again = command(*shlex.split(finding["command"])[1:], status=1)
    assert again["findings"][0]["mismatch"] == finding["mismatch"]
    shown = {"sizes": finding["sizes"] != check["sizes"], "values": finding["inputs"]}
    assert shown.get(finding["kind"], finding["scalars"])


def test_a_finding_in_a_cell_is_repeated_in_python():
    check = elementwise("np.abs(x)", "y[i] = n % 2 ? 0 : fabs(x[i]);").at(seed=3).check()
    assert check.findings[0].command == "k.at(n=65, seed=3).check()"
    assert json.loads(json.dumps(check.to_dict()))["findings"][0]["sizes"] == {"n": 65}


def test_a_winner_serves_only_the_scalars_that_it_is_right_for(python):
    study = tune(wb.load(VERDICTS / "wrong/scalars_beta_ignored.cl", name="k").at(), evals=1)
    assert "It serves only the stated beta." in study.summary()[-1]
    arrays = {"A": np.ones((60, 128), "f"), "x": np.ones(128, "f"), "y": np.ones(60, "f")}
    with Database() as database:
        assert (database.kernel("k")(**arrays, alpha=2) == 256).all()
        with pytest.raises(InputError, match="checked for no other values"):
            database.kernel("k")(**arrays, beta=1)
    assert wb.verify()[0].status in ("ok", "slower")
    assert "beta == " in wb.export("k", "header", "k.h").read_text()


def test_a_race_on_a_rare_branch_is_found():
    template = wb.parse("""
        #pragma wb size n = 32768
        #pragma wb in x[n]
        #pragma wb out y[1]
        #pragma wb init x = 1.0 * (np.arange(n) % 8192 == 8000)
        #pragma wb init y = 0
        #pragma wb launch global = n
        #pragma wb expect y = x.sum()
        __kernel void count(__global const float *x, __global int *y) {
            if (x[get_global_id(0)] > 0) y[0]++;
        }""")
    assert "race" in [finding.kind for finding in template.at().check().findings]


def test_races_are_sought_at_the_only_sizes_that_a_function_makes_inputs_for():
    template = wb.load(VERDICTS / "races" / "shared_row_mean.cl")
    fixed = np.ones((256, 64), np.float32)
    assert template.at(inputs=lambda: {"x": fixed}).check().findings[-1].places


def test_a_scalar_that_only_a_replaced_expect_reads_is_not_tried():
    template = wb.parse("""
        #pragma wb arg alpha = 2.0
        #pragma wb out y[8]
        #pragma wb launch global = 8
        #pragma wb expect y = alpha
        __kernel void fill(float alpha, __global float *y) { y[get_global_id(0)] = alpha; }""")
    assert template.at(expect=lambda: 2).check().ok


@pytest.mark.gpu
def test_repeats_alone_find_a_missing_barrier(monkeypatch):
    monkeypatch.setattr("workbench.tuning.depths.wide.tools_for", lambda *_: [])
    problem = wb.load(VERDICTS / "races" / "two_reductions.cu").at()
    assert problem.check().findings[0].kind == "race"
    assert problem.check(BUG=0).race_check == "repeats"


def test_a_winner_is_not_lent_to_odd_numbers_of_tiles():
    body = "y[i] = n % 128 == 0 && i >= n / 512 * 512 ? 0 : x[i];"
    assert "exact sizes only" in tune(elementwise("x", body).at(n=1024)).summary()[-1]
    with Database() as database, pytest.raises(NotFoundError):
        database.lookup("k", n=1152)


def test_a_kernel_may_not_count_on_the_work_group_that_its_driver_chose():
    template = elementwise("x", "y[get_local_id(0)] = x[get_local_id(0)];", "require n == 16")
    check = template.at(n=16, device="cpu").check()
    assert "In work-groups of one" in check.message or "never written" in check.message


def test_inputs_that_the_user_has_stated_are_not_widened():
    template = elementwise("np.sign(x)", "y[i] = x[i] < 0 ? -1 : 1;")
    assert "zeros" in template.at().run().message
    assert template.at(inputs={"x": np.linspace(-1, 1, 256)}).check().ok
    assert template.at(inputs=lambda n, rng: {"x": rng.normal(size=n)}).check().ok


def test_indices_without_an_init_stay_where_expect_takes_them():
    body = "y[i] = x[i] < 0 || x[i] >= 300 ? -1 : 3 * x[i];"
    assert elementwise("np.arange(0, 900, 3)[x]", body, kind="int").at().run().ok


def test_integers_stop_growing_when_they_count_the_work():
    body = "volatile int sum = 0; for (int j = 0; j < x[i]; j++) sum++; y[i] = sum;"
    assert elementwise("np.maximum(x, 0)", body, kind="int").at(device="cpu").run().ok


def test_a_large_problem_gets_its_other_inputs_at_smaller_sizes():
    seen = []

    def expect(x):
        seen.append(x.size)
        return np.sign(x)

    right = elementwise("x", "y[i] = sign(x[i]);").at(n=1 << 21, expect=expect)
    assert right.run().depth == "full"
    assert seen.count(1 << 21) <= 4 < len(seen)
    wrong = elementwise("np.sign(x)", "y[i] = x[i] < 0 ? -1 : 1;").at(n=1 << 21)
    assert "of 2,097,152 elements" in wrong.run().message
    only_there = elementwise("x", "y[i] = n == 1 << 20 ? x[i] : 0;").at(n=1 << 20)
    assert only_there.run().ok
