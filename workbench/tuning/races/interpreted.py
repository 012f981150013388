"""Finding races between Triton's programs, in its interpreter."""

import json
import re

from ...runtime.arguments import Executable
from ...runtime.backends.interpreter.hazards import MARK, Hazards
from ...runtime.backends.interpreter.queue import InterpreterQueue
from ...runtime.backends.protocols import Compiled, Queue
from ...runtime.binding import render
from ...runtime.devices import Device
from ...runtime.discovery import find_device
from ...runtime.languages.protocols import Build
from ...runtime.plan import Plan, Scope
from ...runtime.values import Values
from ..threads import result_of
from ..workers.builders import NOW
from ..workers.device import workers_for
from .outcome import Hazard, place_at
from .tool import Tool

_DRIVER = "interpreter"


def _watching_queue() -> Queue:
    return InterpreterQueue(find_device(None, [_DRIVER]), Hazards)


class Interpreted(Tool):
    """It sees global memory only. Within a program, the compiler places the barriers."""

    name, finds = "interpreter", "race between programs or access out of bounds"

    @staticmethod
    def suits(plan: Plan, device: Device | None) -> bool:
        return _DRIVER in plan.backends

    def __init__(self, plan: Plan, device: Device | None) -> None:
        own = find_device(None, [_DRIVER])
        self._place, self.limits = _watching_queue, (device or own).limits
        self._compiler = plan.language.compilers[_DRIVER]
        self._builders = workers_for(own).builders
        self.keeps_sizes = device == own

    def build(self, scope: Scope) -> Build:
        return render(scope)

    def compile(self, build: Build) -> Compiled:
        building = self._builders.submit(self._compiler, build, {}, self._timeouts, NOW)
        return result_of(building, self._cancelled)

    def read(self, log: str, executable: Executable, scope: Scope, sizes: Values) -> list[Hazard]:
        found = []
        for report in map(json.loads, re.findall(rf"(?m)^{MARK}(.*)", log)):
            places = tuple(place_at(scope, line, 1, who) for line, who in report["sides"])
            if report["kind"] != "unclear":
                said = report["kind"], report["message"], report["kernel"]
                found.append(Hazard(*said, places, sizes, report["count"]))
        return found

    def refusal(self, log: str) -> str:
        if '"kind": "unclear"' not in log:
            return ""
        return (
            "Its programs share memory and use atomics, and the interpreter can't tell whether "
            "those keep them apart."
        )
