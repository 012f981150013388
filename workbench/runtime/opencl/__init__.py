"""The OpenCL back end, on pyopencl."""

from .discovery import defects, devices, identify
from .queue import connect

__all__ = ["connect", "defects", "devices", "identify"]
