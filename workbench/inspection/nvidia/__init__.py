"""NVIDIA's cards as targets."""

from importlib.util import find_spec

from ...runtime.devices import Device
from ...runtime.errors import DeviceError
from ...runtime.plan import Plan
from ..limits import card_limits
from .occupancy import MULTIPROCESSORS, WARP

TARGETS = tuple(MULTIPROCESSORS)
ARCH_MACRO = "__CUDA_ARCH__"


def is_installed() -> bool:
    return find_spec("cuda") is not None and find_spec("cuda.core") is not None


def builds(plan: Plan) -> bool:
    return "cuda" in plan.backends


def is_driver_of(device: Device) -> bool:
    return device.backend == "cuda"


def limits(target: str) -> dict[str, int]:
    """With an H100's memory and count of units."""
    number = int(target.removeprefix("sm_"))
    return card_limits(MULTIPROCESSORS[target].block_bytes, 80, 132, WARP, number)


def _toolchain(target: str) -> str:
    if not is_installed():
        raise DeviceError(
            f"Compiling for {target} needs NVRTC: pip install 'kernel-workbench[cuda]'"
        )
    from ...runtime.backends.cuda.discovery import toolchain

    return toolchain()


def card(target: str, compiler: str = "") -> Device:
    number = int(target.removeprefix("sm_"))
    architecture = f"SM{number // 10}.{number % 10}"
    return Device(
        target,
        "NVIDIA",
        architecture,
        "GPU",
        "cuda",
        compiler or _toolchain(target),
        limits(target),
    )
