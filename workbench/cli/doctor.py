"""Finding out what a machine lacks: a driver, its registration, a linker or a package."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import workbench as wb

from ..runtime import registry
from ..runtime.backends.protocols import Diagnosis
from ..runtime.devices import Device
from ..runtime.discovery import obstacles_of, present_devices
from ..runtime.errors import InputError, PluginError
from ..template.readers import read_with
from ..template.readers.source import File
from .layout_check import first_failure, native_cases

_GET_LINKER = "Install it: `apt install binutils` or `dnf install binutils`."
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


def _try(device: Device) -> Iterator[Diagnosis]:
    if device.backend not in registry.language(registry.PORTABLE).compilers:
        yield Diagnosis("note", f"{device} ({device.backend}) runs no C, so it was not tried.")
        return
    try:
        trial = wb.parse(_PROBE).at(device=device).run()
        failure = "" if trial.ok else trial.outcome()
    except wb.WorkbenchError as error:
        failure = str(error)
    if failure:
        yield _diagnosis(device, failure)
        return
    yield Diagnosis("ok", f"{device} ({device.backend}, {device.driver}) builds and runs a kernel.")
    if trial.time_ms is None:
        yield Diagnosis("note", f"{device} can check kernels, but not tune them.", trial.message)
    yield from matrix_cores(device)


def _diagnosis(device: Device, failure: str) -> Diagnosis:
    if device.type == "CPU" and shutil.which("ld") is None:
        return Diagnosis(
            "problem", f"{device} can't run kernels without the system linker, ld.", _GET_LINKER
        )
    reinstall = registry.driver(device.backend).traits.advice
    advice = reinstall if device.type == "CPU" else "Reinstall or update its driver."
    return Diagnosis("problem", f"{device} failed a trivial kernel: {failure}", advice)


def matrix_cores(device: Device) -> Iterator[Diagnosis]:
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
        yield Diagnosis("problem", f"{card} failed the layout check: {failure}", advice)
    else:
        count = len({case.instruction.name for case in cases})
        yield Diagnosis("ok", f"{card} runs {count} matrix instructions with the expected layouts.")


def _drivers_findings(name: str, devices: Sequence[Device]) -> Iterator[Diagnosis]:
    yield from (Diagnosis("note", reason) for reason in obstacles_of(name))
    with registry.blame("driver", name):
        yield from (Diagnosis(*found) for found in registry.driver(name).diagnoses(devices))


def _plugins_findings(devices: Sequence[Device]) -> Iterator[Diagnosis]:
    for kind in registry.KINDS:
        for name in registry.additions(kind):
            try:
                registry.added(kind, name)
                if kind == "driver":
                    yield from _drivers_findings(name, devices)
                elif kind == "reader":
                    with suppress(InputError):  # which trying a device will show
                        read_with(name, File("probe.cl", _PROBE, Path()))
            except PluginError as error:
                yield Diagnosis("problem", str(error))


def examine() -> Iterator[Diagnosis]:
    devices = present_devices()
    for name in registry.OWN_DRIVERS:
        yield from _drivers_findings(name, devices)
    yield from _plugins_findings(devices)
    for device in devices:
        yield from _try(device)
    if devices and all(device.type == "CPU" for device in devices):
        yield Diagnosis("note", "There is no usable GPU, so kernels run on the CPU.")
    for module in ("jupyterlab", "ipywidgets", "anywidget", "bokeh"):
        if find_spec(module) is None:
            yield Diagnosis(
                "note", f"{module} is missing; notebooks need it.", f"`pip install {module}`"
            )
