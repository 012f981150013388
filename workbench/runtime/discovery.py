"""The devices of this machine, and the one that a user means."""

from collections.abc import Sequence
from functools import cache

from . import registry
from .backends.protocols import Queue
from .devices import TYPES, Device, backend_in, choose, on_backend
from .errors import DeviceError, InputError

#: The names of the drivers that will do. With None, all will.
Backends = Sequence[str] | None


@cache
def _devices_of(backend: str) -> tuple[Device, ...]:
    return tuple(registry.driver(backend).devices())


def present_devices(backends: Backends = None) -> tuple[Device, ...]:
    """Every device of these back ends, the best first."""
    wanted = registry.driver_names() if backends is None else sorted(backends)
    names = (name for name in wanted if name in registry.driver_names())
    found = (device for name in names for device in _devices_of(name))
    return tuple(sorted(found, key=lambda device: TYPES.index(device.type)))


def _is_wish(wanted: object) -> bool:
    """Whether it only names a device, and is not a library's own object."""
    return wanted is None or isinstance(wanted, (int, str, Device))


def _identified(target: object) -> Device:
    if found := next(filter(None, (each.identify(target) for each in registry.drivers())), None):
        return found
    raise InputError(f"{target!r} is not a device. Give an index, part of a name or a queue.")


def find_device(wanted: object = None, backends: Backends = None) -> Device:
    """The device meant by an index, part of a name, a library's own object, or None.

    If another back end than one of `backends` lists it, the same card is sought among those.
    """
    try:
        return _find_device(wanted, backends)
    except (DeviceError, InputError) as error:
        needed = backend_in(wanted)[0] or (backends[0] if backends and len(backends) == 1 else "")
        if (
            needed
            and _is_wish(wanted)
            and (reasons := " ".join(registry.driver(needed).obstacles()))
        ):
            raise type(error)(f"{error} {reasons}" if _devices_of(needed) else reasons) from None
        raise


def _find_device(wanted: object, backends: Backends) -> Device:
    if wanted is None:
        return choose(present_devices(backends), None, backends or ())
    if isinstance(wanted, (int, str)):
        devices = present_devices()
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
