"""One configuration, run in Oclgrind at a few small sizes."""

import pickle
import re
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ...runtime.arguments import link
from ...runtime.backend import Compiled
from ...runtime.binding import CODE_NAME, Build, bind, buffers, launches, obstacle, render, scope_of
from ...runtime.errors import BuildError, DeviceError, InputError, WorkbenchError
from ...runtime.plan import Plan, Point, Scope
from ...runtime.values import Values, describe
from ...template.definition import Definition
from ...template.diagnostics import read_log, summarise
from ...template.space import complete
from ...tuning.checking.expectation import Data
from ...tuning.checking.inputs import Spec, make_fixture
from ...tuning.checking.numbers import is_inexact
from ...tuning.processes.worker import Limits, WorkerLost, never, out_of_time
from . import child
from .findings import Finding, read_findings
from .outcome import RaceReport
from .simulator import FATAL, MOST_REPORTS, UNSUPPORTED, Simulator
from .sizes import Step, ladder

#: What a template sees, unless the problem has a device of its own.
_DEVICE = {"max_work_group_size": 1024, "local_mem_size": 64 << 10, "warp_size": 1, "is_gpu": 1}
#: What it sees in any case. Few units, since templates launch enough groups to fill them.
_SIMULATED = {"global_mem_size": 1 << 30, "max_mem_alloc_size": 1 << 30, "max_compute_units": 2}
_LATE = (
    "The check ran longer than the limit of {:g} s. Give smaller sizes, raise it with --timeout "
    "or timeout=, or look for an endless loop."
)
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


def _simulations(
    steps: list[Step], scopes: list[Scope], first: Compiled, data: Data, notes: list[str]
) -> dict[int, child.Simulation]:
    """By each step's index. Steps whose inputs can't be made are left out, unless all are such."""
    types = link(bind(scopes[0]), first).types
    found, failure = {}, None
    for index, (step, scope) in enumerate(zip(steps, scopes, strict=True)):
        declared, inputs = buffers(scope, "in", "inout"), data.inputs
        specs = {n: Spec(b.role, b.shape, types[n]) for n, b in declared.items() if n in types}
        if isinstance(inputs, Mapping):
            fitting = {n: a for n, a in inputs.items() if n in specs and a.shape == specs[n].shape}
            if inputs.keys() - fitting.keys():
                notes.append("Where your arrays didn't fit the sizes, random ones stood in.")
            inputs = fitting
        try:
            arrays = make_fixture(scope, specs, inputs, data.seed).inputs
        except WorkbenchError as error:
            failure = failure or error
            continue
        found[index] = child.Simulation(step, bind(scope)._replace(build=_build(scope)), arrays)
    if failure and not found:
        raise failure
    return found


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
    steps = ladder(plan, device, start, config, {*fixed, *_pinned(plan, start, data)})
    scopes = [scope_of(plan, device, *step.point, config) for step in steps]
    report, late = RaceReport(config, "ok"), out_of_time("build", limits)
    notes: list[str] = []
    with tempfile.TemporaryDirectory(prefix="workbench-") as name:
        folder = Path(name)
        try:
            source = _build(scopes[0])
            first = simulator.call(child.build, (source, {}), folder, limits.build, cancelled)
            work = (_simulations(steps, scopes, first, data, notes), {source: first}, limits.run)
            late = _LATE.format(limits.run)
            simulator.call(child.simulate, work, folder, limits.run, cancelled)
        except BuildError as error:
            log, diagnostics = read_log(str(error), scopes[0])
            report = RaceReport(config, "compile_error", summarise(log, diagnostics), log=log)
        except TimeoutError:
            report = RaceReport(config, "timeout", late)
        except WorkerLost as lost:
            report = RaceReport(config, lost.status, str(lost))
        except DeviceError as error:
            report = RaceReport(config, "launch_error", str(error))
        return _read(report, folder, steps, scopes, notes)


def _read(
    report: RaceReport, folder: Path, steps: list[Step], scopes: list[Scope], notes: list[str]
) -> RaceReport:
    """Add what the runs left in `folder`."""
    known: dict[object, Finding] = {}
    ended = []
    for index, ((point, _, _), scope) in enumerate(zip(steps, scopes, strict=True)):
        if not (path := folder / f"{index}.log").exists():
            continue
        log, silenced = re.subn(child.SILENCE, "", path.read_text(errors="replace"))
        if silenced:
            notes.append(f"Oclgrind stopped after {MOST_REPORTS:,} reports. There may be more.")
        if fatal := re.search(FATAL, log):
            report = replace(report, status="crashed", message=UNSUPPORTED.format(fatal[1]))
            log = log[: fatal.start()]
        elif path.with_suffix(".ended").exists():
            ended.append(index)
        numbered = pickle.loads(path.with_suffix(".buffers").read_bytes())
        read_findings(log, scope, point.sizes, numbered, known)
    if ended and all(_one_group(scopes[index]) for index in ended):
        notes.append("No run had more than one work-group, so a race between groups can't show.")
    if len(steps) > 1 and any(finding.kind == "access" for finding in known.values()):
        notes.append("If the kernel isn't meant for such sizes, say so: #pragma wb require …")
    return _concluded(report, [steps[i].point.sizes for i in ended], list(known.values()), notes)


def _one_group(scope: Scope) -> bool:
    return all(launch.global_size == launch.local_size for launch in launches(scope))


def _within(sizes: Values, others: Values) -> bool:
    return all(float(size) <= float(others.get(name, 0)) for name, size in sizes.items())


def _concluded(
    report: RaceReport, sizes: list[Values], findings: list[Finding], notes: list[str]
) -> RaceReport:
    """A finding stands, however the run ended."""
    largest = [a for a in sizes if not any(a != b and _within(a, b) for b in sizes)]
    reach = f" {'up to' if len(sizes) > 1 else 'at'} {'; '.join(map(describe, largest))}"
    clean = f"No race, stray access or divergent barrier{reach * any(sizes)}."
    if findings:
        notes += [report.message] * (report.status != "ok")
        more = f" (and {len(findings) - 1} more)" * (len(findings) > 1)
        report = replace(report, status="wrong", message=findings[0].headline + more)
    elif report.status == "ok":
        report = replace(report, message=clean)
    elif sizes:
        notes.append(clean)
    return replace(
        report, sizes=tuple(sizes), findings=tuple(findings), notes=tuple(dict.fromkeys(notes))
    )
