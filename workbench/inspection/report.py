"""One configuration's assembly and resources."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ..runtime.arguments import link
from ..runtime.binding import bind, obstacle
from ..runtime.errors import InputError
from ..runtime.plan import Point
from ..runtime.values import Values, describe
from ..template.definition import Definition
from ..template.space import complete
from ..tuning.checking.expectation import Data
from ..tuning.evaluator import Evaluator
from ..tuning.processes.worker import Limits, never
from ..tuning.trial import Trial
from .targets import device_for


@dataclass(frozen=True)
class Report:
    target: str
    config: Values
    #: "ok", or how the build failed.
    status: str
    message: str
    log: str
    assembly: str = ""
    #: The most that any kernel uses. Local memory includes what a launch adds.
    registers: int | None = None
    local_bytes: int | None = None
    #: Bytes of registers that are stored to memory.
    spills: int | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        head = " ".join(filter(None, (self.target, describe(self.config))))
        if self.status != "ok":
            return f"{head}: {self.status}: {self.message}"
        return (
            f"{head}: {self.registers} registers, {self.local_bytes:,} bytes of shared memory, "
            f"{self.spills} bytes spilled"
        )


def inspect(
    definition: Definition,
    target: str,
    point: Point,
    knobs: Mapping[str, object],
    limits: Limits,
    cancelled: Callable[[], bool] = never,
) -> Report:
    """Build in a worker, as for a trial, and run nothing."""
    device = device_for(target)
    if device.backend not in definition.plan.backends:
        raise InputError(
            f"{definition.name} is OpenCL C, which only NVIDIA's driver compiles for {device}. "
            "With #include <workbench/portable.h> it may build as CUDA too."
        )
    evaluator = Evaluator(definition, point, device, Data(), "cold")
    config = complete(evaluator.base, knobs)
    scope, launched = evaluator.scope(config), bool(definition.plan.of("launch"))
    if reason := obstacle(scope) if launched else scope.violation():
        return Report(device.name, config, "invalid", reason, "")
    build = evaluator.build(config, limits)
    trial, compiled = evaluator.await_build(Trial(config, "invalid"), build, cancelled)
    if compiled is None:
        return Report(device.name, config, trial.status, trial.message, trial.log)
    resources = dict(compiled.resources)
    if launched:
        resources["local_bytes"] = link(bind(scope), compiled).local_bytes
    return Report(device.name, config, "ok", "", trial.log, compiled.assembly, **resources)
