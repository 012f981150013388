"""Calls into the driver, with its status codes turned into errors."""

from typing import Any

from cuda.bindings import driver as cu

from ...errors import DeviceError

__all__ = ["SUCCESS", "checked", "cu"]

SUCCESS = cu.CUresult.CUDA_SUCCESS


def checked(answer: tuple[Any, ...], doing: str) -> Any:
    """What a driver function returned beside its status."""
    if answer[0] != SUCCESS:
        meaning = (cu.cuGetErrorString(answer[0])[1] or b"unknown").decode()
        raise DeviceError(f"{doing}: {meaning} ({answer[0].name})")
    return answer[1] if len(answer) > 1 else None
