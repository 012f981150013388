"""The CUDA back end: NVRTC through `cuda.core`, and the driver through `cuda.bindings`."""

from .discovery import devices, identify
from .stream import connect

__all__ = ["connect", "devices", "identify"]
