"""Scalars that no type of a schema can hold, such as structs, as a text and a list of numbers.

`dict(body=((0, 1), 7.5))` is the text `{'body':((0,1,),2,),}` and the numbers 0, 1 and 7.5. The
text has only their places, so the numbers may be symbolic. torch.compile traces `flattened`.
"""

import ast
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch

from ..errors import InputError

_NUMBERS = (int, float, complex, torch.SymInt, torch.SymFloat)
_parsed = lru_cache(256)(ast.literal_eval)


def is_scalar(value: Any) -> bool:
    """Whether the dispatcher takes it as a `Scalar`, which has no room for the largest seeds."""
    return isinstance(value, _NUMBERS) and not (isinstance(value, int) and value >= 2**63)


def flattened(name: str, value: Any, numbers: list[Any]) -> str:
    """The text for the keyword `name`. Its numbers are appended."""
    if isinstance(value, Mapping):
        fields = [f"{key!r}:{flattened(name, item, numbers)}," for key, item in value.items()]
        return "{" + "".join(fields) + "}"
    if isinstance(value, (tuple, list)):
        return "(" + "".join([f"{flattened(name, item, numbers)}," for item in value]) + ")"
    if is_scalar(value):
        numbers.append(value)
        return str(len(numbers) - 1)
    if isinstance(value, int):
        return f"'{value}'"
    if hasattr(value, "ndim"):
        return flattened(name, as_python(name, value), numbers)
    raise InputError(
        f"{name} must be a number, or a list of them for a vector, or a dict for a struct."
    )


def as_python(name: str, value: Any) -> Any:
    """The numbers of a tensor or of NumPy's, which the kernel takes by value."""
    if isinstance(value, torch.Tensor) and value.requires_grad and torch.is_grad_enabled():
        raise InputError(
            f"'{name}' requires a gradient, but the kernel takes it as a number, to which none "
            "would flow. Detach it, or declare it as a buffer."
        )
    return value.item() if value.ndim == 0 else value.tolist()  # torch traces no list of floats


def rebuilt(text: str, numbers: Sequence[Any]) -> Any:
    def filled(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: filled(item) for key, item in part.items()}
        if isinstance(part, tuple):
            return tuple(map(filled, part))
        return int(part) if isinstance(part, str) else numbers[part]

    return filled(_parsed(text))
