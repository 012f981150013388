"""What the checks need to know of element types, ml_dtypes' included."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_inexact(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "fc" or dtype.name.startswith(("bfloat", "float8"))


def part_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type of a complex number's halves; a byte for a struct; any other type itself."""
    if dtype.names:
        return np.dtype(np.uint8)
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def parts(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous array as (elements, 2) if it is complex, else as (elements, 1)."""
    return array.reshape(-1).view(part_type(array.dtype)).reshape(array.size, -1)


def wide_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The 64-bit type that holds every value of this one."""
    if is_inexact(dtype):
        return np.dtype(np.complex128 if dtype.kind == "c" else np.float64)
    return dtype if dtype.itemsize == 8 else np.dtype(np.int64)


def float_info(dtype: np.dtype[Any]) -> Any:
    if issubclass(dtype.type, np.inexact):
        return np.finfo(dtype)
    import ml_dtypes  # which takes most of a second

    finfo: Any = ml_dtypes.finfo
    return finfo(dtype)
