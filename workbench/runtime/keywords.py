"""The values of a call's keywords that are no arrays."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .errors import InputError
from .values import is_symbolic


def number(name: str, value: Any) -> Any:
    """A keyword's value in Python's own types, which are those that directives compute with."""
    if is_symbolic(value):
        return value
    if isinstance(value, Mapping):
        return {field: number(name, item) for field, item in value.items()}
    if isinstance(value, (tuple, list)):
        return tuple(number(name, item) for item in value)
    with suppress(TypeError, ValueError):
        if (array := np.asarray(value)).dtype != object:
            return number(name, array.tolist()) if array.ndim or array.dtype.names else array.item()
    raise InputError(
        f"{name} must be a number, or a list of them for a vector, or a dict for a struct."
    )


def hashable(name: str, value: Any) -> Any:
    """A cache key that tells 0.0 from -0.0 and takes a vector argument given as a list."""
    if type(value) in (int, str):
        return value
    return repr(value if type(value) is float else number(name, value))
