"""CUDA kernels, right and with one fault each: the verdicts of the CPU, and those of a card."""

import pytest

import workbench as wb
from workbench.runtime.discovery import present_devices

pytestmark = pytest.mark.slow

EACH = """#pragma wb size n = 8000
#pragma wb launch k: grid = cdiv(n, 128), block = 128
#define GID (blockIdx.x * 128 + threadIdx.x)
#define TID threadIdx.x
"""
WHOLE = EACH.replace("8000", "8192") + "#pragma wb require n % 128 == 0\n"
#: A right kernel, a piece of it, what replaces that, and the verdict then.
KERNELS = {
    "bounds": (
        EACH + """#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb expect y = np.tanh(x) * np.exp(-x * x) + np.sqrt(np.abs(x))
__global__ void k(int n, const float *x, float *y) {
    if (GID < n) y[GID] = tanhf(x[GID]) * __expf(-powf(x[GID], 2)) + sqrtf(fabsf(x[GID]));
}""",
        "GID < n", "GID <= n", "wrong",
    ),
    "three_axes": (
        """#pragma wb in x[12, 10, 16]
#pragma wb out y[16, 10, 12]
#pragma wb launch grid = (2, 5, 3), block = (8, 2, 4)
#pragma wb expect y = x.transpose(2, 1, 0)
__global__ void k(const float *x, float *y) {
    const int a = blockIdx.z * blockDim.z + threadIdx.z, b = blockIdx.y * blockDim.y + threadIdx.y;
    const int c = blockIdx.x * blockDim.x + threadIdx.x;
    y[(c * gridDim.y * 2 + b) * 12 + a] = x[(a * 10 + b) * 16 + c];
}""",
        "blockIdx.z * blockDim.z", "blockIdx.z * blockDim.y", "wrong",
    ),
    "missing_barrier": (
        WHOLE + """#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb expect y = x.reshape(-1, 128)[:, ::-1].ravel()
__global__ void k(const float *x, float *y) {
    __shared__ float tile[128];
    tile[TID] = x[GID];
    __syncthreads();
    y[GID] = tile[127 - TID];
}""",
        "__syncthreads();", "", "wrong",
    ),
    "dynamic_tree": (
        EACH.replace("block = 128", "block = 128, shared = 512") + """#pragma wb in x[n]
#pragma wb out y[cdiv(n, 128)]
#pragma wb expect y = np.add.reduceat(x, np.arange(0, n, 128))
__global__ void k(int n, const float *x, float *y) {
    extern __shared__ float sums[];
    sums[TID] = GID < n ? x[GID] : 0;
    __syncthreads();
    for (int step = 64; step > 0; step /= 2) {
        if (TID < step) sums[TID] += sums[TID + step];
        __syncthreads();
    }
    if (TID == 0) y[blockIdx.x] = sums[0];
}""",
        "step > 0", "step > 1", "wrong",
    ),
    "histogram": (
        EACH + """#pragma wb in x[n]
#pragma wb inout bins[2]
#pragma wb expect bins = bins + np.bincount(x > 0, minlength=2)
__global__ void k(int n, const float *x, int *bins) {
    __shared__ int own[2];
    if (TID < 2) own[TID] = 0;
    __syncthreads();
    if (GID < n) atomicAdd(&own[x[GID] > 0], 1);
    __syncthreads();
    if (TID < 2) atomicAdd(bins + TID, own[TID]);
}""",
        "atomicAdd(&own[x[GID] > 0], 1)", "own[x[GID] > 0] += 1", "wrong",
    ),
    "lost_between_blocks": (
        WHOLE + """#pragma wb in x[n]
#pragma wb inout total[1]
#pragma wb expect total = total + (x > 0).sum()
__global__ void k(const float *x, int *total) {
    const int count = __syncthreads_count(x[GID] > 0);
    if (TID == 0) atomicAdd(total, count);
}""",
        "atomicAdd(total, count)", "*total += count", "wrong",
    ),
    "scan": (
        WHOLE + """#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb expect y = x.reshape(-1, 16).cumsum(axis=1).ravel()
__global__ void k(const float *x, float *y) {
    float sum = x[GID];
    for (int step = 1; step < 16; step *= 2) {
        const float other = __shfl_up_sync(0xffffffff, sum, step, 16);
        if (TID % 16 >= step) sum += other;
    }
    y[GID] = sum;
}""",
        "if (TID % 16 >= step)", "", "wrong",
    ),
    "votes": (
        WHOLE + """#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb expect p = (x > 0).reshape(-1, 32)
#pragma wb expect y = np.where(p, p.cumsum(axis=1) - 1 + 100 * p.sum(axis=1)[:, None], -1).ravel()
__global__ void k(const float *x, int *y) {
    const unsigned mask = __ballot_sync(~0u, x[GID] > 0);
    y[GID] = x[GID] > 0 ? __popc(mask & ((1u << TID % 32) - 1)) + __reduce_add_sync(mask, 100) : -1;
}""",
        "(1u << TID % 32)", "(2u << TID % 32)", "wrong",
    ),
    "halves": (
        WHOLE + """#pragma wb in x[n, 2]: float16, w[n]: bfloat16
#pragma wb out y[n]: bfloat16
#pragma wb expect y = 2 * x[:, 1] * w
#include <cuda_fp16.h>
#include <cuda_bf16.h>
__global__ void k(const half *x, const __nv_bfloat16 *w, __nv_bfloat16 *y) {
    const half2 pair = reinterpret_cast<const half2 *>(x)[GID];
    y[GID] = __float2bfloat16(__high2float(__hadd2(pair, pair)) * __bfloat162float(w[GID]));
}""",
        "__high2float", "__low2float", "wrong",
    ),
    "misaligned": (
        WHOLE + """#pragma wb in x[n + 1, 4]
#pragma wb out y[n, 4]
#pragma wb expect y = x[1:, ::-1]
__global__ void k(const float *x, float *y) {
    const float4 v = *(const float4 *)(x + 4 * GID + 4);
    ((float4 *)y)[GID] = make_float4(v.w, v.z, v.y, v.x);
}""",
        "4 * GID + 4", "4 * GID + 1", "crashed",
    ),
    "far_away": (
        WHOLE + """#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb expect y = x
__global__ void k(const float *x, float *y) { y[GID] = x[GID]; }""",
        "y[GID] =", "y[(size_t)GID << 28] =", "crashed",
    ),
    "constants_and_structs": (
        EACH + """#pragma wb in x[n + 2], taps[3]
#pragma wb out y[n]
#pragma wb arg p = dict(n=n, scale=0.5, x=x, y=y)
#pragma wb expect y = 0.5 * np.correlate(x, taps)
__constant__ float taps[3];
struct Params { int n; double scale; const float *x; float *y; };
__global__ void k(Params p) {
    if (GID >= p.n) return;
    float sum = 0;
    for (int j = 0; j < 3; ++j) sum += taps[j] * p.x[GID + j];
    p.y[GID] = p.scale * sum;
}""",
        "taps[j]", "taps[2 - j]", "wrong",
    ),
    "assertion": (
        EACH + """#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb expect y = x
#include <assert.h>
__global__ void k(int n, const float *x, float *y) {
    __shared__ float tile[128];
    if (GID >= n) return;
    assert(GID < n);
    tile[TID] = x[GID];
    __syncthreads();
    y[GID] = tile[TID];
}""",
        "assert(GID < n)", "assert(GID < 99)", "crashed",
    ),
    "groups": (
        WHOLE + """#pragma wb in x[n]
#pragma wb out y[n // 8]
#pragma wb expect y = x.reshape(-1, 8).max(axis=1)
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;
__global__ void k(const float *x, float *y) {
    cg::thread_block_tile<8> tile = cg::tiled_partition<8>(cg::this_thread_block());
    const float most = cg::reduce(tile, x[GID], cg::greater<float>());
    if (tile.thread_rank() == 0) y[16 * blockIdx.x + tile.meta_group_rank()] = most;
}""",
        "cg::greater", "cg::less", "wrong",
    ),
    "cub": (
        WHOLE + """#pragma wb in x[n]
#pragma wb out y[n], most[n // 128]
#pragma wb expect y = x.reshape(-1, 128).cumsum(axis=1).ravel()
#pragma wb expect most = x.reshape(-1, 128)[:, :70].max(axis=1)
#include <cub/cub.cuh>
__global__ void k(const float *x, float *y, float *most) {
    __shared__ cub::BlockScan<float, 128>::TempStorage sums;
    __shared__ cub::BlockReduce<float, 128>::TempStorage parts;
    cub::BlockScan<float, 128>(sums).InclusiveSum(x[GID], y[GID]);
    const float found = cub::BlockReduce<float, 128>(parts).Reduce(x[GID], cuda::maximum<>(), 70);
    if (TID == 0) most[blockIdx.x] = found;
}""",
        "TID == 0", "TID == 127", "wrong",
    ),
    "wmma": (
        """#pragma wb in A[16, 32]: float16, B[16, 32]: float16
#pragma wb out C[16, 16]
#pragma wb launch grid = 1, block = 32
#pragma wb expect C = A @ B.T
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void k(const half *A, const half *B, float *C) {
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0.f);
    for (int i = 0; i < 32; i += 16) {
        load_matrix_sync(a, A + i, 32);
        load_matrix_sync(b, B + i, 32);
        mma_sync(c, a, b, c);
    }
    store_matrix_sync(C, c, 16, mem_row_major);
}""",
        "mem_row_major", "mem_col_major", "wrong",
    ),
}  # fmt: skip
CASES = [(name, is_right) for name in KERNELS for is_right in (True, False)]


@pytest.mark.parametrize("device", ["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("name", "is_right"), CASES)
def test_the_cpu_and_a_gpu_give_the_same_verdict(name, is_right, device):
    if device == "cuda" and not present_devices(["cuda"]):
        pytest.skip("there is no GPU for CUDA")
    text, piece, replacement, fault = KERNELS[name]
    assert text.count(piece) == 1
    trial = wb.parse(text if is_right else text.replace(piece, replacement)).at(device=device).run()
    assert trial.status == ("ok" if is_right else fault), trial.message
    assert bool(trial.time_ms) == (is_right and device == "cuda")
