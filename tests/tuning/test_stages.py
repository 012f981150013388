"""Kernels of several launches: what each wrote, which went wrong, and how long each took."""

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import BuildError, DeviceError

NORM = """
#pragma wb size n = 256
#pragma wb tune BUG = 0..7
#pragma wb in x[n], r[n]
#pragma wb scratch h[n]
#pragma wb out y[n]
#pragma wb launch add: global = n
#pragma wb launch scale: global = n
EXPECT
#include <workbench/portable.h>
__kernel void add(__global const float *x, __global const float *r, __global float *h) {
    const int i = get_global_id(0);
    if (!i && BUG == 6) printf("added\\n");
    h[i + (BUG == 3)] = BUG == 1 || BUG == 4 ? x[i] - r[i] : x[i] + r[i];
    if (BUG == 4) h[i] = -(x[i] + r[i]);
}
__kernel void scale(int n, __global float *h, __global float *y) {
    const int i = get_global_id(0);
    if (BUG == 6) y[(long)n << 34] = 1;
    y[i] = (BUG == 2 ? 3 : BUG == 4 ? -2 : 2) * h[i];
    if (BUG == 5) h[i] = 0;
#if BUG == 7
    nothing;
#endif
}
"""
BOTH = "#pragma wb expect h = x + r\n#pragma wb expect y = 2 * h"
SUM = """
#pragma wb size n = 1024
#pragma wb tune PART = 32, 64
#pragma wb tune FUSED = 0, 1
#pragma wb option SHORT = 0, 1
#pragma wb in x[n]
#pragma wb scratch partial[n // PART]
#pragma wb out y[1]
#pragma wb launch parts: global = n // PART if !FUSED
#pragma wb launch total: global = 1
#pragma wb expect rows = x.reshape(-1, PART)
#pragma wb expect partial = rows.sum(1)
#pragma wb expect y = x.sum()
#include <workbench/portable.h>
__kernel void parts(__global const float *x, __global float *partial) {
    float sum = 0;
    for (int i = SHORT; i < PART; ++i) sum += x[get_global_id(0) * PART + i];
    partial[get_global_id(0)] = sum;
}
__kernel void total(int n, __global const float *x, __global float *partial, __global float *y) {
    float sum = 0;
    for (int i = 0; i < (FUSED ? n : n / PART); ++i) sum += FUSED ? x[i] : partial[i];
    y[0] = sum;
}
"""


def norm(lines=BOTH, **settings):
    return wb.parse(NORM.replace("EXPECT", lines)).at(**settings)


@pytest.mark.parametrize(
    ("bug", "start"),
    [
        (1, "Launch 1 (add) went wrong: h[0] is "),
        (2, "Launch 2 (scale) went wrong: y[0] is "),
        (3, "Launch 1 (add) went wrong: h was written out of bounds"),
        (4, "Launch 1 (add) went wrong: h[0] is "),  # although y is right
    ],
)
def test_the_verdict_names_the_first_launch_that_went_wrong(bug, start):
    trial = norm().run(BUG=bug)
    assert (trial.status, trial.message[: len(start)], trial.launches) == ("wrong", start, ())


def test_scratch_that_a_later_launch_reuses_need_be_right_only_once():
    assert norm().run(BUG=5).ok


def test_without_an_expect_on_scratch_the_verdict_suggests_one():
    message = norm("#pragma wb expect y = 2 * (x + r)").run(BUG=1).message
    assert message.startswith("Launch 2 (scale) wrote it: y[0] is ")
    assert message.endswith("add: #pragma wb expect h = …")


def test_an_output_of_an_earlier_launch_is_blamed_before_one_declared_earlier():
    text = NORM.replace("#pragma wb scratch h[n]\n", "").replace("out y[n]", "out y[n], h[n]")
    trial = wb.parse(text.replace("EXPECT", BOTH)).at().run(BUG=1)
    assert trial.message.startswith("Launch 1 (add) went wrong: h[0]")
    assert trial.mismatch["output"] == "h"


def test_a_function_may_say_what_scratch_holds():
    problem = norm("", expect=lambda x, r: {"h": x + r, "y": 2 * (x + r)})
    assert problem.run(BUG=1).message.startswith("Launch 1 (add) went wrong: h[0]")


def test_what_is_expected_of_scratch_may_follow_a_knob_and_unused_scratch_is_no_fault():
    study = wb.parse(SUM).at(cache="hot").tune()
    assert [trial.status for trial in study.trials] == ["ok"] * 4
    wrong = wb.parse(SUM).at(SHORT=1).run(PART=64)
    assert wrong.message.startswith("Launch 1 (parts) went wrong: partial[0]")
    assert wrong.mismatch["shape"] == [16]


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["yy = 2 * x"], "no later expect uses it. Did you mean 'y'"),
        (["y = x", "t = y"], "'t' is not declared as out, inout or scratch, and no later"),
        (["n = 2", "y = n * x"], "the name is taken"),
        (["x = r", "y = x"], "the name is taken"),
        (["y = t", "t = x", "h = t"], "'t' has no value here. Put its own expect first"),
        (["y = 2 * h"], "'h' has no value here. Put its own expect first"),
        (["h = x * BUG", "t = h", "y = t"], "This depends on the knob BUG"),
    ],
)
def test_a_slip_among_named_values_is_refused(lines, said):
    with pytest.raises(wb.TemplateError, match=said):
        norm("\n".join(f"#pragma wb expect {line}" for line in lines))


def test_local_memory_cannot_be_expected():
    text = """
        #pragma wb scratch tile[4]
        #pragma wb out y[4]
        #pragma wb launch global = 4, local = 4
        #pragma wb expect tile = 1
        #pragma wb expect y = tile
        __kernel void k(__local float *tile, __global float *y) { y[get_global_id(0)] = 1; }
    """
    with pytest.raises(wb.TemplateError, match="'tile' is local memory"):
        wb.parse(text).at().run()


def test_outputs_are_what_was_written_right_or_wrong():
    x, r = np.arange(256, dtype="f"), np.ones(256, "f")
    problem = norm(inputs={"x": x, "r": r})
    np.testing.assert_equal(problem.outputs(), {"y": 2 * (x + r), "h": x + r})
    np.testing.assert_equal(problem.outputs({"BUG": 1}), {"y": 2 * (x - r), "h": x - r})
    np.testing.assert_equal(problem.outputs(BUG=3)["h"], [np.nan, *(x + r)[:-1]])
    with pytest.raises(BuildError, match="nothing"):
        problem.outputs(BUG=7)


def test_a_crash_names_its_launch_and_keeps_what_was_printed():
    trial = (problem := norm()).run(BUG=6)
    assert (trial.status, trial.output.strip()) == ("crashed", "added")
    assert trial.message.startswith("In launch 2 (scale): ")
    assert "added" not in trial.message
    with pytest.raises(DeviceError, match=r"(?s)crashed.*It printed:\nadded"):
        problem.outputs(BUG=6)


@pytest.mark.slow
def test_each_launch_has_its_time(command, tmp_path, device):
    (tmp_path / "sum.cl").write_text(SUM)
    found = command("run", tmp_path / "sum.cl", "--device", f"{device.backend}:{device.name}")
    parts, total = found["launches"]
    assert (parts["kernel"], total["kernel"]) == ("parts", "total")
    assert min(parts["time_ms"], total["time_ms"]) > 0
    alone = wb.parse(SUM).at().run(FUSED=1)
    assert alone.launches == ({"kernel": "total", "time_ms": alone.time_ms},)
