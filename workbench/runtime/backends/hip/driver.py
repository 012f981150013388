"""The HIP `Driver`. AMD's bindings are imported only where ROCm's libraries are installed."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from ... import forks
from ...advice import install
from ...devices import Device
from ...errors import DeviceError
from ..protocols import Diagnosis, Library, Queue, Traits
from ..streams.callers import is_of_rocm, stream_of

#: Where programs reach the kernel's driver for AMD's cards.
_KFD = "/dev/kfd"

traits = Traits(
    "HIP",
    f"It takes an AMD GPU, ROCm from 6.3 on, and `{install('hip')}`.",
    libraries=("torch", "cupy"),
)


@cache
def _lack() -> str:
    """What is not installed. Empty if all is."""
    try:
        from . import libraries

        libraries.library(libraries.RUNTIME), libraries.library(libraries.COMPILER)
    except ModuleNotFoundError:
        return f"HIP needs an extra: {install('hip')}"
    except OSError as error:
        return f"HIP can't load ROCm ({error}). Install it, or set ROCM_PATH to its folder."
    return ""


def _discovery() -> Any:
    if lack := _lack():
        raise DeviceError(lack)
    forks.use_driver()
    from . import discovery

    return discovery


def devices() -> Sequence[Device]:
    return () if _lack() else _discovery().devices()


def obstacles() -> Sequence[str]:
    if _lack() or not os.path.exists(_KFD) or os.access(_KFD, os.R_OK | os.W_OK):
        return ()
    return [
        f"HIP can't use AMD's GPUs, since this user may not open {_KFD}. "
        "Join the group that owns it, which is mostly `render`, and log in again."
    ]


def diagnoses(present: Sequence[Device]) -> Iterator[Diagnosis]:
    has_card = any((device.vendor, device.type) == ("AMD", "GPU") for device in present)
    if (has_card or os.path.exists(_KFD)) and not devices() and not obstacles():
        reason = _lack() or "ROCm lists no GPU. See whether its release supports this one."
        yield Diagnosis("note", "HIP kernels and ROCm's torch tensors can't be used yet.", reason)


def identify(target: object) -> Device | None:
    return _discovery().identify(target) if is_of_rocm(target) else None


def influences(device: Device) -> list[str]:
    return [os.environ.get(f"HIPRTC_{step}_OPTIONS_APPEND", "") for step in ("COMPILE", "LINK")]


def connect(target: object) -> Queue:
    discovery = _discovery()
    from .stream import HipStream

    if isinstance(target, Device):
        return HipStream(target)
    return HipStream(discovery.identify(target), stream_of(target), target)


def library_on(device: Device, name: str) -> Library:
    from ..streams.libraries import OnCard
    from .stream import HipStream

    return OnCard(HipStream, device, name)
