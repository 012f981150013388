"""What <workbench/portable.h> adds, on each driver."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database

COPY = """
#pragma wb option T = float, half, bfloat16, int, uchar, double
#pragma wb size n = 256
#pragma wb in x[31, n]
#pragma wb out y[31, n]
#pragma wb launch global = n
#pragma wb expect y = x + 1
#include <workbench/portable.h>
typedef T element;
#define STEP(N)                                           \\
    wb_load(N, v, x + at + get_global_id(0) * N);         \\
    for (int i = 0; i < N; ++i) v[i] += 1;                \\
    wb_store(N, y + at + get_global_id(0) * N, v);        \\
    at += N * n;
__kernel void copy(int n, __global const element *x, __global element *y) {
    @V@ v[16];
    int at = 0;
    STEP(16) STEP(8) STEP(4) STEP(2) STEP(1)
}
"""
ROUND = """
#pragma wb size n = 64
#pragma wb in x[n]
#pragma wb out h[n], b[n], back[2, n]
#pragma wb launch global = n
#include <workbench/portable.h>
__kernel void narrow(int n, __global const float *x, __global half *h, __global bfloat16 *b,
                     __global float *back) {
    const int i = get_global_id(0);
    wb_put(h + i, x[i]);
    wb_put(b + i, x[i]);
    back[i] = wb_get(h + i);
    back[n + i] = wb_get(b + i);
}
"""
SUMS = """
#pragma wb option WIDTH = 1, 8, 32, 128
#pragma wb in x[2, 512]
#pragma wb out y[2, 512]
#pragma wb launch global = (16, 32), local = (16, 16)
#pragma wb expect y = x.reshape(-1, WIDTH).sum(1).repeat(WIDTH)
#include <workbench/portable.h>
__kernel void sums(__global const float *x, __global float *y) {
    __local float spare[256];
    const int i = get_global_id(1) * 16 + get_global_id(0);
    y[i] = wb_sum(x[i], WIDTH, spare);
    y[512 + i] = wb_sum(x[512 + i], WIDTH, spare);
}
"""


@pytest.mark.slow
@pytest.mark.parametrize("element", ["float", "half", "bfloat16", "int", "uchar", "double"])
def test_vectors_of_every_width_are_loaded_and_stored(device, element):
    text = COPY.replace("@V@", "float" if element in ("half", "bfloat16") else element)
    trial = wb.parse(text).at(T=element, device=device).run()
    assert trial.ok, trial
    assert not trial.diagnostics


def test_narrow_floats_round_to_nearest_even(device):
    assert wb.parse(ROUND).at(device=device).tune(progress=False).promoted
    ties = [1 + k * 2.0**-bits for bits in (8, 11) for k in (1, 3, 5)]
    special = [0, -0.0, np.inf, -np.inf, np.nan, 65520, 3.4e38, 2**-24, 2**-25, 1e-7]
    x = np.array([*ties, *special, *np.random.default_rng(0).normal(size=48)], np.float32)
    with Database() as database:
        h, b, back = database.kernel("narrow", device)(x=x)
    for got, widened, dtype in ((h, back[0], np.float16), (b, back[1], ml_dtypes.bfloat16)):
        with np.errstate(over="ignore"):
            right = x.astype(dtype).astype(np.float32)
        assert got.dtype == dtype
        np.testing.assert_array_equal(got.astype(np.float32), right)
        np.testing.assert_array_equal(widened, right)


@pytest.mark.parametrize("width", [1, 8, 32, 128])
def test_each_item_gets_the_sum_of_its_team(device, width):
    trial = wb.parse(SUMS).at(WIDTH=width, device=device).run()
    assert trial.ok, trial
