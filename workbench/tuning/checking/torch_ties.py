"""Torch's searches and sorts, with their ties broken as a `Tracing` says."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .tensors import is_tensor, to_numpy, to_torch
from .traced import Tracing, places

#: The axis, whether the largest comes first, and whether ties are left open.
_Search = tuple[int | None, bool, bool]


def _extreme(dim: int | None = None, keepdim: bool = False, **_: Any) -> _Search:
    return dim, False, True


def _sort(dim: int = -1, descending: bool = False, stable: bool = False, **_: Any) -> _Search:
    return dim, descending, not stable


def _topk(k: int, dim: int = -1, largest: bool = True, *_: Any, **__: Any) -> _Search:
    return dim, largest, True


#: NumPy's method for each, and a function of its arguments.
SEARCHES: dict[str, tuple[str, Callable[..., _Search]]] = {
    **dict.fromkeys(("argmax", "max"), ("argmax", _extreme)),
    **dict.fromkeys(("argmin", "min"), ("argmin", _extreme)),
    **dict.fromkeys(("argsort", "sort"), ("argsort", _sort)),
    "topk": ("argsort", _topk),
}


def break_ties(tracing: Tracing, name: str, given: Any, settings: Any, result: Any) -> None:
    """Change the indices in the `result` of one of the `SEARCHES`. Its values stay right."""
    if is_tensor(result) and not name.startswith("arg"):
        return
    settings = {"dim" if key == "axis" else key: value for key, value in settings.items()}
    array = to_numpy(given[0] if given else settings["input"])
    method, search = SEARCHES[name]
    axis, is_falling, is_open = search(*given[1:], **settings)
    if is_falling:
        array = -array if array.dtype.kind == "f" else ~array
    if is_open and array.ndim and (found := places(tracing, method, array, axis)) is not None:
        indices = result if is_tensor(result) else result[1]
        if name == "topk":
            found = found.take(np.arange(indices.shape[axis]), axis)
        indices.copy_(to_torch(found).reshape(indices.shape))
