"""Large arrays that lie in temporary files, so that no process need hold them.

A worker is sent the file in place of a copy, and the system keeps as much in memory as it has room
for. The files have no names, and so go with the last process that uses them.
"""

import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

#: Smaller arrays are ordinary ones. Larger ones are copied in sections of this size.
LEAST_BYTES = 8 << 20
_THINNEST = 4
#: Each takes two of the process's descriptors, and all together get a quarter of those.
_mappings: "weakref.WeakSet[Mapping]" = weakref.WeakSet()


class Mapping(mmap.mmap):
    """All of one file. It takes the descriptor over."""

    def __new__(cls, descriptor: int) -> "Mapping":
        try:
            return super().__new__(cls, descriptor, 0)
        except BaseException:
            os.close(descriptor)
            raise

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.address: int = np.frombuffer(self, np.uint8, 1).ctypes.data
        _mappings.add(self)
        weakref.finalize(self, os.close, descriptor)


class Layout(NamedTuple):
    """Where an array lies in its file."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int = 0
    strides: tuple[int, ...] | None = None

    def view(self, mapping: Mapping) -> NDArray[Any]:
        return np.ndarray(self.shape, self.dtype, mapping, self.offset, self.strides)


def in_file(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A new array, or `OSError`."""
    nbytes = math.prod(shape) * dtype.itemsize
    with tempfile.TemporaryFile() as file:
        file.truncate(nbytes)
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, nbytes)  # or a full disk would kill a later write
        return Layout(shape, dtype).view(Mapping(os.dup(file.fileno())))


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """In memory if it is small, or if there is no room or no descriptor for a file."""
    has_descriptors = 8 * len(_mappings) < os.sysconf("SC_OPEN_MAX")
    if math.prod(shape) * dtype.itemsize >= LEAST_BYTES and has_descriptors:
        with suppress(OSError):
            return in_file(shape, dtype)
    return np.empty(shape, dtype)


def mapping_of(array: object) -> Mapping | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, Mapping) else None


def release(*arrays: NDArray[Any]) -> None:
    """Let go of the memory behind these views. Their values stay in the files.

    One that is spread thinly, as some columns are, shares its pages with others that follow.
    """
    for array in arrays:
        if array.size and (mapping := mapping_of(array)) is not None:
            start, end = (address - mapping.address for address in byte_bounds(array))
            if end - start <= _THINNEST * array.nbytes:
                start -= start % mmap.PAGESIZE
                mapping.madvise(mmap.MADV_DONTNEED, start, end - start)


def sections(array: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Flat parts with their offsets in bytes. Each is released when the next is asked for."""
    flat, step = array.reshape(-1), max(LEAST_BYTES // array.itemsize, 1)
    for start in range(0, flat.size, step):
        yield start * array.itemsize, flat[start : start + step]
        release(flat[start : start + step])
