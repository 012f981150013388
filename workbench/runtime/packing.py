"""The bytes of a by-value argument. A value that would change on the way is refused."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .backends.protocols import Parameter
from .errors import InputError


def _numbers(items: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if any(
        isinstance(item, str) or (dtype.kind != "c" and np.iscomplexobj(item)) for item in items
    ):
        raise ValueError
    if dtype.kind in "iu":
        if any(item != int(item) for item in items):
            raise ValueError
        items = [int(item) for item in items]
    with np.errstate(over="raise"):
        return np.array(items, dtype)


def _fill(target: NDArray[Any], value: Any, path: str) -> None:
    """A struct takes its fields in order or by name. One number fills a whole vector or array."""
    names, many = target.dtype.names, isinstance(value, (tuple, list))
    if target.ndim:
        if many and len(value) != len(target):
            raise InputError(f"{path} takes {len(target)} values, not {len(value)}.")
        for index in range(len(target)):
            _fill(target[index, ...], value[index] if many else value, f"{path}[{index}]")
    elif names:
        if not isinstance(value, Mapping):
            items = value if many and (len(names) > 1 or len(value) == 1) else [value]
            value = dict(zip(names, items, strict=True)) if len(items) == len(names) else {}
        if value.keys() != set(names):
            raise InputError(f"{path} takes one value for each field: ({', '.join(names)}).")
        for name in names:
            _fill(target[name], value[name], f"{path}.{name}")
    else:
        try:
            (target[()],) = _numbers([value], target.dtype)
        except (ArithmeticError, TypeError, ValueError):
            raise InputError(f"{path} = {value!r} doesn't fit its type, {target.dtype}.") from None


def packed(parameter: Parameter, value: Any, dtype: np.dtype[Any]) -> bytes:
    if dtype.names:
        memory = bytearray(dtype.itemsize)
        _fill(np.ndarray((), dtype, memory), value, f"The argument {parameter.name}")
        return bytes(memory)
    lanes = parameter.lanes
    if dtype.kind == "c":
        lanes = max(lanes // 2, 1)
    if parameter.nbytes:
        lanes, rest = divmod(parameter.nbytes, dtype.itemsize)
        if rest:
            raise InputError(
                f"The argument {parameter.name} has {parameter.nbytes} bytes, which is no whole "
                f"number of {dtype}. Correct the type directive for {parameter.type_name}."
            )
    many = isinstance(value, (tuple, list)) or (isinstance(value, np.ndarray) and value.ndim)
    items = list(value) if many else [value] * lanes
    problem = (
        f"The argument {parameter.name} = {value!r} doesn't fit its type, {parameter.type_name}"
    )
    if len(items) != lanes or any(isinstance(item, (str, tuple, dict)) for item in items):
        raise InputError(f"{problem}.")
    # Where the compiler tells no size, a three-lane vector is as large as one of four.
    padding = [0] * (lanes == 3 and not parameter.nbytes)
    try:
        return _numbers(items + padding, dtype).tobytes()
    except (ArithmeticError, TypeError, ValueError):
        raise InputError(f"{problem} ({dtype}).") from None
