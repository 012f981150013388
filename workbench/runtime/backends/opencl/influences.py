"""What changes a binary besides its source, and the names of its device and driver."""

import os
import platform
import re
from contextlib import suppress
from functools import cache

from ...devices import Device
from ...errors import DeviceError
from .discovery import handle_of

#: The variables by which PoCL and the drivers of AMD, Intel and Mesa take options for a compiler.
_VARIABLES = re.compile(
    r"POCL_(?!CACHE_DIR|KERNEL_CACHE|BINARY_|DEBUG|TRACING|DEVICES|AFFINITY|MEMORY_|\w+_COUNT$)"
    r"|POCL_WILOOPS_|AMD_OCL_|IGC_|CL_CONFIG_|RUSTICL_"
)


def _processor() -> str:
    """Processors of one name differ in their features, above all in virtual machines."""
    with suppress(OSError), open("/proc/cpuinfo", encoding="utf-8", errors="replace") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return platform.processor()


@cache
def _installed(device: Device) -> list[str]:
    found = [platform.machine(), _processor()] if device.type == "CPU" else []
    with suppress(DeviceError):  # a simulator, or a part of a device
        handle = handle_of(device)
        found += [handle.version, handle.platform.version]
    return found


def influences(device: Device) -> list[str]:
    names = sorted(filter(_VARIABLES.match, os.environ))
    return [*_installed(device), *(f"{name}={os.environ.get(name)}" for name in names)]
