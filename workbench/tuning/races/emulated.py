"""Finding races between the waves of a block, in the emulator."""

from typing import Any

from ...runtime import registry
from ...runtime.backends.protocols import Queue
from ...runtime.devices import Device
from ...runtime.discovery import find_device
from ...runtime.plan import Plan
from ..workers.device import workers_for
from .interpreted import Interpreted

_DRIVER = "emulator"


def _watching_queue() -> Queue:
    """Any of its devices will do, since a build knows its own target."""
    driver: Any = registry.driver(_DRIVER)
    queue: Queue = driver.connect(find_device(None, [_DRIVER]), is_watched=True)
    return queue


class Emulated(Interpreted):
    """It sees shared memory only, and takes the lanes of a wave to move in step."""

    name, finds = "emulator", "race between waves in shared memory"
    keeps_sizes = True

    @staticmethod
    def suits(plan: Plan, device: Device | None) -> bool:
        return device is not None and device.backend == _DRIVER

    def __init__(self, plan: Plan, device: Device | None) -> None:
        assert device is not None
        self._place, self.limits = _watching_queue, device.limits
        self._compiler = plan.language.compilers[_DRIVER]
        self._builders = workers_for(device).builders
