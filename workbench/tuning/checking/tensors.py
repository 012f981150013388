"""Between NumPy's arrays and torch's tensors. Only `to_torch` imports torch."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: NumPy has these through ml_dtypes alone. They have the same names there and in torch.
_NARROW = ("bfloat", "float8")


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def to_numpy(value: Any) -> Any:
    """A torch or CuPy array as NumPy's, which may share its memory. Anything else stays."""
    if isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ())):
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
