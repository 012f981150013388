"""Reductions and scans in trees, as a card does them.

Triton's interpreter calls a kernel's own combining function for each element, which takes minutes.
Here it gets whole blocks, unless it branches on their values.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .mending import interpreter, tl
from .syntax import NotScalar

_Reduce, _Scan = interpreter.ReduceOps, interpreter.ScanOps
_their_sum, _their_extreme = _Reduce.sum, _Reduce.min_max
_their_reduction, _their_scan = _Reduce.generic_reduce, _Scan.generic_scan


def _combined(self: Any, given: Sequence[Any], left: list[Any], right: list[Any]) -> list[Any]:
    pairs = zip((*left, *right), (*given, *given), strict=True)
    result = self.combine_fn.rewrite()(*(self.to_tensor(data, t.dtype) for data, t in pairs))
    results = result if isinstance(result, (tuple, tl.tuple)) else (result,)
    return [np.broadcast_to(tl.core.to_tensor(r).handle.data, left[0].shape) for r in results]


def _reduction(self: Any, given: Sequence[Any]) -> Any:
    shape, axis = given[0].handle.data.shape, self.axis
    arrays = [t.handle.data for t in given]
    arrays = [a.reshape(-1) if axis is None else np.moveaxis(a, axis, 0) for a in arrays]
    try:
        while len(arrays[0]) > 1:
            arrays = _combined(self, given, [a[::2] for a in arrays], [a[1::2] for a in arrays])
    except NotScalar:
        return _their_reduction(self, given)
    left = np.zeros(shape).sum(axis, keepdims=self.keep_dims).shape
    return [self.to_tensor(a.reshape(left), t.dtype) for a, t in zip(arrays, given, strict=True)]


def _scan(self: Any, given: Sequence[Any]) -> Any:
    """Each round adds what lies so far before. Blocks stay whole, since their sides must."""
    arrays, distance = [np.moveaxis(t.handle.data, self.axis, 0).copy() for t in given], 1
    try:
        while distance < len(arrays[0]):
            sums = _combined(self, given, [np.roll(a, distance, 0) for a in arrays], arrays)
            for array, summed in zip(arrays, sums, strict=True):
                array[distance:] = summed[distance:]
            distance *= 2
    except NotScalar:
        return _their_scan(self, given)
    back = (np.ascontiguousarray(np.moveaxis(array, 0, self.axis)) for array in arrays)
    return [self.to_tensor(array, t.dtype) for array, t in zip(back, given, strict=True)]


def _sum(self: Any, values: Any) -> Any:
    """Adding small floats in a row would lose far more than a card does."""
    data = values.handle.data
    if data.dtype.itemsize > 2 or not values.dtype.is_floating():
        return _their_sum(self, values)
    total = np.sum(data.astype(np.float32), axis=self.axis, keepdims=self.keep_dims)
    return self.to_tensor(total.astype(data.dtype), values.dtype)


def _running_sum(self: Any, values: Any) -> Any:
    data = values.handle.data
    wide = np.float32 if data.dtype.itemsize <= 2 and values.dtype.is_floating() else None
    return [self.to_tensor(np.cumsum(data, self.axis, wide), values.dtype)]


def _extreme(self: Any, values: Any, val_reduce_op: Any, idx_reduce_op: Any = None) -> Any:
    """NumPy refuses to find a place among nothing but NaNs, where a card gives some place."""

    def place(data: Any, **keywords: Any) -> Any:
        is_lost = (data != data).all(axis=self.axis, keepdims=True)
        return idx_reduce_op(np.where(is_lost, np.zeros_like(data), data), **keywords)

    return _their_extreme(self, values, val_reduce_op, idx_reduce_op and place)


def install() -> None:
    _Reduce.sum, _Reduce.min_max, _Scan.cumsum = _sum, _extreme, _running_sum
    _Reduce.generic_reduce, _Scan.generic_scan = _reduction, _scan
