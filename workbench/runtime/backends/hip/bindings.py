"""Calls into HIP's runtime, with its status codes turned into errors."""

from typing import Any

from rocm.bindings import hip, hiprtc

from ...errors import DeviceError
from . import libraries

__all__ = ["SUCCESS", "checked", "hip", "hiprtc", "libraries"]

SUCCESS = hip.hipError_t.hipSuccess


def checked(answer: tuple[Any, ...], doing: str) -> Any:
    """What a function returned beside its status."""
    if answer[0] != SUCCESS:
        hip.hipGetLastError()  # or torch would report it as that of its next launch
        raise DeviceError(f"{doing}: {hip.hipGetErrorString(answer[0])[1]} ({answer[0].name})")
    return answer[1] if len(answer) > 1 else None
