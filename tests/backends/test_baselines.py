"""Baselines on a card, under each of its drivers."""

import pytest

import workbench as wb
from workbench.runtime.discovery import present_devices

pytestmark = pytest.mark.gpu

AXPY = """\
#include <workbench/portable.h>
#pragma wb size n = 65536
#pragma wb in x[n]
#pragma wb inout y[n]
#pragma wb launch global = cdiv(n, 256) * 256, local = 256
#pragma wb expect y = 2 * x + y
#pragma wb baseline returned = {0}.add(2 * x, y)
#pragma wb baseline in place = {0}.add(2 * x, y, out=y)
#pragma wb baseline waiting = {0}.add(2 * x, y) * (float(abs(x[0])) >= 0)
#pragma wb baseline wrong = {0}.add(x, y)
#pragma wb baseline host = np.add(2 * x, y)
__kernel void axpy(int n, __global const float *x, __global float *y) {{
    const int i = get_global_id(0);
    if (i < n) y[i] += 2 * x[i];
}}
"""


@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.parametrize("cache", ["cold", "hot"])
def test_each_is_checked_and_timed_on_the_card(library, cache):
    pytest.importorskip(library, reason=f"{library} for CUDA is absent")
    for device in (each for each in present_devices() if each.vendor == "NVIDIA"):
        problem = wb.parse(AXPY.format(library)).at(device=device, cache=cache)
        found = {each.name: (each.status, each.message[:8]) for each in problem.baselines()}
        assert found.pop("wrong")[0] == "wrong"
        assert found == {
            "returned": ("ok", ""),
            "in place": ("ok", ""),
            "waiting": ("ok", "No graph"),
            "host": ("ok", "It ran o"),
        }


@pytest.mark.parametrize("name", ["gemv", "gemm", "mma_gemm", "bgmv"])
def test_the_built_ins_own_are_right(name):
    pytest.importorskip("torch", reason="torch for CUDA is absent")
    assert [(each.status, each.message) for each in wb.load(name).at().baselines()] == [("ok", "")]
