"""Finding CUDA devices and reading their identity."""

from functools import cache
from typing import Any

from cuda.bindings import nvrtc

from ...advice import install
from ...devices import Device, absent, pci_address, told_apart
from ...errors import DeviceError
from ..streams.callers import card_of
from .bindings import SUCCESS, checked, cu
from .driver import traits


def _nvrtc_version() -> tuple[int, int]:
    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except RuntimeError:
        raise DeviceError(f"NVRTC is missing: {install('cuda')}") from None
    return major, minor


def toolchain() -> str:
    """NVRTC's version, which decides the code as much as the driver's does."""
    return "NVRTC {}.{}".format(*_nvrtc_version())


def _driver_version() -> tuple[int, int]:
    version = checked(cu.cuDriverGetVersion(), "Reading the driver's version")
    return version // 1000, version % 1000 // 10


def _describe(ordinal: int) -> Device:
    doing = f"Reading CUDA device {ordinal}"
    handle = checked(cu.cuDeviceGet(ordinal), doing)

    def read(name: str) -> int:
        attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(checked(cu.cuDeviceGetAttribute(attribute, handle), doing))

    memory = int(checked(cu.cuDeviceTotalMem(handle), doing))
    major, minor = read("COMPUTE_CAPABILITY_MAJOR"), read("COMPUTE_CAPABILITY_MINOR")
    limits = {
        "max_work_group_size": read("MAX_THREADS_PER_BLOCK"),
        "local_mem_size": read("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        "global_mem_size": memory,
        "max_mem_alloc_size": memory,
        "max_compute_units": read("MULTIPROCESSOR_COUNT"),
        "warp_size": read("WARP_SIZE"),
        "is_gpu": 1,
        "compute_capability": 10 * major + minor,
    }
    return Device(
        name=checked(cu.cuDeviceGetName(256, handle), doing).split(b"\0")[0].decode(),
        vendor="NVIDIA",
        architecture=f"SM{major}.{minor}",
        type="GPU",
        backend="cuda",
        driver="CUDA {}.{}, {}".format(*_driver_version(), toolchain()),
        limits=limits,
        address=pci_address(read("PCI_DOMAIN_ID"), read("PCI_BUS_ID"), read("PCI_DEVICE_ID")),
    )


def _cards() -> list[Device]:
    """All that the driver lists, in its order, so that an index is an ordinal."""
    try:
        if cu.cuInit(0)[0] != SUCCESS:
            return []
        count = checked(cu.cuDeviceGetCount(), "Counting CUDA devices")
        return told_apart([_describe(ordinal) for ordinal in range(count)])
    except (RuntimeError, DeviceError):  # the driver's library is absent, or NVRTC is
        return []


def _obstacle(card: Device) -> str:
    """Why the card couldn't run what NVRTC builds. Empty if it can."""
    known = nvrtc.nvrtcGetSupportedArchs()[1]
    number = int(card.architecture.removeprefix("SM").replace(".", ""))
    if number not in known:
        cause = f"it is {card.architecture}, and {toolchain()} "
        if number < (oldest := min(known)):
            cause += f"builds only for SM{oldest // 10}.{oldest % 10} and later"
        else:
            cause += "doesn't know that. Upgrade it: pip install --upgrade 'cuda-toolkit[nvrtc]<14'"
    elif (driver := _driver_version())[0] < _nvrtc_version()[0]:  # any minor version will do
        cause = (
            f"its driver is for CUDA {driver[0]}.{driver[1]}, and {toolchain()} needs driver 580 "
            "or later. Update the driver"
        )
    else:
        return ""
    return f"CUDA can't use {card}: {cause}. OpenCL and portable kernels can run through OpenCL."


def obstacles() -> list[str]:
    """Why each card that is not among the `devices` was left out."""
    return list(dict.fromkeys(filter(None, map(_obstacle, _cards()))))


@cache
def devices() -> list[Device]:
    """The cards that can be built for."""
    return [card for card in _cards() if not _obstacle(card)]


def ordinal_of(device: Device) -> int:
    if device not in devices():
        raise absent(device)
    return _cards().index(device)


def _current() -> int:
    status, current = cu.cuCtxGetDevice()
    return int(current) if status == SUCCESS else 0


def identify(target: Any) -> Device:
    """The identity of a caller's device, or of its stream's."""
    found = card_of(target, _cards(), traits, _current)
    if reason := _obstacle(found):
        raise DeviceError(reason)
    return found
