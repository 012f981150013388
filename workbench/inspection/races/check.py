"""One configuration, run in Oclgrind at a few small sizes."""

import re
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ...runtime.arguments import Executable, link
from ...runtime.binding import CODE_NAME, Build, bind, buffers, obstacle, render, scope_of
from ...runtime.errors import BuildError, DeviceError, InputError
from ...runtime.plan import Plan, Point, Scope
from ...runtime.values import Values, describe
from ...template.definition import Definition
from ...template.diagnostics import read_log, summarise
from ...template.space import complete
from ...tuning.checking.expectation import Data
from ...tuning.checking.inputs import make_fixture
from ...tuning.checking.numbers import is_inexact
from ...tuning.evaluator import _specs
from ...tuning.processes.worker import Limits, WorkerLost, _overrun, never
from . import child
from .findings import Buffer, Finding, read_findings
from .outcome import RaceReport
from .simulator import MOST_REPORTS, Simulator
from .sizes import small_points

#: What a template sees, unless the problem has a device of its own.
_DEVICE = {"max_work_group_size": 1024, "local_mem_size": 64 << 10, "warp_size": 1, "is_gpu": 1}
#: What it sees in any case. Few units, since templates launch enough groups to fill them.
_SIMULATED = {"global_mem_size": 1 << 30, "max_mem_alloc_size": 1 << 30, "max_compute_units": 2}
_ACCESSORS = ("workbench/portable.h",)


def _build(scope: Scope) -> Build:
    """Unoptimised, so that each access keeps its line, and none is merged with another.

    wb_get and its kin lose their own lines, which puts an access at the line that called them.
    """
    source, flags, _ = render(scope)
    head, mark, code = source.partition(f'#line 1 "{CODE_NAME}"\n')
    lines = code.split("\n")
    for index, line in enumerate(lines):
        if "always_inline" in line and scope.plan.locate(index + 1).file in _ACCESSORS:
            lines[index] = line.replace("always_inline", "always_inline, nodebug")
    kept = (flag for flag in flags if not flag.startswith(("-cl-nv-", "--")))
    return Build(head + mark + "\n".join(lines), (*kept, "-cl-opt-disable"))


def _pinned(plan: Plan, start: Point, data: Data) -> Collection[str]:
    """The sizes of integer arrays that the user gave. Random ones might be no valid indices."""
    if not isinstance(data.inputs, Mapping):
        return ()
    shapes = {name: a.shape for name, a in data.inputs.items() if not is_inexact(a.dtype)}
    return start.sizes.keys() if shapes else ()


def _simulation(
    scope: Scope, executable: Executable, data: Data, notes: list[str]
) -> child.Simulation:
    specs, inputs = _specs(executable), data.inputs
    if isinstance(inputs, Mapping):
        shapes = {name: buffer.shape for name, buffer in buffers(scope, "in", "inout").items()}
        fitting = {name: a for name, a in inputs.items() if a.shape == shapes.get(name)}
        if others := inputs.keys() - fitting.keys():
            notes.append(f"Random data stood in for your {', '.join(sorted(others))}.")
        inputs = fitting
    sizes = {name: spec.nbytes for name, spec in specs.items()} | executable.scratch
    return child.Simulation(executable, sizes, make_fixture(scope, specs, inputs, data.seed).inputs)


def _numbered(simulation: child.Simulation) -> dict[int, Buffer]:
    types = simulation.executable.types
    return {
        number: Buffer(name, nbytes // types[name].itemsize, types[name].itemsize)
        for number, (name, nbytes) in enumerate(simulation.buffers.items(), 1)
    }


def check_races(
    definition: Definition,
    start: Point,
    fixed: Collection[str],
    knobs: Mapping[str, object],
    data: Data,
    limits: Limits,
    device_limits: Mapping[str, int] = _DEVICE,
    cancelled: Callable[[], bool] = never,
) -> RaceReport:
    """The sizes of `start` that aren't `fixed` are made small. Outputs are not compared."""
    plan, device = definition.plan, {**device_limits, **_SIMULATED}
    if "opencl" not in plan.backends:
        raise InputError(f"Oclgrind runs OpenCL C only, and {definition.name} is CUDA or HIP.")
    if not plan.of("launch"):
        raise InputError(
            f"{definition.name} has no launch directive, so it can't be run. "
            "`workbench run` lists the directives to add."
        )
    simulator = Simulator(device)
    config = complete(scope_of(plan, device, *start), knobs)
    if reason := obstacle(scope_of(plan, device, *start, config)):
        return RaceReport(config, "invalid", reason)
    points = small_points(plan, device, start, config, {*fixed, *_pinned(plan, start, data)})
    scopes = [scope_of(plan, device, *point, config) for point in points]
    builds = [_build(scope) for scope in scopes]
    notes: list[str] = []
    with tempfile.TemporaryDirectory(prefix="workbench-") as name:
        folder = Path(name)
        try:
            built = simulator.call(child.build, builds, folder, limits.build, cancelled)
        except BuildError as error:
            log, diagnostics = read_log(str(error), scopes[0])
            return RaceReport(config, "compile_error", summarise(log, diagnostics), log=log)
        except TimeoutError:
            return RaceReport(config, "timeout", _overrun("build", limits))
        except WorkerLost as lost:
            return RaceReport(config, lost.status, f"While building: {lost}")
        simulations = [
            _simulation(scope, link(bind(scope), built[build]), data, notes)
            for scope, build in zip(scopes, builds, strict=True)
        ]
        report = RaceReport(config, "ok")
        try:
            simulator.call(child.simulate, simulations, folder, limits.run, cancelled)
        except TimeoutError:
            message = (
                f"The check ran longer than the limit of {limits.run:g} s. Give smaller sizes, "
                "raise it with --timeout or timeout=, or look for an endless loop."
            )
            report = RaceReport(config, "timeout", message)
        except WorkerLost as lost:
            report = RaceReport(config, lost.status, str(lost))
        except DeviceError as error:
            report = RaceReport(config, "launch_error", str(error))
        paths = (folder / f"{index}.log" for index in range(len(points)))
        logs = [path.read_text(errors="replace") for path in paths if path.exists()]

    known: dict[object, Finding] = {}
    for log, scope, point, simulation in zip(logs, scopes, points, simulations, strict=False):
        if fatal := re.search(r"OCLGRIND FATAL ERROR.*\n\s*(.*)", log):
            report = RaceReport(config, "crashed", f"Oclgrind can't run this kernel: {fatal[1]}")
            log = log[: fatal.start()]
        log, silenced = re.subn(r"Oclgrind: \d+ errors generated.*", "", log)
        if silenced:
            notes.append(f"Oclgrind fell silent after {MOST_REPORTS:,} reports. There may be more.")
        read_findings(log, scope, point.sizes, _numbered(simulation), known)
    ended = points if report.status == "ok" else points[: max(len(logs) - 1, 0)]
    return _concluded(report, [point.sizes for point in ended], list(known.values()), notes)


def _concluded(
    report: RaceReport, sizes: list[Values], findings: list[Finding], notes: list[str]
) -> RaceReport:
    """A finding stands, however the run ended."""
    if findings:
        notes += [report.message] * (report.status != "ok")
        more = f" (and {len(findings) - 1} more)" * (len(findings) > 1)
        report = replace(report, status="wrong", message=findings[0].headline + more)
    elif report.status == "ok":
        where = " at " + "; ".join(map(describe, sizes)) if any(sizes) else ""
        report = replace(report, message=f"No race, stray access or divergent barrier{where}.")
    return replace(
        report, sizes=tuple(sizes), findings=tuple(findings), notes=tuple(dict.fromkeys(notes))
    )
