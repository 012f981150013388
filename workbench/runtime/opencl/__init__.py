"""The OpenCL back end, on pyopencl."""

from .discovery import devices, identify
from .queue import connect

__all__ = ["connect", "devices", "identify"]
