"""op(A) x for the matrix-vector routines, from A as the templates take it.

A column-major array is the row-major storage of the transpose. No function builds a full matrix
or touches an element that BLAS says is not read.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
#: A run of stored elements, with its rows and its columns: part of a row, or of a diagonal.
Run = tuple[Array, int | slice, slice]
#: Splits a triangle of some order, lower or not, into its diagonal and all the rest.
Storage = Callable[[Array, int, bool], tuple[Array, list[Run]]]


def _rows(a: Array, n: int, lower: bool) -> tuple[Array, list[Run]]:
    """For a full or a packed triangle: the array's rank tells which."""
    r = np.arange(n)
    before = r * (r + 1) // 2
    origins = r * n if a.ndim == 2 else before if lower else r * n - before
    flat = a.reshape(-1)
    runs: list[Run] = []
    for row, origin in enumerate(origins.tolist()):
        first, end = (0, row) if lower else (row + 1, n)
        runs.append((flat[origin + first : origin + end], row, slice(first, end)))
    return flat[origins + r], runs


def _diagonals(a: Array, cols: int, below: int, offsets: Iterable[int]) -> Iterator[Run]:
    """A band's diagonals at these distances above the main one."""
    for d in offsets:
        first, end = max(0, -d), min(len(a), cols - d)
        if first < end:
            yield a[first:end, below + d], slice(first, end), slice(first + d, end + d)


def _band(a: Array, n: int, lower: bool) -> tuple[Array, list[Run]]:
    k = a.shape[1] - 1
    below, offsets = (k, range(-k, 0)) if lower else (0, range(1, k + 1))
    return a[:, below], list(_diagonals(a, n, below, offsets))


def _product(runs: Iterable[Run], x: Array, length: int, across: bool, conjugate: bool) -> Array:
    """The stored matrix times x, or its transpose if `across`."""
    x = x.conj() if conjugate else x
    y = np.zeros(length, x.dtype)
    for values, rows, cols in runs:
        if across:
            y[cols] += values * x[rows]
        else:
            y[rows] += values @ x[cols] if isinstance(rows, int) else values * x[cols]
    return y.conj() if conjugate else y


def _across(layout: str, trans: str) -> bool:
    return (layout == "row") != (trans == "no")


def _symmetric(
    storage: Storage, a: Array, x: Array, layout: str = "row", uplo: str = "upper"
) -> Array:
    """Symmetric or Hermitian: the array's type tells which."""
    diagonal, runs = storage(a, len(x), (uplo == "lower") == (layout == "row"))
    along = _product(runs, x, len(x), across=False, conjugate=layout == "col")
    across = _product(runs, x, len(x), across=True, conjugate=layout == "row")
    return np.asarray(along + across + diagonal.real * x)


def _triangular(
    storage: Storage,
    a: Array,
    x: Array,
    layout: str = "row",
    uplo: str = "upper",
    trans: str = "no",
    diag: str = "stored",
) -> Array:
    diagonal, runs = storage(a, len(x), (uplo == "lower") == (layout == "row"))
    conjugate = trans == "conjugate"
    own = x if diag == "unit" else (diagonal.conj() if conjugate else diagonal) * x
    return np.asarray(own + _product(runs, x, len(x), _across(layout, trans), conjugate))


def applied(a: Array, layout: str, trans: str) -> Array:
    """op(A) of a full matrix. For a torch tensor it is a view."""
    stored = a.T if _across(layout, trans) else a
    return stored.conj() if trans == "conjugate" else stored


def gemv(a: Array, x: Array, layout: str = "row", trans: str = "no") -> Array:
    stored = a.T if _across(layout, trans) else a
    result: Array = (stored @ x.conj()).conj() if trans == "conjugate" else stored @ x
    return result


def gbmv(
    a: Array, x: Array, m: int, n: int, kl: int, layout: str = "row", trans: str = "no"
) -> Array:
    height = a.shape[1]
    cols, below = (n, kl) if layout == "row" else (m, height - 1 - kl)
    runs = _diagonals(a, cols, below, range(-below, height - below))
    return _product(
        runs, x, m if trans == "no" else n, _across(layout, trans), trans == "conjugate"
    )


symv = hemv = spmv = hpmv = partial(_symmetric, _rows)
sbmv = hbmv = partial(_symmetric, _band)
trmv = tpmv = partial(_triangular, _rows)
tbmv = partial(_triangular, _band)
