"""The matrix product of BLAS."""

from typing import Any

from numpy.typing import NDArray

Matrix = NDArray[Any]


def operand(matrix: Matrix, trans: str) -> Matrix:
    return matrix if trans == "no" else matrix.T if trans == "yes" else matrix.conj().T


def gemm(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    alpha: complex = 1,
    beta: complex = 0,
    trans_a: str = "no",
    trans_b: str = "no",
) -> Matrix:
    """alpha op(a) op(b) + beta c. A term whose factor is 0 is left out, so it may hold NaN."""
    if alpha == 0:
        result = c.copy()
        result[...] = 0
    else:
        result = alpha * (operand(a, trans_a) @ operand(b, trans_b))
    return result if beta == 0 else result + beta * c
