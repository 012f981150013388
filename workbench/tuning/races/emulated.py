"""Finding races between the waves of a block, in the emulator."""

from typing import Any

from ...runtime import registry
from ...runtime.backends.protocols import Queue
from ...runtime.devices import Device
from ...runtime.discovery import find_device, present_devices
from ...runtime.plan import Plan
from ..workers.device import workers_for
from .interpreted import Interpreted

_DRIVER = "emulator"


def _watching_queue() -> Queue:
    """Any of its devices will do, since a build knows its own target."""
    driver: Any = registry.driver(_DRIVER)
    queue: Queue = driver.connect(find_device(None, [_DRIVER]), is_watched=True)
    return queue


def _twin(plan: Plan, device: Device | None) -> Device | None:
    """The emulator's device for the same chip. One of AMD's cards has no other race checker.

    No NVIDIA card has a twin, since its architecture is spelled otherwise. It has racecheck.
    """
    own = present_devices([_DRIVER]) if device and _DRIVER in plan.backends else ()
    return next((d for d in own if device and d.architecture == device.architecture), None)


class Emulated(Interpreted):
    """It sees shared memory only, and takes the lanes of a wave to move in step."""

    name, finds = "emulator", "race between waves in shared memory"

    @staticmethod
    def suits(plan: Plan, device: Device | None) -> bool:
        return _twin(plan, device) is not None

    def __init__(self, plan: Plan, device: Device | None) -> None:
        twin = _twin(plan, device)
        assert twin is not None
        assert device is not None
        self.keeps_sizes = device == twin
        self._place, self.limits = _watching_queue, device.limits
        self._compiler = plan.language.compilers[_DRIVER]
        self._builders = workers_for(twin).builders
