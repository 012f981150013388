"""Finding the first launch that went wrong, from what each has written."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..runtime.arguments import Executable
from .checking.case import Case
from .checking.comparison import Fault, buffer_of
from .checking.scratch import ScratchJudge
from .measuring.stages import Stage, Trace, launch_name


class _Suspicion(NamedTuple):
    #: The indices of the launches of which one is to blame. Empty if none wrote the buffer.
    launches: list[int]
    fault: Fault


def _writers(stages: Sequence[Stage], name: str) -> list[int]:
    return [index for index, stage in enumerate(stages) if name in stage.written]


def wrong_output(fault: Fault | None) -> str:
    return buffer_of(fault.mismatch["output"]) if fault and fault.mismatch else ""


def scratch_fault(scratch: ScratchJudge, stages: Sequence[Stage], poisoned: bool) -> Fault | None:
    """A later launch may use the buffer for something else, so it need be right only once."""
    name, faults = scratch.name, []
    for stage in (stages[index] for index in _writers(stages, name)):
        fault = name in stage.arrays and scratch.fault(stage.arrays[name], poisoned)
        if not fault:
            scratch.right.add(stage.written[name])
            return None
        faults.append(fault)
    return min(faults, key=lambda fault: (fault.mismatch or {}).get("count", 0), default=None)


def _suspicions(
    case: Case, trace: Trace, judges: Sequence[ScratchJudge], known: Fault | None, poisoned: bool
) -> Iterator[_Suspicion]:
    stages = trace.stages
    yield from (_Suspicion([n], stage.damage) for n, stage in enumerate(stages) if stage.damage)
    for scratch in judges:
        if fault := scratch_fault(scratch, stages, poisoned):
            yield _Suspicion(_writers(stages, scratch.name), fault)
    if known and (name := wrong_output(known)):
        yield _Suspicion(_writers(stages, name), known)
    for name, array in trace.arrays.items():
        is_out = case.input_set.specs[name].role == "out"
        if fault := case.ruling(name, array, poisoned and is_out, False)[0]:
            yield _Suspicion(_writers(stages, name), fault)


def first_fault(
    candidate: Executable,
    case: Case,
    trace: Trace,
    judges: Sequence[ScratchJudge],
    known: Fault | None,
    poisoned: bool,
) -> Fault | None:
    """The earliest in a run, naming its launch. `known` is what its outputs have shown."""
    stages = trace.stages
    suspicions = (each for each in _suspicions(case, trace, judges, known, poisoned) if each[0])
    if (first := min(suspicions, key=lambda each: each.launches[0], default=None)) is None:
        return known
    message, blamed = first.fault.message, [launch_name(candidate, n) for n in first.launches]
    who = f"Launch {' or '.join(blamed) if len(blamed) < 4 else f'{blamed[0]} or a later one'}"
    judged = [scratch.name for scratch in judges]
    before = (name for stage in stages[: first.launches[0]] for name in stage.written)
    unchecked = [name for name in before if name in candidate.scratch and name not in judged]
    if unchecked and first.fault.mismatch:
        advice = f"To check the launches before it, add: #pragma wb expect {unchecked[0]} = …"
        message = f"{who} wrote it: {message} {advice}"
    elif len(stages) > 1:
        message = f"{who} went wrong: {message}"
    if idle := [name for name in judged if not _writers(stages, name)]:
        message = f"{message} No launch has written {idle[0]}."
    return first.fault._replace(message=message)
