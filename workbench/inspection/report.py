"""One configuration's assembly and resources."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from ..runtime.arguments import link
from ..runtime.binding import bind, obstacle
from ..runtime.errors import InputError
from ..runtime.plan import Point
from ..template.definition import Definition
from ..template.space import complete
from ..tuning.checking.expectation import CheckSettings
from ..tuning.evaluator import Evaluator
from ..tuning.trial import Trial
from ..tuning.workers.worker import Timeouts, never
from .amd.analysis import analyse
from .outcome import Report
from .targets import device_for

__all__ = ["Report", "inspect"]


def inspect(
    definition: Definition,
    target: str,
    point: Point,
    knobs: Mapping[str, object],
    timeouts: Timeouts,
    cancelled: Callable[[], bool] = never,
) -> Report:
    """Build in another process, as for a trial, and run nothing."""
    device = device_for(target)
    if device.vendor == "NVIDIA" and device.backend not in definition.plan.backends:
        raise InputError(
            f"{definition.name} is OpenCL C, which only NVIDIA's driver compiles for {device}. "
            "With #include <workbench/portable.h> it may build as CUDA too."
        )
    evaluator = Evaluator(definition, point, device, CheckSettings(), "cold")
    config = complete(evaluator.base, knobs)
    scope, launched = evaluator.scope(config), bool(definition.plan.of("launch"))
    blank = Report(device.name, config, "ok", compiler=device.driver)
    if reason := obstacle(scope) if launched else scope.violation():
        return replace(blank, status="invalid", message=reason)
    if device.vendor == "AMD":
        return analyse(blank, scope, timeouts, cancelled)
    build = evaluator.build(config, timeouts)
    trial, compiled = evaluator.await_build(Trial(config, "invalid"), build, cancelled)
    if compiled is None:
        return replace(blank, status=trial.status, message=trial.message, log=trial.log)
    used = compiled.resources
    return replace(
        blank,
        log=trial.log,
        assembly=compiled.assembly,
        registers=used["registers"],
        local_bytes=link(bind(scope), compiled).local_bytes if launched else used["local_bytes"],
        spills=used["spills"],
    )
