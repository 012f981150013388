"""One configuration, profiled on an NVIDIA card with Nsight Compute."""

from collections.abc import Sequence

from ...runtime.arguments import Executable, link
from ...runtime.binding import BoundPlan, bind, obstacle
from ...runtime.errors import BuildError
from ...runtime.plan import Plan, Scope
from ...runtime.values import Values
from ...template.diagnostics import read_log, summarise
from ...tuning.checking.inputs import specs_of
from ...tuning.local import LocalRunner
from ...tuning.threads import result_of
from ...tuning.workers.builders import NOW
from ...tuning.workers.worker import WorkerLost
from .nsight import program
from .nsight.findings import findings_of
from .nsight.flaws import Known
from .nsight.places import placed
from .nsight.program import Unavailable
from .nsight.readings import Launch
from .nsight.session import Session
from .nsight.summary import lines_of, metrics_of, remarks_on
from .outcome import Evidence


def count(runner: LocalRunner, config: Values) -> Evidence:
    """A request. It neither checks the result nor gives a time, and stores nothing."""
    report = b""
    try:
        _refuse_other_devices(runner)
        ncu, scope = program.find(runner.cancelled), runner.spec.scope(config)
        if refusal := obstacle(scope):
            raise Unavailable(f"There are no counters, since the kernel can't run. {refusal}")
        bound = bind(scope, runner.spec.scalars)
        with Session(ncu, runner, len(bound.launches)) as session:
            executable = with_lines(runner, scope, bound)
            report = session.record(executable, runner.maker.prepare(executable).input_set)
            launches = session.read()
    except Unavailable as reason:
        return Evidence(missing=[str(reason)], report=report)
    return evidence_of(launches, scope.plan, executable, report)


def _refuse_other_devices(runner: LocalRunner) -> None:
    device = runner.spec.device
    if device.backend == "cuda":
        return
    if device.vendor == "AMD" and device.type == "GPU":
        way_out = "On AMD's GPUs, run your program under rocprof-compute."
    elif "cuda" not in runner.spec.plan.backends:
        way_out = "Include <workbench/portable.h> in the kernel, and run it with --device cuda."
    else:
        way_out = "On a machine with such a GPU, run it with --device cuda."
    raise Unavailable(
        f"Counters can't be read on {device}, since Nsight Compute sees only NVIDIA's GPUs, "
        f"and only through CUDA. {way_out}"
    )


def with_lines(runner: LocalRunner, scope: Scope, bound: BoundPlan) -> Executable:
    """The configuration, built with a table of its instructions' lines."""
    build = bound.build
    if not {"-lineinfo", "--generate-line-info", "-G"} & set(build.flags):
        build = build._replace(flags=(*build.flags, "-lineinfo"))
    building = runner.workers.builders.submit(runner.spec.compiler, build, {}, runner.timeouts, NOW)
    try:
        return link(bound._replace(build=build), result_of(building, runner.cancelled))
    except (BuildError, WorkerLost) as error:
        reason = summarise(*read_log(str(error), scope))
        raise Unavailable(f"There are no counters, since the build failed. {reason}") from None
    finally:
        building.cancel()


def evidence_of(
    launches: Sequence[Launch], plan: Plan, executable: Executable, report: bytes
) -> Evidence:
    """From the launches as they were read from `report`."""
    launches = placed(launches, plan, executable.compiled.binary or b"")
    specs = specs_of(executable).values()
    known = Known(
        buffer_bytes=sum(each.nbytes for each in specs) + sum(executable.scratch.values()),
        has_spills=bool(executable.compiled.resources.get("spills")),
        has_doubles=any(each.dtype.name in ("float64", "complex128") for each in specs),
    )
    return Evidence(
        findings_of(launches, known),
        metrics_of(launches),
        lines_of(launches),
        remarks_on(launches, len(executable.calls)),
        report,
    )
