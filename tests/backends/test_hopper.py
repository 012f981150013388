"""Tensor maps, clusters and cooperative launches on a card that has them."""

import pytest

import workbench as wb
from workbench.runtime import Database
from workbench.runtime.discovery import present_devices

CARDS = present_devices(["cuda"])
pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(
        not CARDS or CARDS[0].architecture != "SM9.0", reason="there is no Hopper GPU for CUDA"
    ),
]

COPY_ENGINE = r"""
#include <cuda.h>
// Fetches the box at the block's place, and waits until it is there.
template <int RANK> void fetch(void *to, const CUtensorMap &map, int bytes, int x, int y, int z) {
    __shared__ unsigned long long word;
    const unsigned tile = __cvta_generic_to_shared(to), barrier = __cvta_generic_to_shared(&word);
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                     ::"r"(barrier), "r"(bytes) : "memory");
#define FETCH(rank, at) asm volatile( \
    "cp.async.bulk.tensor." rank ".shared::cluster.global.mbarrier::complete_tx::bytes" \
    " [%0], [%1, {" at "}], [%2];" \
    ::"r"(tile), "l"(&map), "r"(barrier), "r"(x), "r"(y), "r"(z) : "memory")
        if (RANK == 1) FETCH("1d", "%3");
        if (RANK == 2) FETCH("2d", "%3, %4");
        if (RANK == 3) FETCH("3d", "%3, %4, %5");
    }
    __syncthreads();
    for (int done = 0, tries = 0; !done; ++tries) {
        if (tries == 1 << 20) __trap();
        asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0;"
                     "selp.b32 %0, 1, 0, p; }" : "=r"(done) : "r"(barrier) : "memory");
    }
}
"""
TWICE = (
    """
#pragma wb size m = 100, n = 72
#pragma wb tune SWIZZLE = 128, 64, 32, 0
#pragma wb let WIDTH = (SWIZZLE or 48) // 4
#pragma wb require n % 4 == 0
#pragma wb in A[m, n]: float32
#pragma wb out B[m, n]
#pragma wb arg map_a = tensor_map(A, box=(16, WIDTH), swizzle=SWIZZLE)
#pragma wb launch grid = (cdiv(n, WIDTH), cdiv(m, 16)), block = 16 * WIDTH
#pragma wb expect B = 2 * A
"""
    + COPY_ENGINE
    + """
__global__ void twice(const __grid_constant__ CUtensorMap map_a, float *B, int m, int n) {
    __shared__ alignas(1024) float tile[16 * WIDTH];
    const int i = threadIdx.x, left = blockIdx.x * WIDTH, top = blockIdx.y * 16;
    fetch<2>(tile, map_a, sizeof(tile), left, top, 0);
    const float value = tile[SWIZZLE ? i ^ i / 32 % (SWIZZLE / 16 + !SWIZZLE) * 4 : i];
    const int row = top + i / WIDTH, column = left + i % WIDTH;
    if (row < m && column < n) B[row * n + column] = 2 * value;
}
"""
)
NEIGHBOURS = """
#pragma wb size blocks = 32
#pragma wb option SIZE = 2, 1, 4, 16
#pragma wb tune TOGETHER = 0, 1
#pragma wb require blocks % SIZE == 0
#pragma wb in x[blocks]
#pragma wb out y[blocks]
#pragma wb launch grid = (1, blocks), block = 1, cluster = (1, SIZE, 1), cooperative = TOGETHER
#pragma wb expect y = x.reshape(-1, SIZE)[:, ::-1].ravel()
#include <cooperative_groups.h>
__global__ void mirror(const float *x, float *y) {
    __shared__ float own;
    const auto cluster = cooperative_groups::this_cluster();
    own = x[blockIdx.y];
    cluster.sync();
    y[blockIdx.y] = *cluster.map_shared_rank(&own, cluster.num_blocks() - 1 - cluster.block_rank());
    cluster.sync();
}
"""
FLIP = """
#pragma wb size n = 4096
#pragma wb in x[n]
#pragma wb scratch doubled[n]
#pragma wb out y[n]
#pragma wb launch grid = cdiv(n, 256), block = 256, cooperative = 1
#pragma wb expect y = 2 * x[::-1]
#include <cooperative_groups.h>
__global__ void flip(int n, const float *x, float *doubled, float *y) {
    const int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) doubled[i] = 2 * x[i];
    cooperative_groups::this_grid().sync();
    if (i < n) y[i] = doubled[n - 1 - i];
}
"""
SERVICE = """
import sys
sys.modules["workbench"] = None
sys.path.insert(0, "out")
import numpy as np, tuned_kernels
x = np.arange(32, dtype="f")
print(tuned_kernels.kernel("twice")(A=x.reshape(4, 8))[3, 7])
print(tuned_kernels.kernel("mirror")(x=x)[0], tuned_kernels.kernel("flip")(x=x)[0])
"""


def test_each_swizzle_is_tuned_and_a_map_follows_the_callers_tensors():
    torch = pytest.importorskip("torch")
    study = wb.parse(TWICE).at().tune(progress=False)
    assert [trial.status for trial in study.trials] == ["ok"] * 4, study
    with Database() as database:
        twice = database.kernel("twice")
        inputs = [torch.randn(m, 72, device="cuda") for m in (100, 100, 37)]
        assert all(torch.equal(twice(A=a), 2 * a) for a in inputs * 2)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            outputs = [twice(A=a) for a in inputs]
        for a in inputs:
            a.normal_()
        graph.replay()
        assert all(torch.equal(b, 2 * a) for a, b in zip(inputs, outputs, strict=True))


@pytest.mark.parametrize(
    ("shape", "box", "kind", "expected"),
    [
        ("21", "32", "double", "np.pad(A, (0, 11))"),
        ("3, 5, 32", "2, 8, 16", "char", "np.pad(A[:2, :, :16], ((0, 0), (0, 3), (0, 0))).ravel()"),
    ],
)
def test_a_box_is_in_the_order_of_the_shape_and_is_zero_outside_it(shape, box, kind, expected):
    count, rank = box.replace(",", " *"), box.count(",") + 1
    text = f"""
    #pragma wb in A[{shape}]
    #pragma wb out y[{count}]
    #pragma wb arg corner = tensor_map(A, box=({box}))
    #pragma wb launch grid = 1, block = {count}, map = corner
    #pragma wb expect y = {expected}
    {COPY_ENGINE}
    __global__ void k(const __grid_constant__ CUtensorMap map, const {kind} *A, {kind} *y) {{
        __shared__ alignas(128) {kind} tile[{count}];
        fetch<{rank}>(tile, map, sizeof(tile), 0, 0, 0);
        y[threadIdx.x] = tile[threadIdx.x];
    }}"""
    trial = wb.parse(text).at().run()
    assert trial.ok, trial


@pytest.mark.parametrize(("size", "together"), [(1, 0), (2, 0), (4, 1), (16, 0)])
def test_blocks_of_a_cluster_reach_each_others_shared_memory(size, together):
    trial = wb.parse(NEIGHBOURS).at(SIZE=size).run(TOGETHER=together)
    assert trial.ok, trial


def test_a_cooperative_grid_must_fit_on_the_card():
    trial = wb.parse(FLIP).at(n=2**22).run()
    assert trial.status == "launch_error"
    assert "all its 16,384 blocks at once, and the GPU has room for" in trial.message


def test_all_three_pass_the_wide_check_and_run_from_a_bundle(python):
    for text in (TWICE, NEIGHBOURS, FLIP):
        assert wb.parse(text).at().save({}).startswith("Stored")
    wb.export(None, "bundle", "out")
    assert python("-c", SERVICE).split() == ["62.0", "1.0", "62.0"]


@pytest.mark.parametrize(
    ("at", "knobs"),
    [
        ("half no no 2200 2056 200", {"PAIR": "stacked"}),
        ("bfloat16 no yes 520 392 1100", {"WAVE_M": 128, "WAVE_N": 96, "PAIR": "abreast"}),
        ("half yes no 131 333 1027", {"WAVES_M": 1, "WAVE_N": 32, "PAIR": "stacked", "FILL": 2}),
        ("bfloat16 yes yes 200 136 72", {"WAVES_M": 3, "WAVE_N": 160, "PAIR": "abreast"}),
    ],
)
def test_the_matrix_product_passes_the_wide_check_in_each_layout(at, knobs):
    values = [int(word) if word.isdigit() else word for word in at.split()]
    point = dict(zip(("T", "TRANS_A", "TRANS_B", "m", "n", "k"), values, strict=True))
    check = wb.load("mma_gemm").at(point, device="cuda").check({"INSTRUCTION": "wgmma"} | knobs)
    assert check.ok, check


@pytest.mark.parametrize(
    ("formats", "knobs"),
    [
        ("FP8 FP4", {}),
        ("FP6 BF8", {"BM": 96, "WAVES": 12, "SPLIT_K": 1}),
        ("FP4 BF6", {"WAVES": 4}),
    ],
)
def test_the_microscaled_product_passes_the_wide_check(formats, knobs):
    at = dict(zip(("A_DATA_TYPE", "B_DATA_TYPE"), formats.split(), strict=True))
    problem = wb.load("mx_flatmm").at(at, m=150, n=300, k=1056, device="cuda")
    check = problem.check({"WGMMA": 1} | knobs)
    assert check.ok, check
