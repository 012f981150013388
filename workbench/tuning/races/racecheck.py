"""Finding races in CUDA's shared memory, on the card."""

import re
import time

from ...runtime import registry
from ...runtime.arguments import Executable
from ...runtime.backends.protocols import Call, Compiled
from ...runtime.binding import render
from ...runtime.devices import Device
from ...runtime.errors import DeviceError
from ...runtime.languages.protocols import CODE_NAME, Build
from ...runtime.plan import Plan, Scope
from ...runtime.values import Values
from ..threads import result_of
from ..workers.builders import NOW
from ..workers.device import workers_for
from .outcome import Hazard, place_at
from .tool import Tool
from .watched import WatchedRun

#: The name of a kernel with a race, which is launched last.
_MARKER = "wb_last_report"
_REPORT = re.compile(r"Race reported between .*(?:\n=+ +and .*)*")
_ACCESS = re.compile(
    rf"(?P<how>\w+) access at .*?(?: in \S*{CODE_NAME}:(?P<line>\d+))?"
    r"(?: \[(?P<count>\d+) hazards?\])?$",
    re.MULTILINE,
)


def _is_complete(log: str) -> bool:
    return bool(re.search(rf"{_MARKER}.*hazards?\]\n=+ *\n", log))


class Racecheck(Tool):
    """compute-sanitizer's tool for shared memory. The kernel runs on the card itself."""

    name, finds = "racecheck", "race in shared memory"
    #: Its report comes after all others, and shows that the tool works on this machine.
    _MARKING = Build(
        f'extern "C" __global__ void {_MARKER}() {{ __shared__ volatile int word; '
        "word = threadIdx.x; }",
        (),
    )
    _REPORT_SECONDS = 10

    @staticmethod
    def suits(plan: Plan, device: Device | None) -> bool:
        return device is not None and device.backend == "cuda"

    def __init__(self, plan: Plan, device: Device | None) -> None:
        from cuda.pathfinder import find_nvidia_binary_utility

        if not (path := find_nvidia_binary_utility("compute-sanitizer")):
            raise DeviceError(
                "The race check for CUDA needs compute-sanitizer: "
                "pip install 'kernel-workbench[cuda]'"
            )
        assert device is not None
        self._place, self.limits = device, device.limits
        self._compiler = plan.language.compilers["cuda"]
        self._own_compiler = registry.language("cuda").compilers["cuda"]
        self._builders = workers_for(device).builders
        self._command = (
            *(path, "--tool=racecheck", "--print-limit=0", "--show-backtrace=no"),
            *("--report-api-errors=no", "--target-processes=application-only"),
        )

    def build(self, scope: Scope) -> Build:
        build = render(scope)
        return build._replace(flags=(*build.flags, "-lineinfo"))

    def compile(self, build: Build) -> Compiled:
        compiler = self._own_compiler if build is self._MARKING else self._compiler
        building = self._builders.submit(compiler, build, {}, self._timeouts, NOW)
        return result_of(building, self._cancelled)

    def run(self, run: WatchedRun, limit: float) -> float:
        last = self.compile(self._MARKING), Call(_MARKER, (64,), (64,), ())
        seconds = super().run(run._replace(last=last), limit)
        deadline = time.monotonic() + self._REPORT_SECONDS
        while not _is_complete(log := self.worker.output()):
            if time.monotonic() > deadline:
                self.worker.close()
                raise DeviceError(f"compute-sanitizer reports nothing here. {log[:300]}".strip())
            time.sleep(0.002)
        return seconds

    def read(self, log: str, executable: Executable, scope: Scope, sizes: Values) -> list[Hazard]:
        """A report has one access, and then each other that it races with."""
        found = []
        for report in _REPORT.findall(log):
            first, *others = _ACCESS.finditer(report)
            for other in others if _MARKER not in report else ():
                sides = sorted((first, other), key=lambda side: side["how"])
                places = [
                    place_at(scope, int(side["line"] or 0), 1, side["how"].lower())
                    for side in sides
                ]
                message = f"{sides[0]['how']}-{sides[1]['how'].lower()} data race in shared memory"
                found.append(
                    Hazard("race", message, "", tuple(places), sizes, int(other["count"] or 1))
                )
        return found
