"""What the wrong values of an array are, in terms of the right ones. A sample of them decides."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.values import counted
from ...tuning.checking.comparison import never_written
from ...tuning.checking.fields import Arrays
from ...tuning.checking.numbers import float_info, is_inexact, wide_type
from .places import axis_noun

Array = NDArray[Any]
_SAMPLE = 2048
#: How far away a shifted value is sought.
_REACH = 256
#: Fewer distinct values than this fit too many explanations.
_LEAST = 4
_SORTED = 1 << 22


def _sample(wrong: Array, count: int) -> Array:
    """The flat indices of some, from all over."""
    flat = wrong.reshape(-1)
    if count > 1 << 20:  # a prime step meets every column
        return np.flatnonzero(flat[::251])[:: max(count // 251 // _SAMPLE, 1)] * 251
    return np.flatnonzero(flat)[:: max(count // _SAMPLE, 1)]


class _Sample:
    def __init__(self, got: Array, expected: Array, at: Array) -> None:
        self.at, self.expected = at, expected
        self._wide = wide_type(got.dtype) if is_inexact(got.dtype) else np.dtype(np.float64)
        self.got, self.right = self.read(got, at), self.read(expected, at)
        self._rtol = max(4 * float(float_info(got.dtype).eps), 1e-4) if is_inexact(got.dtype) else 0
        self._typical = float(np.median(np.nan_to_num(np.abs(self.right))))

    def read(self, array: Array, at: Array) -> Array:
        return np.asarray(array[np.unravel_index(at, array.shape)].astype(self._wide))

    def equals(self, values: Any, among: Any = slice(None)) -> bool:
        got = self.got[among]
        near = np.isclose(got, values, self._rtol, self._rtol * self._typical)
        return bool(got.size >= self.got.size / 2 and near.mean() > 0.98)

    def shift(self, stride: int, extent: int) -> int:
        """How many places further along an axis the written values belong. 0 if nowhere near."""
        place = self.at // stride % extent
        for step in sorted(range(-min(_REACH, extent - 1), min(_REACH, extent)), key=abs)[1:]:
            inside = (place + step >= 0) & (place + step < extent)
            if self.equals(self.read(self.expected, self.at[inside] + step * stride), inside):
                return step
        return 0


def _misplaced(sample: _Sample, got: Array, expected: Array) -> Iterator[str]:
    shape, at = got.shape, sample.at
    if got.ndim > 1 and sample.equals(sample.read(expected.swapaxes(-1, -2), at)):
        yield "equal to the transpose of what was expected"
    for axis in range(got.ndim):
        noun = axis_noun(axis, got.ndim)
        if sample.equals(sample.read(np.flip(expected, axis), at)):
            yield f"the expected ones, with the {noun}s in reverse order"
        if step := sample.shift(int(np.prod(shape[axis + 1 :])), shape[axis]):
            way = "later" if step > 0 else "earlier"
            yield f"those expected {counted(abs(step), noun)} {way}"


def _explanations(sample: _Sample, got: Array, expected: Array, inputs: Arrays) -> Iterator[str]:
    values, right = sample.got, sample.right
    if values.size == 1:  # the page shows it
        return
    if np.isnan(values).all():
        yield "all NaN"
    if not np.isfinite(values).any():
        yield "all infinite or NaN"
    if (values == values[0]).all():
        yield f"all {values[0] + 0:g}"  # which is never -0
    if np.unique(values).size < _LEAST:
        return
    for name, array in inputs.items():
        if array.size == got.size and sample.equals(sample.read(array, sample.at)):
            yield f"equal to the input {name}"
    if got.dtype.kind == "c" and sample.equals(right.conj()):
        yield "the conjugates of the expected ones"
    ratios = (values / right)[right != 0]
    if (
        ratios.size
        and abs((factor := np.median(ratios)) - 1) > 1e-3
        and sample.equals(right * factor)
    ):
        yield f"{factor:.4g} times the expected ones"
    offset = np.median(values - right)
    if sample.equals(right + offset) and not sample.equals(right):
        yield f"the expected ones {'plus' if offset.real > 0 else 'minus'} {abs(offset):.4g}"
    yield from _misplaced(sample, got, expected)
    if got.size <= _SORTED and got.dtype.kind != "c":
        own, theirs = (np.sort(a.astype(np.float64), axis=None) for a in (got, expected))
        if not sample.equals(right) and np.allclose(own, theirs, 1e-4, 0):
            yield "the expected ones in another order"
    if (worst := np.abs(values - right).max() / (np.abs(right).mean() or np.nan)) < 0.02:
        yield f"only slightly off, by up to {worst:.2g} of a typical value"


def likeness(got: Array, expected: Array, wrong: Array, count: int, inputs: Arrays) -> str:
    """A sentence, or nothing if the `count` wrong values have no simple explanation."""
    if not (at := _sample(wrong, count)).size:
        return ""
    where = np.unravel_index(at, got.shape)
    if (unwritten := never_written(got[where], expected[where])).all():
        return f"{'It was' if count == 1 else 'They were'} never written."
    with np.errstate(all="ignore"):
        if unwritten.mean() > 0.5:
            return "Most of them were never written."
        sample = _Sample(got, expected, at[~unwritten])
        found = next(_explanations(sample, got, expected, inputs), "")
    rest = ", apart from some that were never written" * bool(unwritten.any())
    return found and f"The wrong values are {found}{rest}."
