"""Right kernels pass and subtly wrong ones fail, in each type and on the device itself."""

import numpy as np
import pytest

from workbench.tuning.measuring.buffers import ON_DEVICE_BYTES
from workbench.tuning.measuring.measurer import Measurer
from workbench.tuning.workers.worker import Worker

DOT = """
#pragma wb size n = 1000
#pragma wb tune DROP = 0, 1
#pragma wb arg terms = n - DROP
#pragma wb in a[n], b[n]
#pragma wb out y[1]
#pragma wb launch global = 1
#pragma wb expect y = a @ b
#pragma wb flops 2 * n
__kernel void dot_product(int terms, __global const float *a, __global const float *b,
                          __global float *y) {
    float sum = 0;
    for (int i = 0; i < terms; ++i) sum += a[i] * b[i];
    y[0] = sum;
}
"""
COPY = """
#pragma wb option T = float, double, int, uchar
#pragma wb size n = 64
#pragma wb tune OFF = 0, 1, -9
#pragma wb arg off = OFF
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = 64
#pragma wb expect y = x
typedef T element;
__kernel void copy(int n, int off, __global const element *x, __global element *y) {
    const int i = get_global_id(0);
    y[i] = x[i] + (i == n - 3 ? off : 0);
}
"""
ADD = """
#pragma wb size n = 64
#pragma wb in x[n]
#pragma wb inout y[n]
#pragma wb launch global = n
#pragma wb expect y = y + x
__kernel void add(__global const float *x, __global float *y) {
    y[get_global_id(0)] += x[get_global_id(0)];
}
"""


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_long_dot_product_passes_and_a_dropped_term_fails(problem, seed):
    assert problem(DOT, n=131072, seed=seed).run().status == "ok"
    short = problem(DOT, n=1000, seed=seed)
    assert short.run().status == "ok"
    assert short.run(DROP=1).status == "wrong"


@pytest.mark.parametrize("element", ["float", "double", "int", "uchar"])
@pytest.mark.parametrize("n", [64, ON_DEVICE_BYTES])
def test_one_wrong_element_is_found_in_the_type_behind_a_typedef(problem, element, n):
    copy = problem(COPY, T=element, n=n)
    trial = copy.run()
    assert trial.status == "ok"
    assert trial.bytes == 2 * n * {"double": 8, "uchar": 1}.get(element, 4)
    trial = copy.run(OFF=1)
    assert trial.message.startswith(f"y[{n - 3}] is ")
    assert trial.mismatch["count"] == 1


@pytest.mark.parametrize("n", [64, ON_DEVICE_BYTES])
def test_a_tolerance_on_integers_holds_across_zero(problem, n):
    copy = problem(COPY, T="int", inputs={"x": np.zeros(n, np.int32)}, atol=1)
    assert copy.run(OFF=1).status == "ok"
    assert copy.run(OFF=-9).status == "wrong"


def test_an_integer_left_unwritten_is_found_although_a_tolerance_is_set(problem):
    lazy = COPY.replace("y[i] =", "if (i) y[i] =")
    trial = problem(lazy, T="int", inputs={"x": np.zeros(64, np.int32)}, atol=1).run()
    assert "y[0] was never written" in trial.message


def test_a_stated_type_is_what_the_buffer_holds(problem):
    text = """
    #pragma wb in x[64]: bfloat16
    #pragma wb out y[64]
    #pragma wb launch global = 64
    #pragma wb expect y = x
    __kernel void widen(__global const ushort *x, __global float *y) {
        y[get_global_id(0)] = as_float((uint)x[get_global_id(0)] << 16);
    }
    """
    assert problem(text).run().status == "ok"


@pytest.mark.parametrize("cache", ["cold", "hot"])
def test_an_inout_buffer_is_restored_before_each_run(problem, cache):
    add = problem(ADD, cache=cache)
    trials = add.run(), add.run()
    assert [(trial.status, trial.cache) for trial in trials] == [("ok", cache)] * 2
    assert trials[0].bytes == 3 * 64 * 4


def test_a_right_kernel_is_timed_and_rated(problem):
    trial = problem(DOT).run()
    assert len(trial.samples) >= 3
    assert 0 < min(trial.samples) <= trial.time_ms <= max(trial.samples)
    assert trial.cache == "cold"
    assert trial.gflop_per_s == pytest.approx(2000 / trial.time_ms / 1e6)
    assert trial.gb_per_s == pytest.approx(8004 / trial.time_ms / 1e6)
    assert (trial.output, trial.diagnostics) == ("", ())


def test_inputs_are_made_and_sent_once_for_a_problem(problem, monkeypatch):
    made, sent, call = [], [], Worker.call

    def watched(worker, job, *arguments, **keywords):
        sent.extend(arguments[1:2])
        return call(worker, job, *arguments, **keywords)

    def inputs(n):
        made.append(n)
        return {"x": np.arange(n)}

    monkeypatch.setattr(Worker, "call", watched)
    copy = problem(COPY, inputs=inputs)
    own = copy._runner
    trials = [own.run({"OFF": off}) for off in (0, 1, 0)]
    assert [trial.status for trial in trials] == ["ok", "wrong", "ok"]
    assert (made, sent.count(Measurer.install)) == ([64], 1)
    assert [copy.run(OFF=off).status for off in (0, 1, 0)] == ["ok", "wrong", "ok"]
    assert (made, sent.count(Measurer.install)) == ([64] * 3, 2)  # the full check has two more sets


def test_what_a_kernel_prints_is_kept_once(problem):
    text = ADD.replace("{\n", '{\n    if (get_global_id(0) == 5) printf("item %d\\n", 5);\n')
    assert problem(text).run().output == "item 5\n"
