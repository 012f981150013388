"""Comparing an output with its bounds, and saying what is wrong with it."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..mapped import release
from .chunks import CHUNK, in_chunks
from .fields import joined, leaves
from .numbers import is_inexact, parts

#: Outputs start as this byte, which makes a NaN in the usual float formats.
POISON = 0xFF
READ_FIRST = " (or was read first: then declare it inout)"
_GRID = 64
#: A last axis up to this long holds a vector's lanes or a pixel's channels.
_LANES = 4
#: Errors up to this many times the tolerance may be an algorithm's own rounding.
_NEAR_MISS = 16
#: A truth for each element, in one row.
Mask = NDArray[np.bool_]


class Bounds(NamedTuple):
    """Three arrays in the output's type. Complex numbers are bounded part by part."""

    expected: NDArray[Any]
    low: NDArray[Any]
    high: NDArray[Any]


class Fault(NamedTuple):
    message: str
    mismatch: dict[str, Any] | None = None
    #: Whether memory that nothing checks may have been overwritten too.
    tainted: bool = False
    #: "stray" for what an access outside a buffer would cause, "unwritten", or else empty.
    kind: str = ""
    #: An output that looks as if the kernel had added to its poison.
    added_to: str = ""


def integer_poison(expected: NDArray[Any]) -> NDArray[Any]:
    """Any fixed poison might be right, so each integer starts far from its answer.

    Many bits differ, so that a wrong result is unlikely to be taken for the poison.
    """
    if expected.dtype.names:
        start = {path: integer_poison(leaf) for path, leaf in leaves("", expected).items()}
        return joined("", expected.shape, expected.dtype, start)
    if is_inexact(expected.dtype):
        return (
            np.full(expected.nbytes, POISON, np.uint8).view(expected.dtype).reshape(expected.shape)
        )
    return np.asarray(expected ^ np.frombuffer(b"\x95" * expected.itemsize, expected.dtype)[0])


def element(name: str, shape: tuple[int, ...], flat_index: int) -> str:
    return f"{name}[{', '.join(str(int(i)) for i in np.unravel_index(flat_index, shape))}]"


def _all_bytes(array: NDArray[Any], byte: int) -> NDArray[np.bool_]:
    """Per element, whether some part of it consists of `byte` alone."""
    width = parts(array).itemsize
    words = parts(array).view(f"u{width}")
    return np.asarray((words == int.from_bytes(bytes([byte]) * width)).any(axis=1))


def mapped_shape(shape: Sequence[int]) -> Sequence[int]:
    """The axes that an error map shows. Lanes share a cell, or an image's edge would be a blur."""
    has_lanes = len(shape) > 2 and shape[-1] <= _LANES
    return shape[:-1] if has_lanes else shape


def _error_map(name: str, wrong: NDArray[np.bool_], shape: tuple[int, ...]) -> dict[str, Any]:
    """The share of wrong elements in each cell of a coarse grid over rows and the last axis."""
    mapped = mapped_shape(shape)
    table: NDArray[Any] = wrong if mapped == shape else wrong.reshape(-1, shape[-1]).mean(axis=1)
    table = table.reshape(-1, mapped[-1])
    is_wide = table.shape[1] > len(table)
    cells = _GRID if len(table) > 1 else 4 * _GRID
    table = table.T if is_wide else table  # the longer axis shrinks first
    for _ in range(2):
        edges = np.linspace(0, len(table), min(cells, len(table)) + 1).astype(int)
        table = np.array([table[start:end].mean(axis=0) for start, end in pairwise(edges)]).T
    grid = (np.ceil((table.T if is_wide else table) * 1000) / 1000).tolist()
    return {
        "output": name,
        "shape": list(shape),
        "count": int(np.count_nonzero(wrong)),
        "grid": grid,
    }


def _fault(
    name: str, wrong: NDArray[np.bool_], shape: tuple[int, ...], first: str, kind: str = ""
) -> Fault:
    count = np.count_nonzero(wrong)
    tally = f"{count:,} of {wrong.size:,} elements {'is' if count == 1 else 'are'} wrong"
    return Fault(
        f"{element(name, shape, int(wrong.argmax()))} {first}; {tally}.",
        _error_map(name, wrong, shape),
        kind=kind,
    )


def buffer_of(path: str) -> str:
    """A function's name, which is in brackets, stays whole."""
    return path if path.startswith("(") else re.split(r"[.\[]", path)[0]


def _from_zero(name: str, fault: Fault) -> Fault:
    return fault._replace(added_to=buffer_of(name))


def _marked(wrong: Mask, at: slice, *arrays: NDArray[Any]) -> list[NDArray[np.float64]]:
    """The parts of those elements that are marked among these."""
    found = [parts(array)[at][wrong[at]].astype(np.float64) for array in arrays]
    release(*(parts(array)[at] for array in arrays))
    return found


def is_hopeless(got: NDArray[Any], bounds: Bounds, wrong: Mask, typical: float) -> bool:
    """Whether it takes no further run of `expect` to see that a stated case is wrong."""

    def far(at: slice) -> float:
        value, expected = _marked(wrong, at, got, bounds.expected)
        error = np.abs(value - expected).max(axis=1)
        return int((error > typical / 64).sum()) if np.isfinite(error).all() else np.inf

    return is_inexact(got.dtype) and sum(in_chunks(got.size, far)) > max(got.size / 2, 4096)


def _near_miss(name: str, got: NDArray[Any], bounds: Bounds, wrong: Mask) -> str:
    """A sentence if every wrong element is only just outside its bounds."""
    worst = 0.0
    for start in range(0, got.size, CHUNK):
        value, expected, low, high = _marked(wrong, slice(start, start + CHUNK), got, *bounds)
        with np.errstate(all="ignore"):
            worst = np.max(np.abs(value - expected) / ((high - low) / 2), initial=worst)
        if not worst <= _NEAR_MISS:
            return ""
    return (
        f" No error is over {np.ceil(worst * 10) / 10:g} times the tolerance. If your method "
        f"rounds that much, allow it: #pragma wb tolerance {buffer_of(name)}: rtol = …"
    )


def _number(value: Any) -> str:
    return str(value) if value.dtype.kind in "iufc" else f"{float(value):.5g}"


def by_field(name: str, *arrays: NDArray[Any]) -> Iterator[tuple[str, list[NDArray[Any]]]]:
    views = [leaves(name, array) for array in arrays]
    for path in views[0]:
        yield path, [np.ascontiguousarray(view[path]) for view in views]


def within(got: NDArray[Any], bounds: Bounds) -> NDArray[np.bool_]:
    """For each element, in one row."""
    if not got.size:
        return np.zeros(0, bool)
    if got.dtype.names:
        fields = (within(own, Bounds(*limits)) for _, (own, *limits) in by_field("", got, *bounds))
        return np.asarray(np.all([right.reshape(got.size, -1).all(axis=1) for right in fields], 0))
    with np.errstate(invalid="ignore"):
        return np.asarray(
            ((parts(got) >= parts(bounds.low)) & (parts(got) <= parts(bounds.high))).all(axis=1)
        )


def outside(got: NDArray[Any], bounds: Bounds, poisoned: bool = False) -> Mask:
    """For a plain array. A NaN counts as inside where one is expected, unless it is the poison."""
    found, flat = np.empty(got.size, bool), [array.reshape(-1) for array in (got, *bounds)]

    def mark(at: slice) -> None:
        own, expected, low, high = (array[at] for array in flat)
        right = (parts(own) >= parts(low)) & (parts(own) <= parts(high))
        if is_inexact(got.dtype) and not right.all():
            written = ~(never_written(own, None) & poisoned)
            right |= np.isnan(parts(own)) & np.isnan(parts(expected)) & written[:, None]
        found[at] = ~right.all(axis=1)
        release(own, expected, low, high)

    in_chunks(got.size, mark)
    return found


def everywhere(test: Callable[..., NDArray[np.bool_]], *arrays: NDArray[Any]) -> bool:
    """Whether it holds for all their elements. It looks no further than it must."""
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, arrays[0].size, CHUNK):
        own = [array[start : start + CHUNK] for array in flat]
        holds = test(*own).all()
        release(*own)
        if not holds:
            return False
    return True


def never_written(got: NDArray[Any], expected: NDArray[Any] | None) -> NDArray[np.bool_]:
    """For each element in one row, whether it still holds the poison. An output's is its own."""
    if expected is None or is_inexact(got.dtype):
        return _all_bytes(got, POISON)
    return np.asarray(got == integer_poison(expected)).reshape(-1)


def leaning(name: str, got: NDArray[Any], way: str, off: Mask, exact: float) -> Fault:
    first = f"is {_number(got.flat[off.argmax()])}, for {exact:.6g}"
    fault = _fault(name, off, got.shape, first)
    return fault._replace(
        message=f"{fault.message} Every result is rounded {way}, and not to the nearest. If that "
        f"is meant, allow it: #pragma wb tolerance {buffer_of(name)}: rtol = …"
    )


def compare(
    name: str,
    got: NDArray[Any],
    bounds: Bounds,
    poisoned: bool,
    excuse: Callable[[str, NDArray[Any], Mask], None],
    is_first: bool,
) -> Fault | None:
    """None if every element is within bounds. A NaN is right only where one is expected.

    `excuse` gets a mask of the others, and clears those that are right after all. Unless
    this `is_first` of the kernel's cases, it is known not to add to the poison.
    """
    if got.dtype.names:
        faults = (
            compare(path, own, Bounds(*limits), poisoned, excuse, is_first)
            for path, (own, *limits) in by_field(name, got, *bounds)
        )
        return next(filter(None, faults), None)
    expected, low, high = bounds
    if (wrong := outside(got, bounds, poisoned)).any():
        excuse(name, got, wrong)
    if not wrong[index := int(wrong.argmax())]:
        return None
    if poisoned and never_written(*(a.reshape(-1)[index : index + 1] for a in (got, expected)))[0]:
        fault = _fault(name, wrong, got.shape, f"was never written{READ_FIRST}", "unwritten")
        is_blank = is_inexact(got.dtype) and everywhere(never_written, got, expected)
        return _from_zero(name, fault) if is_blank else fault
    first = f"is {_number(got.flat[index])}, expected {_number(expected.flat[index])}"
    if margin := (float(parts(high)[index, 0]) - float(parts(low)[index, 0])) / 2:
        first += f" ± {margin:.2g}" if np.isfinite(margin) else ""
    is_nan = is_inexact(got.dtype) and np.isnan(parts(got)[index]).any()  # as in a guard band
    fault = _fault(name, wrong, got.shape, first, "stray" if is_nan else "")
    if is_inexact(got.dtype):
        if poisoned and is_first and everywhere(np.isnan, got):
            return _from_zero(name, fault)
        return fault._replace(message=fault.message + _near_miss(name, got, bounds, wrong))
    if poisoned and everywhere(
        lambda own, right: own - integer_poison(right) == right, got, expected
    ):
        return _from_zero(name, _fault(name, wrong, got.shape, "was added to, but never set"))
    return fault


def unwritten(name: str, over_poison: NDArray[Any], over_other: NDArray[Any]) -> Fault | None:
    """Without a reference: elements that held the poison after one run, but not after another."""
    for path, (first, second) in by_field(name, over_poison, over_other):
        if (wrong := _all_bytes(first, POISON) & ~_all_bytes(second, POISON)).any():
            return _fault(path, wrong, first.shape, "was never written", "unwritten")
    return None
