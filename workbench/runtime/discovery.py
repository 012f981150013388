"""The devices of this machine, and the one that a user means."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from . import registry
from .backends.protocols import Queue
from .devices import LIMITS, TYPES, Device, backend_in, choose, on_backend
from .errors import DeviceError, InputError, PluginError, WorkbenchError

if TYPE_CHECKING:
    from .plan import Plan

#: The names of the drivers that will do. With None, all will.
Backends = Sequence[str] | None


def _flaw(device: object, backend: str) -> str:
    """What it lacks of that which `Driver.devices` asks for."""
    if not isinstance(device, Device):
        return f"{device!r:.60} is no Device"
    for field, value in device._asdict().items():
        if field != "limits" and not isinstance(value, str):
            return f"a device's {field} must be a string, not {value!r:.60}"
    if not device.name:
        return "a device has no name"
    for field, allowed in (("type", TYPES), ("backend", (backend,))):
        if (value := getattr(device, field)) not in allowed:
            return f"the {field} of {device} must be {' or '.join(allowed)}, not '{value}'"
    lacking = [key for key in LIMITS if not isinstance(device.limits.get(key), int)]
    return f"the limits of {device} need an int for {', '.join(lacking)}" if lacking else ""


def _checked(device: Device, backend: str) -> Device:
    if backend not in registry.OWN_DRIVERS and (flaw := _flaw(device, backend)):
        raise registry.fault("driver", backend, flaw)
    return device


@cache
def _devices_of(backend: str) -> tuple[tuple[Device, ...], PluginError | None]:
    """Its devices, and the fault for which it has none."""
    try:
        with registry.blame("driver", backend):
            return tuple(_checked(d, backend) for d in registry.driver(backend).devices()), None
    except PluginError as error:
        return (), error


def obstacles_of(backend: str) -> list[str]:
    """Why a driver can't use the cards that it sees. One that is broken raises its fault."""
    if fault := _devices_of(backend)[1]:
        raise fault.with_traceback(None)
    with registry.blame("driver", backend):
        return [*map(str, registry.driver(backend).obstacles())]


def present_devices(backends: Backends = None) -> tuple[Device, ...]:
    """Every device of these drivers, the best first. One that gives no time must be named."""
    timed = (name for name in registry.driver_names() if not registry.is_untimed(name))
    wanted = (
        timed if backends is None else sorted(backends, key=lambda n: (registry.is_untimed(n), n))
    )
    names = (name for name in wanted if name in registry.driver_names())
    found = (device for name in names for device in _devices_of(name)[0])
    return tuple(sorted(found, key=lambda device: TYPES.index(device.type)))


def listed_devices(backends: Sequence[str]) -> tuple[Device, ...]:
    """All that give a time, and after them the others of these drivers."""
    return (*present_devices(), *present_devices([*filter(registry.is_untimed, backends)]))


def _is_wish(wanted: object) -> bool:
    """Whether it only names a device, and is not a library's own object."""
    return wanted is None or isinstance(wanted, (int, str, Device))


def _identified(target: object) -> Device:
    faults = ""
    for name in registry.driver_names():
        try:
            with registry.blame("driver", name, WorkbenchError):
                if found := registry.driver(name).identify(target):
                    return _checked(found, name)
        except PluginError as error:
            faults += f" {error}"
    raise InputError(
        f"{target!r} is not a device. Give an index, part of a name or a queue.{faults}"
    )


def find_device(wanted: object = None, backends: Backends = None) -> Device:
    """The device meant by an index, part of a name, a library's own object, or None.

    If another driver than one of `backends` lists it, the same card is sought among those.
    """
    try:
        return _find_device(wanted, backends)
    except (DeviceError, InputError) as error:
        if not _is_wish(wanted):
            raise
        named = backend_in(wanted)[0]
        needed = [named] if named else [n for n in backends or () if not registry.is_untimed(n)]
        sought = needed or [n for n in registry.driver_names() if not backends or n in backends]
        faults = {name: fault for name in sought if (fault := _devices_of(name)[1])}
        sound = needed if len(needed) == 1 else [name for name in needed if name not in faults]
        reasons = [reason for name in sound for reason in obstacles_of(name)]
        if not reasons or any(_devices_of(name)[0] for name in needed):
            reasons.insert(0, str(error))
        raise type(error)(" ".join([*reasons, *map(str, faults.values())])) from None


def device_for(plan: "Plan", wanted: object = None) -> Device:
    """The same for one source. A driver may know which of its devices suits that."""
    device = find_device(wanted, plan.backends)
    suited = getattr(registry.driver(device.backend), "suited", None) if device.backend else None
    if suited is None or not (wanted is None or backend_in(wanted) == (device.backend, "")):
        return device
    # A card that is here and out of order is no reason to do without it.
    reasons = (reason for name in plan.backends for reason in obstacles_of(name))
    if wanted is None and (said := " ".join(reasons)):
        raise DeviceError(f"{said} For a verdict without it, choose the device {device.backend}.")
    found: Device = suited(plan)
    return found


def _find_device(wanted: object, backends: Backends) -> Device:
    if wanted is None:
        return choose(present_devices(backends), None, backends or ())
    if isinstance(wanted, (int, str)):
        named = backend_in(wanted)[0]
        if registry.is_untimed(named) and named not in (backends or ()):
            title = registry.driver(named).traits.title
            raise InputError(f"{title} only gives verdicts, and only on sources in its language.")
        devices = listed_devices(backends or ())
        # An index counts as `workbench devices` does.
        if backends and not str(wanted).strip().isdecimal():
            devices = tuple(sorted(devices, key=lambda device: device.backend not in backends))
        device = choose(devices, wanted)
    else:
        device = wanted if isinstance(wanted, Device) else _identified(wanted)
    if backends is None or device.backend in ("", *backends):
        return device
    return on_backend(device, present_devices(backends), backends)


def open_queue(target: object = None, backends: Backends = None) -> Queue:
    """A queue on the caller's own queue or stream, or for the device named."""
    if not _is_wish(target):
        return registry.driver(_identified(target).backend).connect(target)
    device = find_device(target, backends)
    return registry.driver(device.backend).connect(device)
