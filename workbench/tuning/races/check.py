"""One configuration, run under a race checker at a few small sizes."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ...runtime.arguments import Executable, link
from ...runtime.backends.protocols import Compiled
from ...runtime.binding import bind, launches, obstacle, scope_of
from ...runtime.devices import Device
from ...runtime.discovery import device_for
from ...runtime.errors import BuildError, DeviceError, InputError, WorkbenchError
from ...runtime.languages.protocols import Build
from ...runtime.plan import Plan, Point, Scope
from ...runtime.values import Values, describe
from ...template.definition import Definition
from ...template.diagnostics import read_log, summarise
from ...template.space import complete
from ..checking.expectation import CheckSettings
from ..checking.fields import Arrays
from ..checking.inputs import make_input_set, resized_inputs, specs_of
from ..checking.numbers import is_inexact
from ..threads import Flag, never
from ..workers.worker import Timeouts, WorkerLost
from .emulated import Emulated
from .interpreted import Interpreted
from .oclgrind import Oclgrind
from .outcome import Hazard, RaceReport
from .racecheck import Racecheck
from .sizes import Step, ladder
from .tool import Tool
from .watched import WatchedRun

_LATE = (
    "The check ran longer than the limit of {:g} s. Give smaller sizes, raise it with --timeout "
    "or timeout=, or look for an endless loop."
)


def tools_for(plan: Plan, device: Device | None) -> list[type[Tool]]:
    """Those that can run this source, the one that is likeliest to find its races first."""
    return [
        kind for kind in (Emulated, Interpreted, Racecheck, Oclgrind) if kind.suits(plan, device)
    ]


def fixed_sizes(point: Point, checks: CheckSettings) -> Collection[str]:
    """All, if the user gave an array of integers. Other ones might be no valid indices."""
    given = checks.arrays.values()
    return point.sizes.keys() if not all(is_inexact(array.dtype) for array in given) else ()


def check_races(
    definition: Definition,
    start: Point,
    fixed: Collection[str],
    knobs: Mapping[str, object],
    checks: CheckSettings,
    timeouts: Timeouts,
    device: Device | None = None,
    cancelled: Flag = never,
) -> RaceReport:
    """The sizes of `start` that aren't `fixed` are made small. Outputs are not compared."""
    plan = definition.plan
    if not plan.of("launch"):
        raise InputError(
            f"{definition.name} has no launch directive, so it can't be run. "
            "`workbench run` lists the directives to add."
        )
    if device is None and not tools_for(plan, None):
        device = device_for(plan)
    if not (tools := tools_for(plan, device)):
        raise InputError(
            f"No race checker can run {plan.language.title} for {device}. "
            "`workbench check` seeks races there by repeating runs."
        )
    tool = tools[0](plan, device)
    config = complete(scope_of(plan, tool.limits, *start), knobs)
    if reason := obstacle(scope_of(plan, tool.limits, *start, config)):
        return RaceReport(config, "invalid", reason, tool=tool.name)
    steps = ladder(plan, tool.limits, start, config, {*fixed, *fixed_sizes(start, checks)})
    return RaceSearch(tool, plan, config, checks, steps).run(timeouts.run / 2, timeouts, cancelled)


class RaceSearch:
    def __init__(
        self, tool: Tool, plan: Plan, config: Values, checks: CheckSettings, steps: Sequence[Step]
    ) -> None:
        self._tool, self._plan, self._config, self._checks = tool, plan, config, checks
        self._steps = steps
        self._built: dict[Build, Compiled] = {}
        #: The seconds that each step took, by its index.
        self._taken: dict[int, float] = {}
        self._hazards: dict[object, Hazard] = {}
        self._notes: list[str] = []

    def _scope(self, step: Step) -> Scope:
        return scope_of(self._plan, self._tool.limits, *step.point, self._config)

    def run(self, seconds: float, timeouts: Timeouts, cancelled: Flag) -> RaceReport:
        """Run the steps that promise to fit in `seconds`, until one shows a fault in any case.

        `timeouts.run` is for all runs together.
        """
        tool = self._tool
        report = RaceReport(self._config, "ok", tool=tool.name)
        with tool.working(timeouts, cancelled):
            try:
                self._climb(seconds, timeouts.run)
            except BuildError as error:
                log, diagnostics = read_log(str(error), self._scope(self._steps[0]))
                message = summarise(log, diagnostics)
                report = replace(report, status="compile_error", message=message, log=log)
            except (WorkerLost, DeviceError) as error:
                status, message = "launch_error", str(error)
                if isinstance(error, WorkerLost):
                    status, log = error.status, error.output
                    message = _LATE.format(timeouts.run) if "--timeout" in message else message
                else:
                    log = tool.worker.output()
                if refusal := tool.refusal(f"{log}\n{message}"):
                    status, message = "crashed", refusal
                message = read_log(message, self._scope(self._steps[0]))[0]
                report = replace(report, status=status, message=message)
            if report.status not in ("ok", "compile_error"):
                tool.worker.close()
        return self._concluded(report)

    def _promise(self, step: Step) -> float:
        """The seconds that a step may take. Padded work-groups often hide a size's growth."""
        if step.after is None:
            return 0.0
        if step.after not in self._taken:
            return math.inf
        last, earlier = self._taken[step.after], self._steps[step.after].after
        lately = last / self._taken[earlier] if earlier and self._taken[earlier] else math.inf
        return last * min(step.growth, 1.5 * max(lately, 1))

    def _climb(self, seconds: float, limit: float) -> None:
        tool, steps = self._tool, self._steps
        failure, faulty = None, set[tuple[str, ...]]()
        for index, step in enumerate(steps):
            spent = sum(t for at, t in self._taken.items() if steps[at].growing == step.growing)
            # What earlier sizes have left is shared among this one and those to come.
            to_come = len({later.growing for later in steps[index:]} - {()})
            used = sum(self._taken.values())
            share, left = (seconds - used + spent) / max(to_come, 1), limit - used
            # Each size's first step finds the most, so it may take longer.
            allowed = left / 2 if step.after == 0 else share
            if (step.growing and step.growing in faulty) or spent + self._promise(step) > allowed:
                continue
            scope = self._scope(step)
            if (build := tool.build(scope)) not in self._built:
                self._built[build] = tool.compile(build)
            executable = link(bind(scope)._replace(build=build), self._built[build])
            try:
                inputs = self._inputs(scope, executable)
            except WorkbenchError as error:
                failure = failure or error
                continue
            try:
                taken = tool.run(WatchedRun(executable, inputs), max(left, 1e-3))
            except WorkerLost as lost:
                self._read(lost.output, executable, scope, step)
                raise
            found = self._read(log := tool.worker.output(), executable, scope, step)
            if refusal := tool.refusal(log):
                raise WorkerLost("crashed", refusal)
            self._taken[index] = taken
            if found:
                tool.worker.close()  # a tool falls silent after so many reports
                # What happens in global memory may be peculiar to these sizes, so others go on.
                if not all(hazard.is_global for hazard in found):
                    return
                faulty.add(step.growing)
        if failure and not self._taken:
            raise failure

    def _inputs(self, scope: Scope, executable: Executable) -> Arrays:
        specs, checks = specs_of(executable), self._checks
        inputs = resized_inputs(checks.inputs, {name: spec.shape for name, spec in specs.items()})
        if any(array.shape != specs[name].shape for name, array in checks.arrays.items()):
            self._notes.append("Where your arrays didn't fit the sizes, samples of them stood in.")
        return make_input_set(scope, specs, inputs, checks.seed).inputs

    def _read(self, log: str, executable: Executable, scope: Scope, step: Step) -> list[Hazard]:
        """A tool reports each byte and each pair of work-items apart."""
        for hazard in (found := self._tool.read(log, executable, scope, step.point.sizes)):
            key = (
                hazard.kind,
                hazard.message[:12],
                frozenset(place.where for place in hazard.places),
            )
            old = self._hazards.get(key)
            self._hazards[key] = replace(old, count=old.count + hazard.count) if old else hazard
        return found

    def _concluded(self, report: RaceReport) -> RaceReport:
        """A finding stands, however the run ended."""
        ended, notes = [self._steps[index] for index in self._taken], self._notes
        hazards, sizes = list(self._hazards.values()), [step.point.sizes for step in ended]
        if ended and all(_one_group(self._scope(step)) for step in ended):
            notes.append(
                "No run had more than one work-group, so a race between groups can't show."
            )
        if len(self._steps) > 1 and any(hazard.kind == "access" for hazard in hazards):
            notes.append("If the kernel isn't meant for such sizes, say so: #pragma wb require …")
        largest = [a for a in sizes if not any(a != b and _within(a, b) for b in sizes)]
        word = "up to" if len(sizes) > 1 else "at"
        reach = ", or".join(f" {word} {describe(each)}" for each in largest)
        clean = f"No {self._tool.finds} was found{reach * any(sizes)}."
        if hazards:
            notes += [report.message] * (report.status != "ok")
            more = f" (and {len(hazards) - 1} more)" * (len(hazards) > 1)
            report = replace(report, status="wrong", message=hazards[0].headline + more)
        elif report.status == "ok":
            report = replace(report, message=clean)
        elif sizes:
            notes.append(clean)
        return replace(
            report, sizes=tuple(sizes), findings=tuple(hazards), notes=tuple(dict.fromkeys(notes))
        )


def _one_group(scope: Scope) -> bool:
    return all(launch.global_size == launch.local_size for launch in launches(scope))


def _within(sizes: Values, others: Values) -> bool:
    return all(float(size) <= float(others.get(name, 0)) for name, size in sizes.items())
