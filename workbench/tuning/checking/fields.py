"""Arrays of structs. Each field is made, bounded and compared as an array of its own."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError, suggest

#: Arrays by the name of a buffer, or by the path of a struct's field.
Arrays = dict[str, NDArray[Any]]


def leaves(name: str, array: NDArray[Any]) -> Arrays:
    """Views of its plain fields, as `name.field`. A plain array is its own only leaf."""
    if not array.dtype.names:
        return {name: array}
    return leaves_of({f"{name}.{field}": array[field] for field in array.dtype.names})


def leaves_of(arrays: Arrays) -> Arrays:
    return {path: leaf for n, array in arrays.items() for path, leaf in leaves(n, array).items()}


def retyped(dtype: np.dtype[Any], change: Callable[[Any], np.dtype[Any]]) -> np.dtype[Any]:
    """The same fields, each in a changed type."""
    if not dtype.names:
        return change(dtype)
    return np.dtype([(n, retyped(dtype[n].base, change), dtype[n].shape) for n in dtype.names])


def joined(name: str, shape: tuple[int, ...], dtype: np.dtype[Any], found: Arrays) -> NDArray[Any]:
    """The array with these leaves. Its padding is zero."""
    if not dtype.names:
        return found[name]
    array = np.zeros(shape, dtype)
    for path, leaf in leaves(name, array).items():
        leaf[...] = found[path]
    return array


def given_leaves(name: str, value: Any, dtype: np.dtype[Any]) -> Iterator[tuple[str, Any]]:
    """The leaves that a user gave, in a structured array or in a dict of some of the fields."""
    if not dtype.names:
        yield name, value
        return
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if not isinstance(value, Mapping):
        example = ", ".join(f"{field}=…" for field in dtype.names)
        raise InputError(f"{name} holds structs. Give a structured array, or dict({example}).")
    for field, inner in value.items():
        if field not in dtype.names:
            raise InputError(f"{name} has no field '{field}'. {suggest(str(field), dtype.names)}")
        yield from given_leaves(f"{name}.{field}", inner, dtype[field].base)
