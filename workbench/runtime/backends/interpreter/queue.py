"""The interpreter's `Queue`."""

from typing import Any

from ...devices import Device
from ..protocols import Compiled
from .accesses import Accesses
from .host import HostQueue


class InterpreterQueue(HostQueue):
    def __init__(self, device: Device, watcher: type[Accesses] = Accesses) -> None:
        super().__init__(device)
        self._watcher = watcher

    def load(self, compiled: Compiled) -> Any:
        from .program import Program

        return Program(compiled, self._watcher)
