"""Whatever a kernel does wrong is named, and the next kernel runs as if nothing had happened."""

import numpy as np
import pytest

import workbench as wb

# FAULT is an argument, so that all faults share one build.
FAULTY = """
#pragma wb size n = 1000
#pragma wb tune FAULT = 0..12
#pragma wb arg fault = FAULT
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb scratch spare[n]
#pragma wb launch global = cdiv(n, 64) * 64, local = 64
#pragma wb expect y = 2 * x
__kernel void k(int n, int fault, __global float *x, __global float *y, __global float *spare) {
    const int i = get_global_id(0);
    if (i >= n) return;
    float result = 2 * x[i];
    if (i == n - 1) switch (fault) {
        case 1: y[n] = 0; break;
        case 2: y[-1] = 0; break;
        case 3: y[n + 4000] = 0; break;
        case 4: y[n] = x[n]; break;
        case 5: x[n] = 0; break;
        case 6: spare[n] = 0; break;
        case 7: x[i] = -x[i]; break;
        case 8: return;
        case 9: result += x[n]; break;
        case 10: result += y[i]; break;
        case 11: result += spare[i]; break;
        case 12: y[(long)n << 34] = 0; break;
    }
    y[i] = result;
}
"""


@pytest.fixture(scope="module")
def faulty(problem):
    return problem(FAULTY)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (1, "y was written out of bounds, at index 1000"),
        (2, "y was written out of bounds, at index -1"),
        (4, "y was written out of bounds"),
        (5, "x was written out of bounds"),
        (6, "spare was written out of bounds"),
        (7, "The input x was changed, first at x[999]"),
        (8, "y[999] was never written"),
        (9, "y[999]"),
        (10, "y[999]"),
        (11, "y[999]"),
        (3, "y was written out of bounds, at index 5000"),
    ],
)
def test_a_wrong_kernel_has_no_time_and_leaves_no_trace(faulty, fault, message):
    assert faulty.run().ok  # which leaves the right result in y
    trial = faulty.run(FAULT=fault)
    assert (trial.status, trial.time_ms, trial.samples) == ("wrong", None, ())
    assert message in trial.message
    assert faulty.run().ok


def test_the_worker_is_replaced_after_a_wild_write(faulty):
    trial = faulty.run(FAULT=12)
    assert (trial.status, trial.time_ms) == ("crashed", None)
    assert "SIG" in trial.message or "fault" in trial.message
    assert faulty.run().ok


def test_without_expect_the_default_is_the_reference(problem):
    unstated = problem(FAULTY.replace("#pragma wb expect y = 2 * x", ""))
    assert "y[999] was never written" in unstated.run(FAULT=8).message
    trial = unstated.run()
    assert (trial.status, trial.checked_against) == ("ok", "default")
    assert "compared with the default" in repr(trial)


def test_a_broken_default_is_no_reference(problem):
    broken = problem(FAULTY.replace("#pragma wb expect y = 2 * x", "").replace("0..12", "8, 0"))
    assert "y[999] was never written" in broken.run().message
    trial = broken.run(FAULT=0)
    assert trial.status == "invalid"
    assert "Add an expect" in trial.message


def test_the_users_arrays_are_never_changed(problem):
    x = np.arange(1, 71, dtype=np.float32)
    given = problem(FAULTY, inputs={"x": x})
    assert given.sizes == {"n": 70}
    assert "x[69]" in given.run(FAULT=7).message
    assert x.tolist() == list(range(1, 71))


def test_a_compile_error_is_placed_in_the_users_header(problem, tmp_path):
    (tmp_path / "broken.h").write_text(
        "\n\nfloat f() { return @n@ /* ½ */ + nonsense; }\n", "utf-8"
    )
    trial = problem(f'#include "broken.h"\n{FAULTY}').run()
    assert trial.status == "compile_error"
    assert trial.message.startswith("broken.h:3:34: ")
    assert "nonsense" in trial.message


def test_a_configuration_that_breaks_a_constraint_is_invalid(problem):
    trial = problem(f"#pragma wb require FAULT < n\n{FAULTY}", n=5).run(FAULT=12)
    assert trial.status == "invalid"
    assert "FAULT=12, n=5" in trial.message


def test_an_argument_that_fits_only_some_configurations_rules_out_the_others(problem):
    trial = problem(FAULTY.replace("fault = FAULT", "fault = FAULT / 2")).run(FAULT=1)
    assert trial.status == "invalid"
    assert "fault = 0.5 doesn't fit" in trial.message


def test_too_much_local_memory_is_a_launch_error(problem):
    text = """
    #pragma wb out y[1]
    #pragma wb scratch tile[local_mem_size]
    #pragma wb launch global = 1, local = 1
    __kernel void k(__global float *y, __local float *tile) { y[0] = tile[0] = 1; }
    """
    trial = problem(text).run()
    assert trial.status == "launch_error"
    assert "local memory" in trial.message


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("#pragma wb arg fault = FAULT", "#pragma wb arg n = FAULT", "'fault' has no value"),
        ("#pragma wb scratch spare[n]", "", "'spare' has no buffer"),
        ("in x[n]", "in x[n], spares[n]", "Did you mean 'spare'"),
        ("launch global", "launch kk: global", "Did you mean 'k'"),
        ("local = 64", "locl = 64", "Did you mean 'local'"),
        ("fault = FAULT", "fault = FAULT + 0.5", "doesn't fit"),
        ("fault = FAULT", "fault = FAULT + 2 ** 31", "doesn't fit"),
    ],
)
def test_directives_that_contradict_the_signature_are_bad_input(problem, old, new, reason):
    with pytest.raises(wb.InputError, match=reason):
        problem(FAULTY.replace(old, new)).run()
