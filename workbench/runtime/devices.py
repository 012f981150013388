"""What identifies a device, and how a user names one."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import registry
from .advice import IS_BUNDLE, advice
from .errors import DeviceError, InputError, suggest
from .record import Record
from .values import parse_assignments

#: The device limits that directives may read.
LIMITS = (
    "max_work_group_size",
    "local_mem_size",
    "global_mem_size",
    "max_mem_alloc_size",
    "max_compute_units",
    "warp_size",
    "is_gpu",
    "compute_capability",
)
TYPES = ("GPU", "ACCELERATOR", "CPU")
#: The fallback chain: each level with the fields of the device that must agree.
LEVELS = (
    ("device", ("name",)),
    ("architecture", ("vendor", "architecture")),
    ("vendor", ("vendor", "type")),
    ("type", ("type",)),
)

_DOCTOR = "`workbench doctor` says what is missing, and `workbench inspect` compiles without a GPU."
_VENDORS = {
    "NVIDIA": r"nvidia",
    "AMD": r"\bamd\b|authenticamd|advanced micro",
    "Intel": r"intel",
    "ARM": r"^arm\b",
    "Apple": r"^apple",
    "Qualcomm": r"qualcomm",
}


def known_vendor(text: str) -> str:
    """The well-known vendor that `text` names, or an empty string."""
    return next((name for name, mark in _VENDORS.items() if re.search(mark, text, re.I)), "")


def normal_vendor(vendor: str) -> str:
    """One name for a vendor whose drivers spell it in several ways."""
    return known_vendor(vendor) or vendor.strip()


def with_chip(name: str, chip: str, units: int) -> str:
    """A name of its own for a device whose driver gives other chips the same."""
    return f"{name} ({chip}, {units} CUs)"


def table_name(name: str) -> str:
    """A device's name as CLBlast's tables hold it."""
    return re.sub(r" \([^(]* CUs\)$", "", name).replace("pthread-", "")[:50].strip()


def pci_address(domain: int, bus: int, slot: int, function: int = 0) -> str:
    """Most cards have a bus to themselves. In a virtual machine several may share one."""
    return f"{domain:04x}:{bus:02x}" + (f":{slot:02x}.{function:x}" if slot or function else "")


class Device(Record):
    """A device, present or only described. An empty field is unknown."""

    name: str = ""
    vendor: str = ""
    architecture: str = ""
    type: str = ""
    backend: str = ""
    driver: str = ""
    limits: Mapping[str, int] = {}
    #: Tells equal cards in one machine apart: a PCI address, or else a count. See `told_apart`.
    address: str = ""

    @classmethod
    def stored(cls, row: Any) -> "Device":
        """From a row of the table `devices`."""
        fields = {key: row[key] for key in cls._fields if key != "address"}
        return cls(**fields | {"limits": json.loads(row["limits"])})

    def __hash__(self) -> int:
        return hash((self.name, self.vendor, self.backend, self.address))

    @property
    def place(self) -> str:
        """Equal for devices that may be one piece of hardware, in whichever process."""
        return self.address.partition("#")[0]

    def assuming(self, assumed: Mapping[str, int]) -> Mapping[str, int]:
        """Another device's limits, but with what its own architecture tells."""
        if not self.architecture:
            return assumed
        version = re.fullmatch(r"(?i)SM([0-9]{1,2})\.([0-9])", self.architecture)
        return {**assumed, "compute_capability": int(version[1] + version[2]) if version else 0}

    def kinships(self) -> Iterator[tuple[str, dict[str, str]]]:
        """The levels that it is known well enough for, each with its own values there."""
        for level, fields in LEVELS:
            if getattr(self, "name" if level == "device" else level):
                yield level, {key: getattr(self, key) for key in fields if getattr(self, key)}

    def __str__(self) -> str:
        return self.name or " ".join(filter(None, (self.vendor, self.architecture, self.type)))


def told_apart(devices: Sequence[Device]) -> list[Device]:
    """One driver's devices, with "#1" and so on after an address that an earlier one has.

    The parts of a partitioned card share an address, and AMD's driver leaves out the PCI domain.
    """
    counts = (sum(o.address == d.address for o in devices[:n]) for n, d in enumerate(devices))
    return [
        device._replace(address=f"{device.address}#{count}") if count else device
        for device, count in zip(devices, counts, strict=True)
    ]


def described_device(text: str) -> Device:
    """The absent device that `vendor=ARM,type=GPU` describes."""
    # A comma may be part of a name, as in "Advanced Micro Devices, Inc.".
    masked = re.sub(r",(?= [^,=]+(,|$))", "\0", text)
    fields = {name: value.replace("\0", ",") for name, value in parse_assignments(masked).items()}
    known = ("name", "vendor", "architecture", "type", "backend")
    for name in fields:
        if name not in known:
            raise InputError(f"A device has no field '{name}'. {suggest(name, known)}")
    kind = fields.get("type", "").upper()
    if kind and kind not in TYPES:
        raise InputError(f"Unknown device type '{fields['type']}'. {suggest(kind, TYPES)}")
    backend = fields.get("backend", "").lower()
    if backend and backend not in registry.driver_names():
        hint = suggest(backend, registry.driver_names())
        raise InputError(f"Unknown driver '{fields['backend']}'. {hint}")
    return Device(
        name=fields.get("name", ""),
        vendor=normal_vendor(fields.get("vendor", "")),
        architecture=fields.get("architecture", ""),
        type=kind,
        backend=backend,
    )


def backend_in(wanted: object) -> tuple[str, str]:
    """The driver that a wish for a device starts with, and the rest. Either may be empty."""
    text = str(wanted).strip().lower() if isinstance(wanted, (int, str)) else ""
    backend, _, rest = text.partition(":")
    return (backend, rest) if backend and backend in registry.driver_names() else ("", text)


def is_index(text: str) -> bool:
    return text.isdecimal() and len(text) <= 2  # 4090 is part of a name


def is_called(device: Device, text: str) -> bool:
    """Whether a wish in lower case is part of its name, or is its type."""
    return text in device.name.lower() or text == device.type.lower()


def stored_as(devices: Iterable[Device], backend: str, name: str) -> Device | None:
    """The first that would share a slot with the device which a winner was stored for."""
    return next((d for d in devices if (d.backend, d.name) == (backend, name)), None)


def _remedies(backends: Sequence[str]) -> str:
    """What each driver takes, for those who have no doctor to ask."""
    held = [name for name in registry.OWN_DRIVERS if name in backends or not backends]
    every = (registry.driver(name).traits for name in held if not registry.is_untimed(name))
    return " ".join(f"{traits.title}: {traits.advice}" for traits in every)


def _nothing_for(backends: Sequence[str]) -> DeviceError:
    if untimed := next(filter(registry.is_untimed, backends), None):
        # The way to a verdict on the CPU comes first, since it needs no other hardware.
        remedy = registry.driver(untimed).traits.advice
        titles = [registry.driver(name).traits.title for name in backends if name != untimed]
        if not titles:
            return DeviceError(f"No device was found. {remedy}")
        others = "".join(f", and no {title} device" for title in titles[1:])
        doctor = advice("If you have a GPU, run `workbench doctor`.", _remedies(backends))
        return DeviceError(f"No {titles[0]} device was found{others}. {remedy}{doctor}")
    if len(backends) != 1:
        doctor = "Run `workbench doctor` to see what is missing."
        return DeviceError("No device was found." + advice(doctor, _remedies(backends)))
    traits = registry.driver(backends[0]).traits
    return DeviceError(f"No {traits.title} device was found. {traits.advice}{advice(_DOCTOR)}")


def absent(device: Device) -> DeviceError:
    listing = advice("`workbench devices` lists what is.")
    return DeviceError(f"{device} is not on this machine.{listing}")


def on_backend(device: Device, others: Sequence[Device], backends: Sequence[str]) -> Device:
    """The same card among `others`, which are the devices of `backends`."""
    for other in others:
        if (other.vendor, other.address) == (device.vendor, device.address):
            return other
    raise InputError(
        f"{device} is reached through {device.backend}, but this kernel needs "
        f"{' or '.join(backends)}."
        + advice("`workbench devices` lists each device's driver.", _remedies(backends))
    )


def choose(
    devices: Sequence[Device], wanted: int | str | None, backends: Sequence[str] = ()
) -> Device:
    """Pick by index, by part of a name or by type; without a wish, the first device.

    A driver's name narrows the list to its devices, alone or before a colon and the rest.
    """
    if wanted is None:
        if not devices:
            raise _nothing_for(backends)
        return devices[0]
    backend, text = backend_in(wanted)
    if backend:
        return choose([d for d in devices if d.backend == backend], text or None, [backend])
    if text.isdecimal() and int(text) < len(devices):
        return devices[int(text)]
    if not is_index(text):
        named = (device for device in devices if is_called(device, text))
        if found := min(named, key=lambda device: text != device.name.lower(), default=None):
            return found
    listing = "; ".join(f"{index}: {device}" for index, device in enumerate(devices)) or "none"
    remedies = f" {_remedies(backends)}" if IS_BUNDLE and not devices else ""
    raise InputError(f"No device matches '{wanted}'. Devices here: {listing}.{remedies}")
