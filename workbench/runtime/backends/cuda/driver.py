"""The CUDA `Driver`. NVIDIA's bindings are imported only where a card's driver is installed."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ... import forks
from ...advice import install
from ...devices import Device
from ...errors import InputError
from ..protocols import Diagnosis, Library, Queue, Traits, made_by
from ..streams.callers import is_of_rocm, stream_of

_INSTALL = install("cuda")

traits = Traits(
    "CUDA",
    f"It takes an NVIDIA GPU, a driver from 580 on, and `{_INSTALL}`.",
    libraries=("torch", "cupy", "cuda"),
    # A worker uses one queue. With NVIDIA's usual eight, a context takes thrice as long to open.
    environment={"CUDA_DEVICE_MAX_CONNECTIONS": "1"},
)


def _discovery() -> Any:
    forks.use_driver()
    from . import discovery

    return discovery


def _is_usable() -> bool:
    with suppress(OSError, ModuleNotFoundError):
        ctypes.CDLL("libcuda.so.1")  # far quicker than importing the bindings to hear the same
        return bool(_discovery())
    return False


def devices() -> Sequence[Device]:
    return _discovery().devices() if _is_usable() else ()


def obstacles() -> Sequence[str]:
    return _discovery().obstacles() if _is_usable() else ()


def diagnoses(present: Sequence[Device]) -> Iterator[Diagnosis]:
    backends = {device.backend for device in present if device.vendor == "NVIDIA"}
    if backends and "cuda" not in backends and not obstacles():
        yield Diagnosis("note", "CUDA kernels and torch tensors can't be used yet.", traits.advice)


def identify(target: object) -> Device | None:
    if not made_by(target, traits.libraries) or is_of_rocm(target):
        return None
    try:
        found: Device = _discovery().identify(target)
    except ModuleNotFoundError:
        raise InputError(f"CUDA needs an extra: {_INSTALL}") from None
    return found


def influences(device: Device) -> list[str]:
    from .influences import influences

    return influences()


def connect(target: object) -> Queue:
    discovery = _discovery()
    from .stream import CudaStream

    if isinstance(target, Device):
        return CudaStream(target)
    return CudaStream(discovery.identify(target), stream_of(target), target)


def library_on(device: Device, name: str) -> Library:
    from ..streams.libraries import OnCard
    from .stream import CudaStream

    return OnCard(CudaStream, device, name)
