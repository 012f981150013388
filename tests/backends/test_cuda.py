"""What only CUDA has: function templates, fp8, shared memory on demand, and tables of pointers."""

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError
from workbench.runtime.discovery import present_devices

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not present_devices(["cuda"]), reason="there is no GPU for CUDA"),
]

SCALE = """
#pragma wb option T = float, half, nv_bfloat16, __nv_fp8_e4m3, __nv_fp8_e5m2
#pragma wb size n = 1000
#pragma wb tune ITEMS = 1, 4
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb arg factor = 2
#pragma wb launch scale<n, ITEMS, T>: grid = cdiv(n, 64 * ITEMS), block = 64
#pragma wb expect y = factor * x
#include <cuda_bf16.h>
#include <cuda_fp8.h>
template <int N, int EACH, class E> __global__ void scale(const E *x, E *y, E factor) {
    for (int k = 0, i = (blockIdx.x * 64 + threadIdx.x) * EACH; k < EACH && i < N; ++k, ++i)
        y[i] = E(float(factor) * float(x[i]));
}
"""
TABLES = """
#pragma wb size count = 3, n = 33
#pragma wb tune FAULT = 0..2
#pragma wb in W[count, n]
#pragma wb out Y[count, n]
#pragma wb launch grid = count, block = n
#pragma wb expect Y = W[::-1]
__global__ void reverse(int count, int n, const float *const *W, float **Y) {
    const int from = count - 1 - blockIdx.x;
    Y[blockIdx.x][threadIdx.x] = (FAULT == 1 ? W[0] + from * n : W[from])[threadIdx.x];
    if (FAULT == 2) Y[1][n] = 0;
}
"""


@pytest.mark.parametrize("element", wb.parse(SCALE).options["T"])
def test_a_function_template_is_instantiated_from_knobs_sizes_and_types(element):
    study = wb.parse(SCALE).at(T=element).tune(progress=False)
    assert [trial.status for trial in study.trials] == ["ok", "ok"], study
    assert study.problem.device.backend == "cuda"
    assert study.best.resources["registers"] > 0


def test_shared_memory_beyond_48_kib_and_the_cards_own_architecture():
    major, minor = present_devices(["cuda"])[0].architecture.removeprefix("SM").split(".")
    text = f"""
    #pragma wb out y[1]
    #pragma wb launch grid = 1, block = 1, shared = local_mem_size
    #pragma wb arg last = local_mem_size // 4 - 1
    #pragma wb expect y = {major}{minor}0 + {int(major) >= 9}
    __global__ void k(int last, int *y) {{
        extern __shared__ volatile int tile[];
        tile[last] = __CUDA_ARCH__;
    #ifdef __CUDA_ARCH_SPECIFIC__
        tile[last] = tile[last] + 1;
    #endif
        y[0] = tile[last];
        printf("last is %d\\n", last);
    }}"""
    trial = wb.parse(text).at().run()
    assert trial.ok, trial
    assert trial.output.startswith("last is ")


def test_each_slice_of_a_table_is_a_buffer_of_its_own():
    problem = wb.parse(TABLES).at()
    right, contiguous, overrun = (problem.run(FAULT=fault) for fault in range(3))
    assert (right.status, contiguous.status) == ("ok", "wrong")
    assert "Y[1] was written out of bounds" in overrun.message
    assert problem.save({}).startswith("Stored")
    weights = np.arange(5 * 33, dtype=np.float32).reshape(5, 33)
    with Database() as database:
        assert (database.kernel("reverse")(W=weights) == weights[::-1]).all()


def test_a_kernel_that_outlasts_its_limit_costs_one_worker():
    text = """
    #pragma wb tune SECONDS = 0, 4
    #pragma wb out y[1]
    #pragma wb launch grid = 1, block = 1
    #pragma wb expect y = 1
    #include <workbench/portable.h>
    __kernel void wait(__global float *y) {
        ulong start, now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
        do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        while (now - start < SECONDS * 1000000000ul);
        y[0] = 1;
    }"""
    for backend in ("cuda", "opencl"):
        problem = wb.parse(text).at(device=backend)
        trial = problem.run(SECONDS=4, timeout=0.5)
        assert trial.status == "timeout"
        assert "--timeout" in trial.message
        assert problem.run().ok


def test_a_source_takes_the_back_end_that_builds_it_and_winners_stay_apart():
    assert wb.parse(TABLES).at(device="opencl").device.backend == "cuda"
    assert wb.parse("__kernel void k() {}").at(device=0).device.backend == "opencl"
    with pytest.raises(InputError, match="needs cuda"):
        wb.parse(TABLES).at(device="cpu")
    gemv = wb.load("gemv")
    gemv.at(m=64, n=64, device="cuda").save({"WG": 64})
    with Database() as database:
        assert database.lookup("gemv", "opencl", m=64, n=64).device_match == "default"
    gemv.at(m=64, n=64, device="opencl").save({"WG": 128})
    with Database() as database:
        found = [database.lookup("gemv", d, m=64, n=64).config["WG"] for d in (None, "opencl")]
    assert found == [64, 128]
