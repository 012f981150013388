"""What a configuration's machine code shows, without a card."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...runtime.plan import Plan, Point
from ...runtime.values import counted
from ...template.definition import Definition
from ...tuning.threads import Flag, never
from ...tuning.workers.worker import Timeouts
from ..code import Kernel, Place, Program
from ..outcome import Report
from ..report import dissect
from . import flaws
from .addresses import Step
from .crowding import declaration, low_occupancy
from .outcome import Evidence, Finding, Line
from .workload import Workload

#: Narrow loads that cost less than this share of their kernel aren't worth a change.
_NEGLIGIBLE = 0.03
#: For a spill whose instructions can't be seen.
_UNSEEN_SPILL = 0.2
_MOST_OF_A_KIND = 3
_COUNTS = ("spill_instructions", "local_array_accesses", "narrow_loads", "double_instructions")


class _Flaw(NamedTuple):
    kind: str
    metric: str
    place: Place | None
    #: Its share of the time of all launches.
    cost: float
    figure: str
    advice: str


def _finding(alike: list[_Flaw]) -> Finding:
    """For one line's flaw in all launches, in the words of the costliest."""
    worst, cost = max(alike, key=lambda flaw: flaw.cost), sum(flaw.cost for flaw in alike)
    amount = f"an estimated {cost:.0%}" if cost >= 0.01 else "less than an estimated 1%"
    amount += f" of the time{f', over {len(alike)} launches' * (len(alike) > 1)}"
    file, line = worst.place or (None, None)
    message = f"{worst.figure}. That costs {amount}. {worst.advice}."
    return Finding(worst.kind, message, file, line, cost, worst.metric)


class _Examination:
    """Of one launch."""

    def __init__(self, kernel: Kernel, program: Program, plan: Plan) -> None:
        self.kernel, self._plan = kernel, plan
        # PTX keeps addresses and types plain to see, but only SASS has the spills.
        self.work = self.machine = Workload(program.assembly, kernel.symbol, program.double_ratio)
        if program.sass:
            self.machine = Workload(program.sass, kernel.symbol, program.double_ratio)
        self._spills = flaws.spills(kernel, self.machine)
        self._array, self._indexed = flaws.local_arrays(kernel, self.work)
        self._narrow = flaws.narrow_loads(self.work)
        self._doubles = flaws.doubles(kernel, self.work)
        if self._saving(list(self._narrow)) < _NEGLIGIBLE:
            self._narrow = {}
        #: Its share of the time of all launches.
        self.part = 1.0

    @property
    def time(self) -> int:
        return self.kernel.threads * self.machine.total

    def flawed(self) -> dict[str, list[Step]]:
        found = self._spills, self._array, list(self._narrow), self._doubles
        return dict(zip(_COUNTS, found, strict=True))

    def flaws(self) -> Iterator[_Flaw]:
        yield from self._spilling()
        yield from self._arrays()
        yield from self._narrow_loads()
        yield from self._double_precision()

    def _flaw(
        self, kind: str, metric: str, place: Place | None, share: float, figure: str, advice: str
    ) -> _Flaw:
        place = place or declaration(self.kernel, self._plan)
        return _Flaw(kind, metric, place, share * self.part, figure, advice)

    def _spilling(self) -> Iterator[_Flaw]:
        kernel, steps = self.kernel, self._spills
        if not kernel.spills or not kernel.private_bytes:
            return
        yield self._flaw(
            "spill",
            "spill_bytes",
            next(iter(self.machine.places(steps)), None),
            self.machine.share(steps) if steps else _UNSEEN_SPILL,
            f"{kernel.name} spills {kernel.spills:,} bytes of registers to local memory, since "
            f"{kernel.registers} registers don't hold all that a thread keeps",
            "Try a smaller tile or less unrolling for each thread, or allow more registers with "
            "looser launch bounds or a smaller block",
        )

    def _arrays(self) -> Iterator[_Flaw]:
        if places := self.work.places(self._indexed):
            yield self._flaw(
                "local_array",
                "private_bytes",
                places[0],
                self.work.share(self._array),
                "An array is indexed here by a value that the compiler doesn't know, so it lies in "
                f"local (scratch) memory and not in registers: {self.kernel.private_bytes:,} bytes "
                f"a thread, with {counted(len(self._array), 'instruction')} to reach it",
                "Try constant indices, by unrolling the loop or comparing with each index in turn, "
                "or move the array to shared memory",
            )

    def _saving(self, steps: list[Step]) -> float:
        return sum(
            self.work.share([step]) * (1 - step.instruction.width / self._narrow[step])
            for step in steps
        )

    def _narrow_loads(self) -> Iterator[_Flaw]:
        """One finding for each buffer, or for those that are read on one line."""
        buffers: dict[frozenset[str], list[Step]] = defaultdict(list)
        for step in self._narrow:
            buffers[frozenset(step.address.buffers)].append(step)
        lines: dict[Place | None, list[Step]] = defaultdict(list)
        for steps in buffers.values():
            in_order = sorted(steps, key=lambda step: step.instruction.place or Place("", 0))
            lines[next(iter(self.work.places(in_order)), None)] += steps
        for place in sorted(lines, key=lambda each: -self._saving(lines[each]))[:_MOST_OF_A_KIND]:
            first = max(steps := lines[place], key=lambda step: step.runs)
            width, possible = first.instruction.width, self._narrow[first]
            vector = f"float{possible // 4}" if width == 4 else "double2" if width == 8 else ""
            yield self._flaw(
                "narrow_loads",
                "narrow_loads",
                place,
                self._saving(steps),
                f"Narrow loads: a thread reads {counted(width, 'byte')} at a time in "
                f"{counted(len(steps), 'load')}, where one vector load could bring {possible}",
                f"Try loading a {vector}, at an address that is a multiple of {possible} bytes"
                if vector
                else "Try giving each thread adjacent elements, loaded as one vector of 4 to 16 "
                "bytes such as a half2, a uchar4 or a uint4",
            )

    def _double_precision(self) -> Iterator[_Flaw]:
        """Conversions are charged to the lines that compute, which cause them."""
        causes = [s for s in self._doubles if s.instruction.kind == "double"] or self._doubles
        for place in self.work.places(causes)[:_MOST_OF_A_KIND]:
            own = [step for step in causes if step.instruction.place == place]
            count = sum(step.instruction.place == place for step in self._doubles)
            yield self._flaw(
                "double_precision",
                "double_instructions",
                place,
                self.work.share(self._doubles) * self.work.time(own) / self.work.time(causes),
                f"This line computes in double precision, in {counted(count, 'instruction')}, "
                f"though no buffer of {self.kernel.name} holds doubles",
                "Unless that is meant, try float literals (0.5f for 0.5), float variables, and "
                "float functions (expf, or exp of a float)",
            )


def _lines(examinations: list[_Examination]) -> list[Line]:
    heat: dict[Place, float] = defaultdict(float)
    counts: dict[Place, Counter[str]] = defaultdict(Counter)
    for each in examinations:
        placed = [step for step in each.machine.steps if step.instruction.place]
        runs = sum(step.runs for step in placed)
        for step in placed:
            heat[step.instruction.place or Place("", 0)] += each.part * step.runs / runs
    for each in {each.kernel.symbol: each for each in examinations}.values():
        for metric, steps in ({"instructions": each.machine.steps} | each.flawed()).items():
            for place in filter(None, (step.instruction.place for step in steps)):
                counts[place][metric] += 1
    return [Line(*place, heat[place], dict(counts[place])) for place in sorted(counts)]


def _evidence(report: Report, program: Program, plan: Plan) -> Evidence:
    examinations = [_Examination(kernel, program, plan) for kernel in program.kernels]
    whole = sum(each.time for each in examinations)
    alike: dict[object, list[_Flaw]] = defaultdict(list)
    crowded: dict[object, Finding] = {}
    for each in examinations:
        each.part = each.time / whole if whole else 1 / len(examinations)
        for flaw in each.flaws():
            alike[flaw.kind, flaw.place].append(flaw)
    for each in sorted(examinations, key=lambda each: each.part):
        if finding := low_occupancy(each.kernel, each.machine, plan, each.part):
            crowded[finding.file, finding.line] = finding
    distinct = {each.kernel.symbol: each for each in examinations}.values()
    metrics: dict[str, float] = {
        "registers": report.registers or 0,
        "shared_bytes": report.local_bytes or 0,
        "spill_bytes": report.spills or 0,
        "private_bytes": max(kernel.private_bytes for kernel in program.kernels),
        "occupancy_percent": 100 * min(kernel.room.share for kernel in program.kernels),
        "instructions": sum(len(each.machine.steps) for each in distinct),
        **{name: sum(len(each.flawed()[name]) for each in distinct) for name in _COUNTS},
    }
    findings = [*map(_finding, alike.values()), *crowded.values()]
    ranked = sorted(findings, key=lambda finding: -finding.cost)
    return Evidence(ranked, metrics, _lines(examinations), list(report.notes))


def examine(
    definition: Definition,
    target: str,
    point: Point,
    knobs: Mapping[str, object],
    timeouts: Timeouts,
    cancelled: Flag = never,
    limits: Mapping[str, int] | None = None,
) -> tuple[Report, Evidence]:
    """The findings come costliest first. After a failed build there is only the report."""
    report, program = dissect(definition, target, point, knobs, timeouts, cancelled, limits)
    return report, _evidence(report, program, definition.plan) if program.kernels else Evidence()
