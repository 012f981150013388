"""The cards that can be compiled for, as devices whose limits a template may read."""

import re
from importlib.util import find_spec

from ..matrix.architectures import known_as
from ..runtime.devices import Device
from ..runtime.errors import DeviceError, InputError, suggest
from .amd.chips import CHIPS, WAVE
from .amd.clang import find_clang

#: KiB of shared memory that a block may ask for, by compute capability.
_SHARED_KIB = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}
NVIDIA_TARGETS = tuple(f"sm_{number}" for number in _SHARED_KIB)
TARGETS = (*NVIDIA_TARGETS, *CHIPS)


def target_of(device: Device) -> str | None:
    """The target that stands for a real device, if there is one."""
    if device.architecture in CHIPS:
        return device.architecture
    name = "sm_" + device.architecture.removeprefix("SM").replace(".", "")
    return name if name in TARGETS else None


def _limits(
    local_bytes: int, memory_gib: int, units: int, warp: int, capability: int
) -> dict[str, int]:
    return {
        "max_work_group_size": 1024,
        "local_mem_size": local_bytes,
        "global_mem_size": memory_gib << 30,
        "max_mem_alloc_size": memory_gib << 30,
        "max_compute_units": units,
        "warp_size": warp,
        "is_gpu": 1,
        "compute_capability": capability,
    }


def device_for(target: str) -> Device:
    """A target says nothing of a card's memory or its count of units, so one card's are assumed."""
    name = re.sub(r"^(sm_\d+)a$", r"\1", str(target).strip().lower())
    if name not in TARGETS:
        hint = suggest(name, TARGETS)
        if family := known_as(name):  # a real card, whose name is no slip of the finger
            hint = suggest("", [each for each in TARGETS if known_as(each) is family] or TARGETS)
        raise InputError(f"Unknown target '{target}'. {hint}")
    if chip := CHIPS.get(name):
        limits = _limits(chip.lds_bytes, chip.memory_gib, chip.units, WAVE, 0)
        return Device(name, "AMD", name, "GPU", "opencl", find_clang(name).name, limits)
    if find_spec("cuda") is None or find_spec("cuda.core") is None:
        raise DeviceError(f"Compiling for {name} needs NVRTC: pip install 'kernel-workbench[cuda]'")
    from ..runtime.backends.cuda.discovery import toolchain

    number = int(name.removeprefix("sm_"))
    limits = _limits(_SHARED_KIB[number] << 10, 80, 132, 32, number)  # an H100's
    architecture = f"SM{number // 10}.{number % 10}"
    return Device(name, "NVIDIA", architecture, "GPU", "cuda", toolchain(), limits)
