"""Finding races in CUDA's shared memory, on the card."""

import time

from ...runtime import registry
from ...runtime.arguments import Executable
from ...runtime.backends.protocols import Call, Compiled
from ...runtime.binding import render
from ...runtime.devices import Device
from ...runtime.errors import DeviceError
from ...runtime.languages.protocols import Build
from ...runtime.plan import Plan, Scope
from ...runtime.values import Values
from ..threads import Flag, result_of
from ..workers.builders import NOW
from ..workers.device import workers_for
from ..workers.worker import Timeouts, Worker
from . import racecheck_log
from .outcome import Hazard
from .tool import Tool
from .watched import WatchedRun


class Racecheck(Tool):
    """compute-sanitizer's tool for shared memory. The kernel runs on the card itself."""

    name, finds = "racecheck", "race in shared memory"
    #: Its report comes after all others, and shows that the tool works on this machine.
    _MARKER = Build(
        f'extern "C" __global__ void {racecheck_log.MARKER}() {{ __shared__ volatile int word; '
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
        self._marking = registry.language("cuda").compilers["cuda"]
        self._builders = workers_for(device).builders
        self._command = (
            *(path, "--tool=racecheck", "--print-limit=0", "--show-backtrace=no"),
            *("--report-api-errors=no", "--target-processes=application-only"),
        )

    def build(self, scope: Scope) -> Build:
        build = render(scope)
        return build._replace(flags=(*build.flags, "-lineinfo"))

    def compile(
        self, worker: Worker, build: Build, timeouts: Timeouts, cancelled: Flag
    ) -> Compiled:
        compiler = self._marking if build is self._MARKER else self._compiler
        return result_of(self._builders.submit(compiler, build, {}, timeouts, NOW), cancelled)

    def run(self, worker: Worker, run: WatchedRun, timeouts: Timeouts, cancelled: Flag) -> float:
        marker = self.compile(worker, self._MARKER, timeouts, cancelled)
        last = marker, Call(racecheck_log.MARKER, (64,), (64,), ())
        seconds = super().run(worker, run._replace(last=last), timeouts, cancelled)
        deadline = time.monotonic() + self._REPORT_SECONDS
        while not racecheck_log.is_complete(log := worker.output()):
            if time.monotonic() > deadline:
                worker.close()
                raise DeviceError(f"compute-sanitizer reports nothing here. {log[:300]}".strip())
            time.sleep(0.002)
        return seconds

    def read(self, log: str, executable: Executable, scope: Scope, sizes: Values) -> list[Hazard]:
        return racecheck_log.hazards(log, scope, sizes)
