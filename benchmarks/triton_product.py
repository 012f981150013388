# pragma wb size m = 4096, n = 4096, k = 4096
# pragma wb in A[m, k]: float16, B[k, n]: float16
# pragma wb out C[m, n]: float16
# pragma wb launch product: grid = cdiv(m, BM) * cdiv(n, BN)
# pragma wb expect C = A @ B
"""The product with 48 configurations that `triton_tuning.py` gives to both tuners."""

import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"BM": BM, "BN": BN, "BK": BK}, num_warps=warps, num_stages=stages)
    for BM in (128, 64)
    for BN in (128, 256, 64)
    for BK in (64, 32)
    for warps in (8, 4)
    for stages in (3, 4)
]


@triton.autotune(CONFIGS, key=["m", "n", "k"])
@triton.jit
def product(A, B, C, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = (tl.program_id(0) % tl.cdiv(m, BM) * BM + tl.arange(0, BM))[:, None]
    columns = (tl.program_id(0) // tl.cdiv(m, BM) * BN + tl.arange(0, BN))[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        at = start + tl.arange(0, BK)
        a = tl.load(A + rows * k + at[None, :], (rows < m) & (at[None, :] < k), 0.0)
        b = tl.load(B + at[:, None] * n + columns, (at[:, None] < k) & (columns < n), 0.0)
        total = tl.dot(a, b, total)
    tl.store(C + rows * n + columns, total, (rows < m) & (columns < n))
