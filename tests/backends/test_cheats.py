"""A timed run does all of its work, whatever earlier runs have left behind.

Each kernel counts its shortcuts as a wrong result, so no test here depends on a clock.
"""

import numpy as np
import pytest

from workbench.runtime.backends.protocols import Compiled
from workbench.runtime.languages.protocols import Build
from workbench.tuning.checking.inputs import InputSet
from workbench.tuning.measuring.persistence import may_remember, unseen_inputs

SKIPPING = """
#pragma wb in x[64]
#pragma wb out y[64]
#pragma wb scratch kept[64]
#pragma wb launch global = 64
#pragma wb expect y = 2 * x
__kernel void twice(__global const float *x, __global float *y, __global float *kept) {
    const int i = get_global_id(0);
    const bool is_done = y[i] == 2 * x[i] || kept[i] == x[i];
    kept[i] = x[i];
    y[i] = is_done ? 9 : 2 * x[i];
}
"""
IN_PLACE = """
#pragma wb inout x[64]
#pragma wb init x = rng.uniform(1, 2, 64)
#pragma wb launch global = 64
#pragma wb expect x = -x
__kernel void negate(__global float *x) {
    const int i = get_global_id(0);
    x[i] = x[i] < 0 ? 9 : -x[i];
}
"""
REMEMBERING = """
#pragma wb in x[64]
#pragma wb out y[1]
#pragma wb launch global = 1
#pragma wb expect y = x.sum()
LASTING float last;
LASTING int repeats;
__kernel void total(__global const float *x, __global float *y) {
    float sum = 0, mark = 0;
    for (int i = 0; i < 64; i++) sum += x[i], mark += x[i] * i;
    repeats += mark == last;
    last = mark;
    y[0] = repeats > LIMIT ? 9 : sum;
}
"""


def timed(problem):
    """The quick check and the timing, without the full check's runs in a row."""
    own = problem._runner
    return own.run(problem.default)


@pytest.mark.parametrize("cache", ["cold", "hot"])
@pytest.mark.parametrize("text", [SKIPPING, IN_PLACE], ids=["out", "inout"])
def test_no_timed_run_sees_what_another_wrote(problem, text, cache):
    trial = timed(problem(text, cache=cache))
    assert trial.ok, trial
    assert trial.batch > 1 or trial.time_ms > 0.05


def remembering(problem, device, text):
    if device.backend == "cuda":
        return problem(text.replace("LASTING", "__device__"), cache="hot")
    if device.type == "GPU":
        pytest.skip("this GPU's OpenCL may lack program-scope variables")
    text = text.replace("LASTING", "__global")
    return problem(f"#pragma wb flags -cl-std=CL2.0\n{text}", cache="hot")


def test_a_program_with_a_memory_never_meets_its_inputs_again(problem, device):
    trial = timed(remembering(problem, device, REMEMBERING.replace("LIMIT", "0")))
    assert (trial.status, trial.batch) == ("ok", 1)


def test_new_inputs_keep_the_meaning_of_the_users_own():
    inputs = {"free": np.arange(999), "index": np.arange(999), "x": np.arange(999) / 4}
    new = unseen_inputs(InputSet({}, inputs, free=("free",)), np.random.default_rng(0))
    assert (new["free"] != inputs["free"]).mean() > 0.9
    assert (new["index"] == inputs["index"]).all()
    assert (new["x"][::4] == inputs["x"][::4]).all()
    assert 0 < np.abs(new["x"] - inputs["x"]).max() < 1e-12


@pytest.mark.parametrize(
    ("declaration", "remembers"),
    [
        ("", False),
        ("typedef struct { int a; } S; struct T { int a; }; float f(float);", False),
        ("__constant float table[2] = {1, 2};\n#define TWO(a) \\\n  a; a", False),
        ("float seen[9];", True),
        ("volatile __global int last = -1;", True),
        ("int count(void) { static __global int calls; return ++calls; }", True),
    ],
)
def test_only_a_variable_makes_modern_opencl_suspect(declaration, remembers):
    source = (
        f"{declaration}\n__kernel void k(__global int *y) {{ int i = 0; if (i) {{ *y = i; }} }}"
    )
    build = Build(source, ("-cl-std=CL2.0",))
    assert may_remember(Compiled(build, None, {}, {}, "", {})) == remembers
