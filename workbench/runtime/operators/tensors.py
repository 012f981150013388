"""Any tensor as a kernel needs it: contiguous, aligned, and in the winner's layout."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..backends.streams.arrays import ALIGNMENT, numpy_type_of
from ..errors import InputError
from ..relayout import Relayout

#: Tensors of the caller's, each with the copy that the kernel writes in its place.
Returning = list[tuple[Any, Any]]


def fitted(name: str, tensor: Any, returning: Returning | None = None) -> Any:
    """The tensor itself if it will do, else a copy. One that is written needs `returning`."""
    if tensor.requires_grad:
        tensor = tensor.detach()
    if tensor.is_contiguous() and not tensor.data_ptr() % ALIGNMENT:
        return tensor
    copy = tensor.clone(memory_format=torch.contiguous_format)
    if returning is not None:
        if any(n > 1 and not step for n, step in zip(tensor.shape, tensor.stride(), strict=True)):
            raise InputError(f"'{name}' is an output, but it was expanded. Pass .clone() of it.")
        returning.append((tensor, copy))
    return copy


def stacked(tensors: list[Any], returning: Returning | None) -> Any:
    tensors = [tensor.detach() for tensor in tensors]
    whole = torch.stack(tensors)
    if returning is not None:
        returning += zip(tensors, whole, strict=True)
    return whole


def on_host(name: str, tensor: Any) -> NDArray[Any]:
    """The memory of a contiguous CPU tensor.

    `Tensor.numpy` knows no bfloat16 or float8, and it forbids resizing the tensor from then on.
    """
    dtype, shape = numpy_type_of(name, tensor.dtype), tuple(tensor.shape)
    if 0 in shape:
        return np.empty(shape, dtype)
    memory = {"data": (tensor.data_ptr(), False), "typestr": f"|V{dtype.itemsize}", "version": 3}
    owner = SimpleNamespace(__array_interface__=memory | {"shape": shape}, tensor=tensor)
    return np.asarray(owner).view(dtype)


def laid_out(name: str, tensor: Any, layout: Relayout) -> Any:
    """`Relayout.apply`, on the tensor's device and stream."""
    for kind, given, _ in layout.steps:
        if kind == "pad":
            tensor = torch.constant_pad_nd(tensor, [n for ends in reversed(given) for n in ends])
        else:
            tensor = tensor.permute(given) if kind == "transpose" else tensor.reshape(given)
    return fitted(name, tensor)
