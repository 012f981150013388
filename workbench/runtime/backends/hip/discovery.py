"""Finding HIP devices and reading their identity."""

from functools import cache
from typing import Any

from ...devices import Device, absent, pci_address, told_apart, with_chip
from ...errors import DeviceError
from ..streams.callers import card_of
from .bindings import checked, hip
from .driver import traits


def _release() -> str:
    """hipRTC comes with the runtime, and its own function tells only its interface's version."""
    version = checked(hip.hipRuntimeGetVersion(), "Reading HIP's version")
    return f"HIP {version // 10_000_000}.{version // 100_000 % 100}.{version % 100_000}"


def _describe(ordinal: int) -> Device:
    card = checked(hip.hipGetDeviceProperties(ordinal), f"Reading HIP device {ordinal}")
    # The rest, as in gfx942:sramecc+:xnack-, names modes. Code that names none runs in all.
    chip, units = card.gcnArchName.partition(":")[0], card.multiProcessorCount
    limits = {
        "max_work_group_size": card.maxThreadsPerBlock,
        "local_mem_size": card.sharedMemPerBlock,
        "global_mem_size": card.totalGlobalMem,
        "max_mem_alloc_size": card.totalGlobalMem,
        "max_compute_units": units,
        "warp_size": card.warpSize,
        "is_gpu": 1,
        "compute_capability": 0,
    }
    return Device(
        name=with_chip(card.name.strip() or chip, chip, units),
        vendor="AMD",
        architecture=chip,
        type="GPU",
        backend="hip",
        driver=_release(),
        limits=limits,
        address=pci_address(card.pciDomainID, card.pciBusID, card.pciDeviceID),
    )


@cache
def _cards() -> dict[Device, bool]:
    """In HIP's order, so that an index is an ordinal. Each with whether it is in a processor."""
    try:
        ordinals = range(checked(hip.hipGetDeviceCount(), "Counting HIP devices"))
        cards = told_apart([*map(_describe, ordinals)])
    except (RuntimeError, DeviceError):  # there is no card, or a ROCm before 6.0 lacks a function
        return {}
    return {card: bool(hip.hipGetDeviceProperties(n)[1].integrated) for n, card in enumerate(cards)}


def devices() -> list[Device]:
    return sorted(_cards(), key=_cards().__getitem__)


def ordinal_of(device: Device) -> int:
    if device not in _cards():
        raise absent(device)
    return [*_cards()].index(device)


def identify(target: Any) -> Device:
    """The identity of a caller's device, or of its stream's."""
    return card_of(target, [*_cards()], traits, lambda: hip.hipGetDevice()[1])
