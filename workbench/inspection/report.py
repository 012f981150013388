"""One configuration's assembly and resources."""

from collections.abc import Mapping
from dataclasses import replace

from ..runtime.binding import obstacle
from ..runtime.errors import InputError
from ..runtime.languages.protocols import PROGRAMS
from ..runtime.plan import Point
from ..template.definition import Definition
from ..tuning.local import LocalRunner
from ..tuning.spec import ProblemSpec
from ..tuning.threads import Flag, never
from ..tuning.workers.worker import Timeouts
from . import triton
from .amd import analysis as amd
from .code import Program
from .nvidia import analysis as nvidia
from .outcome import Report
from .targets import device_for, targets_for


def dissect(
    definition: Definition,
    target: str,
    point: Point,
    knobs: Mapping[str, object],
    timeouts: Timeouts,
    cancelled: Flag = never,
    limits: Mapping[str, int] | None = None,
    with_lines: bool = True,
) -> tuple[Report, Program]:
    """`inspect`, with the kernels and instructions that its report was made from."""
    has_programs = PROGRAMS in definition.plan.language.features
    if has_programs and not definition.plan.of("launch"):
        raise InputError(
            f"{definition.name} has no launch directive, so its types and constants are unknown. "
            "`workbench run` lists the directives to add."
        )
    device = device_for(target, triton.compiler_name() if has_programs else "")
    device = device._replace(limits={**device.limits, **(limits or {})})
    if device.name not in targets_for(plan := definition.plan):
        raise InputError(
            f"{definition.name} is {plan.language.title}, which can't be compiled for {device} "
            "without the GPU. With #include <workbench/portable.h>, C builds for every target."
        )
    spec = ProblemSpec(definition, point, device)
    scope = spec.scope(config := spec.complete(knobs))
    blank = Report(device.name, config, "ok", compiler=device.driver)
    if reason := obstacle(scope) if plan.of("launch") else scope.violation():
        return replace(blank, status="invalid", message=reason), Program()
    analyse = amd.analyse if device.vendor == "AMD" else nvidia.analyse
    return analyse(blank, LocalRunner(spec).opened(timeouts, cancelled), with_lines)


def inspect(
    definition: Definition,
    target: str,
    point: Point,
    knobs: Mapping[str, object],
    timeouts: Timeouts,
    cancelled: Flag = never,
    limits: Mapping[str, int] | None = None,
    with_lines: bool = True,
) -> Report:
    """Build in another process, as for a trial, and run nothing. `limits` are a real card's.

    SASS and the source lines take a second build, which is saved without `with_lines`.
    """
    return dissect(definition, target, point, knobs, timeouts, cancelled, limits, with_lines)[0]
