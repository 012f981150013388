"""Between NumPy's arrays and torch's tensors. Importing this doesn't import torch."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: NumPy has these through ml_dtypes alone. They have the same names there and in torch.
_NARROW = ("bfloat", "float8")
NO_TORCH = "That needs torch, which is optional. Run `pip install torch`, or write it in NumPy."


def load_torch() -> Any:
    """None if it isn't installed."""
    try:
        return import_module("torch")
    except ModuleNotFoundError:
        return None


def lacks_torch(error: BaseException) -> bool:
    return isinstance(error, ModuleNotFoundError) and (error.name or "").split(".")[0] == "torch"


def each(change: Callable[[Any], Any], value: Any) -> Any:
    """The same tuples, lists and dicts around changed contents."""
    if type(value) is dict:
        return {key: each(change, item) for key, item in value.items()}
    if not isinstance(value, (tuple, list)):
        return change(value)
    items = [each(change, item) for item in value]
    if all(new is old for new, old in zip(items, value, strict=True)):
        return value
    return getattr(type(value), "_make", type(value))(items)


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, (tuple, list, dict)):
        items = value.values() if isinstance(value, dict) else value
        return [tensor for item in items for tensor in tensors_in(item)]
    return [value] if is_tensor(value) else []


def to_numpy(value: Any) -> Any:
    """A torch or CuPy array as NumPy's, which may share its memory. Anything else stays."""
    if (cupy := sys.modules.get("cupy")) and isinstance(value, cupy.ndarray):
        return value.get()
    if not is_tensor(value):
        return value
    torch, tensor = sys.modules["torch"], value.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    name = str(tensor.dtype).removeprefix("torch.")
    if name == "complex32":
        tensor = tensor.to(torch.complex64)
    if not name.startswith((*_NARROW, "float4")):
        return tensor.numpy(force=True)
    import ml_dtypes  # which takes most of a second

    bits = tensor.resolve_neg().view(getattr(torch, f"uint{8 * tensor.element_size()}")).numpy()
    return bits.view(getattr(ml_dtypes, name, bits.dtype))  # packed pairs stay bytes


def to_torch(array: NDArray[Any]) -> Any:
    """A tensor on the CPU. It shares the memory unless that is read-only or torch can't."""
    import torch

    array = np.asarray(array)
    is_regular = all(step >= 0 and step % array.itemsize == 0 for step in array.strides)
    if not (array.flags.writeable and array.dtype.isnative and is_regular):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    if not array.dtype.name.startswith(_NARROW):
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"u{array.itemsize}")).view(getattr(torch, array.dtype.name))


class Accepted(np.ndarray[Any, Any]):
    """An array that torch's functions take as well as NumPy's."""

    @classmethod
    def __torch_function__(cls, function: Any, _: object, given: Any, settings: Any = None) -> Any:
        return function(*each(as_operand, given), **each(as_operand, settings or {}))


def as_operand(value: Any) -> Any:
    return to_torch(value) if isinstance(value, Accepted) else value
