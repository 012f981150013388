"""The arrays of torch and CuPy, used where they lie. Neither library is imported by us."""

import sys
from functools import cache
from typing import Any, Protocol

import numpy as np

from ...errors import InputError
from ...slices import not_dense, pitch_of
from ...structs import numpy_type
from ..protocols import DeviceArray
from .callers import driver_of

#: Kernels are checked on aligned buffers, and a misaligned vector load ends the whole context.
ALIGNMENT = 16


_families: dict[type, "Family | None"] = {}
_torch_types: dict[Any, np.dtype[Any]] = {}


class Family(Protocol):
    #: The name of the one that the library was built for.
    driver: str

    def borrow(self, name: str, array: Any, ordinal: int) -> DeviceArray: ...

    def stream(self, ordinal: int) -> int:
        """The library's current stream on this device."""

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any], ordinal: int) -> Any: ...


def _refusal(driver: str, name: str, place: int, ordinal: int, address: int) -> InputError:
    title = driver.upper()
    if place != ordinal:
        where = f"{title} device {place}" if place >= 0 else f"no {title} device"
        return InputError(
            f"'{name}' is on {where}, but the kernel runs on {title} device {ordinal}. "
            "Move it there, or name its device in db.kernel(name, device)."
        )
    return InputError(
        f"'{name}' starts {address % ALIGNMENT} bytes past a multiple of {ALIGNMENT}. Pass a copy."
    )


def numpy_type_of(name: str, dtype: Any) -> np.dtype[Any]:
    """NumPy's type for that of the tensor `name`."""
    if dtype not in _torch_types:
        try:
            _torch_types[dtype] = numpy_type(str(dtype).removeprefix("torch."))
        except (TypeError, AttributeError):
            raise InputError(f"'{name}' is {dtype}, which no kernel takes. Convert it.") from None
    return _torch_types[dtype]


class _Torch:
    def __init__(self, torch: Any) -> None:
        self._torch, self.driver = torch, driver_of("torch")
        # The public function makes a Stream object, which costs more than a launch.
        self.stream = getattr(torch._C, "_cuda_getCurrentRawStream", None) or (
            lambda ordinal: torch.cuda.current_stream(ordinal).cuda_stream
        )

    def borrow(self, name: str, array: Any, ordinal: int) -> DeviceArray:
        place = array.get_device() if array.is_cuda else -1
        if array.layout is not self._torch.strided:
            raise not_dense(name)
        address, shape = array.data_ptr(), tuple(array.shape)
        pitch = 0 if array.is_contiguous() else pitch_of(name, shape, array.stride())
        if place != ordinal or address % ALIGNMENT:
            raise _refusal(self.driver, name, place, ordinal, address)
        dtype = numpy_type_of(name, array.dtype)
        if array.is_neg() or (dtype.kind == "c" and array.is_conj()):
            raise InputError(f"'{name}' is a lazy view. Pass .resolve_conj().resolve_neg() of it.")
        if array.requires_grad and self._torch.is_grad_enabled():
            raise InputError(
                f"'{name}' requires a gradient, and none would flow through this kernel. "
                "Call it under torch.no_grad(), or inside a torch.autograd.Function."
            )
        return DeviceArray(address, shape, dtype, 0, address, pitch)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any], ordinal: int) -> Any:
        if dtype.names:
            raise InputError(
                "An output holds structs, and torch has no such type. Use NumPy or CuPy arrays, "
                "or declare it as plain numbers, as in: out y[n, 2]: float32"
            )
        return self._torch.empty(shape, dtype=getattr(self._torch, _name(dtype)), device=ordinal)


class _CuPy:
    def __init__(self, cupy: Any) -> None:
        self._cupy, self.driver = cupy, driver_of("cupy")

    def stream(self, ordinal: int) -> int:
        return int(self._cupy.cuda.get_current_stream(ordinal).ptr)

    def borrow(self, name: str, array: Any, ordinal: int) -> DeviceArray:
        data, dense = array.data, array.flags.c_contiguous
        pitch = 0 if dense else pitch_of(name, array.shape, array.strides, array.dtype.itemsize)
        if data.device_id != ordinal or data.ptr % ALIGNMENT:
            raise _refusal(self.driver, name, data.device_id, ordinal, data.ptr)
        return DeviceArray(data.ptr, array.shape, array.dtype, 0, data.ptr, pitch)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any], ordinal: int) -> Any:
        with self._cupy.cuda.Device(ordinal):
            return self._cupy.empty(shape, dtype)


@cache
def _name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # NumPy works it out anew each time, in Python


@cache
def _family(library: str) -> Family:
    return (_Torch if library == "torch" else _CuPy)(sys.modules[library])


def family_of(kind: type) -> Family | None:
    if kind not in _families:
        _families[kind] = _find_family(kind)
    return _families[kind]


def _find_family(kind: type) -> Family | None:
    for library, base in (("torch", "Tensor"), ("cupy", "ndarray")):
        if library in sys.modules and issubclass(kind, getattr(sys.modules[library], base)):
            return _family(library)
    return None
