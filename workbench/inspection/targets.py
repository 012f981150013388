"""The cards that can be compiled for, as devices whose limits a template may read."""

import re
from importlib.util import find_spec

from ..runtime.devices import Device
from ..runtime.errors import DeviceError, InputError, suggest

#: KiB of shared memory that a block may ask for, by compute capability.
_SHARED_KIB = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}
TARGETS = tuple(f"sm_{number}" for number in _SHARED_KIB)


def target_of(device: Device) -> str | None:
    """The target that stands for a real device, if there is one."""
    name = "sm_" + device.architecture.removeprefix("SM").replace(".", "")
    return name if name in TARGETS else None


def device_for(target: str) -> Device:
    """A target says nothing of a card's memory or its count of units, so an H100's are assumed."""
    name = re.sub(r"a$", "", target.strip().lower())
    if name not in TARGETS:
        raise InputError(f"Unknown target '{target}'. {suggest(target, TARGETS)}")
    if find_spec("cuda") is None or find_spec("cuda.core") is None:
        raise DeviceError(f"Compiling for {name} needs NVRTC: pip install 'kernel-workbench[cuda]'")
    from ..runtime.cuda.discovery import toolchain

    number = int(name.removeprefix("sm_"))
    limits = {
        "max_work_group_size": 1024,
        "local_mem_size": _SHARED_KIB[number] << 10,
        "global_mem_size": 80 << 30,
        "max_mem_alloc_size": 80 << 30,
        "max_compute_units": 132,
        "warp_size": 32,
        "is_gpu": 1,
    }
    architecture = f"SM{number // 10}.{number % 10}"
    return Device(name, "NVIDIA", architecture, "GPU", "cuda", toolchain(), limits)
