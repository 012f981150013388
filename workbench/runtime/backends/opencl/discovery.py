"""Finding OpenCL devices and reading their identity."""

import re
from collections import Counter
from functools import cache
from typing import Any

import pyopencl as cl

from ...devices import Device, absent, normal_vendor, pci_address, told_apart, with_chip
from ...errors import InputError
from .home import do_without_a_home
from .pocl import name_the_processor
from .queries import optional

_PCIE_TOPOLOGY = 1


def _pci_address(device: Any) -> str:
    """Empty if the driver doesn't tell."""
    if "cl_nv_device_attribute_query" in device.extensions:
        domain, bus, slot = (optional(device, f"pci_{n}_id_nv") for n in ("domain", "bus", "slot"))
        return "" if bus is None else pci_address(domain or 0, bus, slot or 0)
    if "cl_khr_pci_bus_info" in device.extensions and (pci := optional(device, "pci_bus_info_khr")):
        return pci_address(*pci)
    place = optional(device, "topology_amd")
    if place is not None and getattr(place, "type", _PCIE_TOPOLOGY) == _PCIE_TOPOLOGY:
        # These are signed bytes, and there is no domain.
        return pci_address(0, place.bus & 0xFF, place.device & 0xFF, place.function & 0xFF)
    return ""


def _describe(device: Any, ordinal: int = 0) -> Device:
    name, architecture, warp = device.name.strip(), "", 1
    capability = 0
    vendor, units = normal_vendor(device.vendor), device.max_compute_units
    group = device.max_work_group_size
    gpu, cpu = cl.device_type.GPU, cl.device_type.CPU
    # Oclgrind, a simulator, claims to be both.
    kind = {gpu: "GPU", cpu: "CPU"}.get(device.type & (gpu | cpu), "ACCELERATOR")
    if "cl_nv_device_attribute_query" in device.extensions:
        major, minor = device.compute_capability_major_nv, device.compute_capability_minor_nv
        architecture, capability = f"SM{major}.{minor}", 10 * major + minor
        warp = device.warp_size_nv
    elif match := re.match(r"gfx[0-9a-f]+", name):  # AMD's drivers name the chip, not the card
        architecture = match[0]
        # Many chips share a board's name, such as "AMD Radeon Graphics".
        name = with_chip(
            (optional(device, "board_name_amd") or "").strip() or name, match[0], units
        )
        warp = optional(device, "wavefront_width_amd") or 64
    elif kind == "GPU" and not re.search(r"\d", name) and (chip := optional(device, "id_intel")):
        # So do Intel's names without a model number, such as "Intel(R) UHD Graphics".
        name = with_chip(name, f"0x{chip:04x}", units)
    if (vendor, kind) == ("AMD", "GPU"):  # the usual query gives only the size that it prefers
        group = max(group, optional(device, "max_work_group_size_amd") or 0)
    limits = {
        "max_work_group_size": group,
        "local_mem_size": device.local_mem_size,
        "global_mem_size": device.global_mem_size,
        "max_mem_alloc_size": device.max_mem_alloc_size,
        "max_compute_units": units,
        "warp_size": warp,
        "is_gpu": int(kind == "GPU"),
        "compute_capability": capability,
    }
    driver, address = device.driver_version.strip(), _pci_address(device) or str(ordinal)
    return Device(name, vendor, architecture, kind, "opencl", driver, limits, address)


def _is_simulator(platform: Any) -> bool:
    return bool(platform.name == "Oclgrind")


def simulator() -> Any:
    """Oclgrind's pyopencl device, or None. It is far too slow to be among the `devices`."""
    return next((p.get_devices()[0] for p in cl.get_platforms() if _is_simulator(p)), None)


@cache
def _found() -> list[tuple[Device, Any]]:
    do_without_a_home()
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    found: list[tuple[Device, Any]] = []
    seen: dict[object, list[Device]] = {}
    counted: Counter[tuple[str, str]] = Counter()
    for platform in platforms:
        try:
            handles = [] if _is_simulator(platform) else platform.get_devices()
        except cl.Error:
            continue
        for handle in handles:
            name_the_processor(handle)
        # A driver that is registered twice shows the same devices on two platforms. Intel's makes
        # a platform for each family of chips, all under one name, so its count runs on.
        driver = (platform.name, platform.version)
        key = (driver, *((h.name, h.max_compute_units, _pci_address(h)) for h in handles))
        if key not in seen:
            numbered = enumerate(handles, counted[driver])
            seen[key] = told_apart([_describe(handle, number) for number, handle in numbered])
            counted[driver] += len(handles)
        found += zip(seen[key], handles, strict=True)
    # Among GPUs, a discrete card comes before one that shares the host's memory.
    return sorted(found, key=lambda pair: bool(optional(pair[1], "host_unified_memory")))


def devices() -> list[Device]:
    return list(dict.fromkeys(device for device, _ in _found()))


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
    raise absent(device)
