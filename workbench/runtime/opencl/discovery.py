"""Finding OpenCL devices and reading their identity."""

import re
from functools import cache
from typing import Any

import pyopencl as cl

from ..devices import Device, normal_vendor
from ..errors import DeviceError, InputError
from .pocl import name_the_processor


def _optional(device: Any, attribute: str) -> Any:
    """A vendor's extension query, or None where the driver lacks it."""
    try:
        return getattr(device, attribute)
    except (cl.Error, AttributeError):
        return None


def _describe(device: Any, ordinal: int = 0) -> Device:
    name, architecture, warp, address = device.name.strip(), "", 1, str(ordinal)
    if "cl_nv_device_attribute_query" in device.extensions:
        architecture = (
            f"SM{device.compute_capability_major_nv}.{device.compute_capability_minor_nv}"
        )
        warp = device.warp_size_nv
        if (bus := _optional(device, "pci_bus_id_nv")) is not None:
            address = f"{_optional(device, 'pci_domain_id_nv') or 0:04x}:{bus:02x}"
    elif match := re.match(r"gfx[0-9a-f]+", name):  # AMD's drivers name the chip, not the card
        architecture = match[0]
        name = _optional(device, "board_name_amd") or name
        warp = _optional(device, "wavefront_width_amd") or 64
    gpu, cpu = cl.device_type.GPU, cl.device_type.CPU
    # Oclgrind, a simulator, claims to be both.
    kind = {gpu: "GPU", cpu: "CPU"}.get(device.type & (gpu | cpu), "ACCELERATOR")
    limits = {
        "max_work_group_size": device.max_work_group_size,
        "local_mem_size": device.local_mem_size,
        "global_mem_size": device.global_mem_size,
        "max_mem_alloc_size": device.max_mem_alloc_size,
        "max_compute_units": device.max_compute_units,
        "warp_size": warp,
        "is_gpu": int(kind == "GPU"),
    }
    vendor, driver = normal_vendor(device.vendor), device.driver_version.strip()
    return Device(name, vendor, architecture, kind, "opencl", driver, limits, address)


def _is_simulator(platform: Any) -> bool:
    return bool(platform.name == "Oclgrind")


def simulator() -> Any:
    """Oclgrind's pyopencl device, or None. It is far too slow to be among the `devices`."""
    return next((p.get_devices()[0] for p in cl.get_platforms() if _is_simulator(p)), None)


@cache
def _found() -> list[tuple[Device, Any]]:
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    found = []
    # A driver that is registered twice shows as two platforms of one name and version.
    for platform in {(p.name, p.version): p for p in platforms if not _is_simulator(p)}.values():
        try:
            handles = platform.get_devices()
        except cl.Error:
            continue
        for handle in handles:
            name_the_processor(handle)
        found += [(_describe(handle, ordinal), handle) for ordinal, handle in enumerate(handles)]
    # Among GPUs, a discrete card comes before one that shares the host's memory.
    return sorted(found, key=lambda pair: bool(_optional(pair[1], "host_unified_memory")))


def devices() -> list[Device]:
    return [device for device, _ in _found()]


def identify(target: Any) -> Device:
    """The identity of a pyopencl device, or of a queue's device."""
    handle = target.device if isinstance(target, cl.CommandQueue) else target
    if not isinstance(handle, cl.Device):
        raise InputError(f"Give a pyopencl CommandQueue or Device, not a {type(target).__name__}.")
    return next((device for device, known in _found() if known == handle), None) or _describe(
        handle
    )


def handle_of(device: Device) -> Any:
    """The pyopencl device with this identity."""
    for known, handle in _found():
        if (known.name, known.driver, known.address) == (
            device.name,
            device.driver,
            device.address,
        ):
            return handle
    raise DeviceError(f"{device} is not on this machine. `workbench devices` lists what is.")
