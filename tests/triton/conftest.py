"""Kernels that several of these tests use. No test here imports Triton while it is collected."""

import pytest

import workbench as wb

TWICE = """\
#pragma wb size n = 1000
#pragma wb tune BLOCK = 256, 128
#pragma wb tune num_warps = 4, 8
#pragma wb in x[n]: float16
#pragma wb out y[n]: float16
#pragma wb launch twice: grid = cdiv(n, BLOCK)
#pragma wb expect y = 2 * x
import triton
import triton.language as tl

@triton.jit
def twice(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)
"""
PRODUCT = """\
#pragma wb size m = 128, n = 128, k = 64
#pragma wb tune BM = 64, 128
#pragma wb tune num_warps = 4, 8
#pragma wb tune num_ctas = 1, 2
#pragma wb tune matrix_instr_nonkdim = 16, 32
#pragma wb let BN = 128, BK = 32
#pragma wb in A[m, k]: float16, B[k, n]: float16
#pragma wb out C[m, n]
#pragma wb launch grid = (cdiv(m, BM), cdiv(n, BN))
#pragma wb expect C = A @ B
import triton
import triton.language as tl

@triton.jit
def product(A, B, C, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    columns = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        at = start.to(tl.int64) + tl.arange(0, BK)
        a = tl.load(A + rows * k + at[None, :], (rows < m) & (at[None, :] < k), 0.0)
        b = tl.load(B + at[:, None] * n + columns, (at[:, None] < k) & (columns < n), 0.0)
        total = tl.dot(a, b, total)
    tl.store(C + rows * n + columns, total, (rows < m) & (columns < n))
"""
DESCRIBED = """\
#pragma wb size m = 100, n = 256
#pragma wb require n % 8 == 0
#pragma wb tune BM = 32, 64
#pragma wb in x[m, n]: float16
#pragma wb out y[m, n]: float16
#pragma wb arg source = tensor_map(x, box=(BM, 128))
#pragma wb launch grid = (cdiv(m, BM), cdiv(n, 128))
#pragma wb expect y = x + 1
import triton
import triton.language as tl

@triton.jit
def described(source, y, m, n, BM: tl.constexpr):
    target = tl.make_tensor_descriptor(y, [m, n], [n, 1], [BM, 128])
    row, column = tl.program_id(0) * BM, tl.program_id(1) * 128
    target.store([row, column], source.load([row, column]) + 1)
"""
TWO_PASSES = """\
#pragma wb size n = 1000
#pragma wb in x[n]
#pragma wb scratch half[n]
#pragma wb out y[n]
#pragma wb arg alpha = 1.5
#pragma wb launch scale: grid = cdiv(n, 128), BLOCK = 128, y = half
#pragma wb launch scale: grid = cdiv(n, 256), BLOCK = 256, x = half, negate = True, num_warps = 2
#pragma wb expect y = -alpha * alpha * x
import triton
import triton.language as tl

@triton.jit
def scale(x, y, n, alpha, BLOCK: tl.constexpr, negate=False):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = alpha.to(tl.float32) * tl.load(x + i, mask=i < n)
    tl.store(y + i, tl.where(negate, -value, value), mask=i < n)
"""
TEXTS = {"twice": TWICE, "product": PRODUCT, "described": DESCRIBED, "two passes": TWO_PASSES}


@pytest.fixture(scope="session")
def template():
    """One of `TEXTS`, with each pair of `edits` replaced."""

    def parse(name, *edits):
        text = TEXTS[name]
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        return wb.parse(text)

    return parse
