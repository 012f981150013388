"""The product of two 16-bit matrices, before it is rounded."""

import numpy as np

from .gemm import Matrix


def mma_gemm(a: Matrix, b: Matrix, trans_a: str = "no", trans_b: str = "no") -> Matrix:
    """op(a) op(b) in double precision. With "yes", that factor is stored transposed."""
    a, b = a.astype(np.float64, copy=False), b.astype(np.float64, copy=False)
    return (a.T if trans_a == "yes" else a) @ (b.T if trans_b == "yes" else b)
