"""Several launches in one template, in the tuner and in production."""

import numpy as np
import pytest

from workbench.runtime import Database

# One kernel is launched twice on different buffers, and a second one finishes.
MEAN = """
#pragma wb size n = 1000
#pragma wb tune GROUPS = 4, 1
#pragma wb in x[n]
#pragma wb scratch sums[GROUPS], total[1], tile[32]
#pragma wb out mean[1], centred[n]
#pragma wb launch add: grid = GROUPS, block = 32, source = x, target = sums, count = n if GROUPS > 1
#pragma wb launch add: grid = 1, block = 32, source = sums, target = total, count = GROUPS \\
    if GROUPS > 1
#pragma wb launch add: grid = 1, block = 32, source = x, target = total, count = n if GROUPS == 1
#pragma wb launch centre: global = cdiv(n, 32) * 32, local = 32
#pragma wb expect mean = x.mean()
#pragma wb expect centred = x - x.mean()
__kernel void add(int count, __global const float *source, __global float *target,
                  __local float *tile) {
    float sum = 0;
    for (int i = get_global_id(0); i < count; i += get_global_size(0)) sum += source[i];
    tile[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        for (int i = 1; i < 32; ++i) sum += tile[i];
        target[get_group_id(0)] = sum;
    }
}
__kernel void centre(int n, __global const float *x, __global const float *total,
                     __global float *mean, __global float *centred) {
    const int i = get_global_id(0);
    if (i == 0) mean[0] = total[0] / n;
    if (i < n) centred[i] = x[i] - total[0] / n;
}
"""


@pytest.mark.parametrize("groups", [4, 1])
def test_launches_run_in_order_in_the_tuner_and_in_production(problem, device, groups):
    assert problem(MEAN).save({"GROUPS": groups}).startswith("Stored as winner")
    x = np.arange(777, dtype=np.float32)
    with Database() as database:
        kernel = database.kernel("add", device)
        mean, centred = kernel(x=x)
    assert kernel.selection.config == {"GROUPS": groups}
    np.testing.assert_allclose(mean, [388], rtol=1e-6)
    np.testing.assert_allclose(centred, x - 388, atol=1e-4)


def test_a_missing_launch_is_noticed(problem):
    trial = problem(MEAN.replace("count = n if GROUPS == 1", "count = n if 0")).run(GROUPS=1)
    assert trial.status == "wrong"
    assert trial.message.startswith("mean[0]")


def test_three_dimensions_a_vector_argument_and_an_absent_buffer(problem):
    text = """
    #pragma wb option BIASED = 0, 1
    #pragma wb in bias[1] if BIASED
    #pragma wb out y[2, 3, 4]
    #pragma wb arg weights = (1, 4, 12)
    #pragma wb launch global = (4, 3, 2), local = (2, 1, 2)
    #pragma wb expect y = np.arange(24).reshape(2, 3, 4) if not BIASED
    #pragma wb expect y = np.arange(24).reshape(2, 3, 4) + bias if BIASED
    __kernel void place(int3 weights, __global const float *bias, __global float *y) {
        const int at = get_global_id(0) * weights.x + get_global_id(1) * weights.y
                     + get_global_id(2) * weights.z;
        y[at] = at + (bias ? bias[0] : 0);
    }
    """
    assert [problem(text, BIASED=biased).run().status for biased in (0, 1)] == ["ok", "ok"]


def test_a_parameter_may_be_named_like_a_built_in_function(problem):
    text = """
    #pragma wb size length = 5
    #pragma wb out y[1]
    #pragma wb launch global = 1
    #pragma wb expect y = length
    __kernel void k(int length, __global int *y) { y[0] = length; }
    """
    assert problem(text).run().status == "ok"
