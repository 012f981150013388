"""The part of an array that is on the screen, thinned to a size that a page draws at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tuning.checking.comparison import mapped_shape
from ...tuning.written import Written

#: The most cells along each side of an image, and along a line.
_SIDE, _LINE = 256, 1024
#: For each axis an index, or None where the whole axis is shown.
Cut = list[int | None]


def first_cut(buffer: Written) -> Cut:
    """Through the first wrong element. A pixel's channels are looked at one by one."""
    shape = buffer.got.shape
    first = np.unravel_index(0 if buffer.wrong is None else buffer.wrong.argmax(), shape)
    shown = [axis for axis, extent in enumerate(mapped_shape(shape)) if extent > 1][-2:]
    return [None if axis in (shown or [len(shape) - 1]) else int(n) for axis, n in enumerate(first)]


def _edges(start: float, end: float, extent: int, most: int) -> NDArray[np.int64]:
    start = min(max(int(start), 0), extent - 1)
    end = min(max(int(end), start + 1), extent)
    return np.linspace(start, end, min(most, end - start) + 1).astype(np.int64)


def _chosen(
    wrong: NDArray[Any] | None, down: NDArray[np.int64], across: NDArray[np.int64]
) -> list[NDArray[np.int64]]:
    """The row and column that stand for each cell: a wrong element, if the cell has any."""
    rows, columns = map(np.array, np.meshgrid(down[:-1], across[:-1], indexing="ij"))
    for band in range(len(down) - 1 if wrong is not None else 0):
        assert wrong is not None
        part = wrong[down[band] : down[band + 1], across[0] : across[-1]]
        hit, starts = np.asarray(part.any(axis=0)), across - across[0]
        for cell in np.flatnonzero(np.logical_or.reduceat(hit, starts[:-1])):
            if not hit[starts[cell]]:
                columns[band, cell] += hit[starts[cell] : starts[cell + 1]].argmax()
        rows[band] += part[:, columns[band] - across[0]].argmax(axis=0)
    return [rows, columns]


def _typed(values: NDArray[Any]) -> dict[str, Any]:
    """In a type for which JavaScript has an array, and which holds them exactly."""
    kind = values.dtype
    if kind.name not in ("float64", "int64", "uint64"):
        kind = np.dtype(np.float64 if kind.kind in "iu" else np.float32)
    return {"type": kind.name, "bytes": values.astype(kind).tobytes()}


def window(buffer: Written, cut: Cut, zoom: Sequence[float] | None) -> dict[str, Any]:
    """`cut` shows one axis or two. `zoom` has the first and the end of the rows and the columns."""
    index = tuple(slice(None) if each is None else each for each in cut)
    got, expected, wrong = (
        None if array is None else np.atleast_2d(array[index])
        for array in (buffer.got, buffer.expected, buffer.wrong)
    )
    assert got is not None
    top, bottom, left, right = zoom or (0, len(got), 0, got.shape[1])
    down = _edges(top, bottom, len(got), _SIDE)
    across = _edges(left, right, got.shape[1], _SIDE if cut.count(None) == 2 else _LINE)
    at = rows, columns = tuple(_chosen(wrong, down, across))
    cells = {"got": got, "expected": expected, "wrong": wrong}
    return {
        "shape": buffer.got.shape,
        "cut": cut,
        "extent": got.shape,
        "zoom": [int(edge) for edges in (down, across) for edge in edges[[0, -1]]],
        "size": rows.shape,
        "cells": {name: _typed(array[at]) for name, array in cells.items() if array is not None}
        | {"rows": _typed(rows.astype(np.uint32)), "columns": _typed(columns.astype(np.uint32))},
    }
