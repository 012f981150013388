"""What `runtime.backend` calls. Importing it needs the driver's bindings."""

from .discovery import devices, identify
from .queue import connect

__all__ = ["connect", "devices", "identify"]
