"""NVIDIA's cards as targets, and what NVRTC makes of a configuration for one of them."""

from dataclasses import replace
from importlib.util import find_spec

from ..runtime.arguments import link
from ..runtime.backends.cuda.grids import geometry, misfit
from ..runtime.binding import bind
from ..runtime.devices import Device
from ..runtime.errors import DeviceError
from ..runtime.plan import Plan
from ..tuning.local import LocalRunner
from .limits import card_limits
from .outcome import Report

#: KiB of shared memory that a block may ask for, by compute capability.
_SHARED_KIB = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}
TARGETS = tuple(f"sm_{number}" for number in _SHARED_KIB)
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
    return card_limits(_SHARED_KIB[number] << 10, 80, 132, 32, number)


def card(target: str) -> Device:
    if not is_installed():
        raise DeviceError(
            f"Compiling for {target} needs NVRTC: pip install 'kernel-workbench[cuda]'"
        )
    from ..runtime.backends.cuda.discovery import toolchain

    number = int(target.removeprefix("sm_"))
    architecture = f"SM{number // 10}.{number % 10}"
    return Device(target, "NVIDIA", architecture, "GPU", "cuda", toolchain(), limits(target))


def analyse(blank: Report, runner: LocalRunner) -> Report:
    """Fill in `blank`, which names the target and the configuration."""
    trial, compiled = runner.compiled(blank.config)
    if compiled is None:
        return replace(blank, status=trial.status, message=trial.message, log=trial.log)
    scope, used = runner.spec.scope(blank.config), compiled.resources
    executable = link(bind(scope), compiled) if scope.plan.of("launch") else None
    for call, launch in (
        zip(executable.calls, executable.bound.launches, strict=True) if executable else ()
    ):
        if reason := misfit(*geometry(call)):
            blank = replace(blank, status="invalid", message=f"{launch.where}: {reason}")
    return replace(
        blank,
        log=trial.log,
        assembly=compiled.assembly,
        registers=used["registers"],
        local_bytes=executable.local_bytes if executable else used["local_bytes"],
        spills=used["spills"],
    )
