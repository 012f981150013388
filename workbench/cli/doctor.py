"""Finding out what a machine lacks: a driver, its registration, a linker or a package."""

import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import workbench as wb

from ..runtime.backends.protocols import cuda_obstacles, present_devices
from ..runtime.devices import Device
from .layout_check import first_failure, native_cases

_GET_POCL = (
    "Install PoCL to run kernels on the CPU: `apt install pocl-opencl-icd`, "
    "`conda install -c conda-forge pocl`, "
    "or on Linux x86-64 `pip install pocl-binary-distribution`."
)
_GET_CUDA = "They need a driver from 580 on, and `pip install 'kernel-workbench[cuda]'`."
_GET_LINKER = "Install it: `apt install binutils` or `dnf install binutils`."
#: By PCI vendor number: the name, a file that its kernel driver creates, and the two remedies.
_GPUS = {
    "0x10de": (
        "NVIDIA",
        "/dev/nvidiactl",
        "Install NVIDIA's driver; in a container, pass --gpus all.",
        "Register its ICD: `mkdir -p /etc/OpenCL/vendors && "
        "echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd`.",
    ),
    "0x1002": (
        "AMD",
        "/dev/kfd",
        "Install the amdgpu driver; in a container, pass --device /dev/kfd --device /dev/dri.",
        "Install ROCm's OpenCL ICD (rocm-opencl-runtime), and join the render group.",
    ),
    "0x8086": (
        "Intel",
        "/dev/dri",
        "Load the i915 or xe driver; in a container, pass --device /dev/dri.",
        "Install its ICD: `apt install intel-opencl-icd`.",
    ),
}
_PROBE = """
#pragma wb in x[64]
#pragma wb out y[64]
#pragma wb launch global = 64
#pragma wb expect y = x + 1
#include <workbench/portable.h>
__kernel void probe(__global const float *x, __global float *y) {
    y[get_global_id(0)] = x[get_global_id(0)] + 1;
}
"""


class Finding(NamedTuple):
    #: "ok", "note" or "problem".
    level: str
    text: str
    advice: str = ""


def unreachable_gpus(devices: tuple[Device, ...], root: Path = Path("/")) -> Iterator[Finding]:
    """Cards that the machine has and no back end lists."""
    cards = {
        (slot / "vendor").read_text().strip()
        for slot in root.glob("sys/bus/pci/devices/*")
        if (slot / "class").read_text().startswith(("0x03", "0x12"))  # displays and accelerators
    }
    working = {device.vendor for device in devices if device.type != "CPU"}
    level = "note" if working else "problem"
    for number in sorted(cards & _GPUS.keys()):
        vendor, node, get_driver, get_icd = _GPUS[number]
        if vendor in working:
            continue
        if (root / node.lstrip("/")).exists():
            yield Finding(
                level, f"An {vendor} GPU has its driver, but OpenCL doesn't list it.", get_icd
            )
        else:
            yield Finding(level, f"An {vendor} GPU is present, but its driver is not.", get_driver)


def _try(device: Device) -> Iterator[Finding]:
    try:
        trial = wb.parse(_PROBE).at(device=device).run()
        failure = "" if trial.ok else trial.outcome()
    except wb.WorkbenchError as error:
        failure = str(error)
    if failure:
        yield _diagnosis(device, failure)
        return
    yield Finding("ok", f"{device} ({device.backend}, {device.driver}) builds and runs a kernel.")
    if trial.time_ms is None:
        yield Finding("note", f"{device} can check kernels, but not tune them.", trial.message)
    yield from matrix_cores(device)


def _diagnosis(device: Device, failure: str) -> Finding:
    if device.type == "CPU" and shutil.which("ld") is None:
        return Finding(
            "problem", f"{device} can't run kernels without the system linker, ld.", _GET_LINKER
        )
    advice = _GET_POCL if device.type == "CPU" else "Reinstall or update its driver."
    return Finding("problem", f"{device} failed a trivial kernel: {failure}", advice)


def matrix_cores(device: Device) -> Iterator[Finding]:
    """Whether the card's matrix instructions have the layouts that the workbench shows."""
    if not (cases := native_cases(device)):
        return
    card = f"{device} ({device.backend})"
    try:
        failure = first_failure(cases, device)
    except wb.WorkbenchError as error:
        failure = str(error)
    if failure:
        advice = "Update its driver. If that doesn't help, report this line as a bug."
        yield Finding("problem", f"{card} failed the layout check: {failure}", advice)
    else:
        count = len({case.instruction.name for case in cases})
        yield Finding("ok", f"{card} runs {count} matrix instructions with the expected layouts.")


def examine() -> Iterator[Finding]:
    if find_spec("pyopencl") is None:
        yield Finding(
            "problem", "pyopencl is not installed.", "Install it: `pip install pyopencl`."
        )
        return
    devices = present_devices()
    yield from unreachable_gpus(devices)
    nvidia = {device.backend for device in devices if device.vendor == "NVIDIA"}
    obstacles = cuda_obstacles()
    yield from (Finding("note", reason) for reason in obstacles)
    if nvidia == {"opencl"} and not obstacles:
        yield Finding("note", "CUDA kernels and torch tensors can't be used yet.", _GET_CUDA)
    if not devices:
        yield Finding(
            "problem", "No OpenCL driver is registered: the ICD loader lists no device.", _GET_POCL
        )
    for device in devices:
        yield from _try(device)
    if devices and all(device.type == "CPU" for device in devices):
        yield Finding("note", "There is no usable GPU, so kernels run on the CPU.")
    for module in ("jupyterlab", "ipywidgets", "anywidget", "bokeh"):
        if find_spec(module) is None:
            yield Finding(
                "note", f"{module} is missing; notebooks need it.", f"`pip install {module}`"
            )
