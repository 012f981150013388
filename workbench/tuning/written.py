"""What a configuration writes, right or wrong, beside what was expected of it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.arguments import Executable
from ..runtime.errors import BuildError, DeviceError, InputError, WorkbenchError
from ..runtime.values import Values
from .checking.fields import Arrays, leaves, leaves_of
from .checking.judge import Judge
from .local import LocalRunner, failed_as
from .measuring.failures import Failure
from .measuring.stages import Trace, launch_name
from .stages import scratch_fault
from .trial import Trial
from .workers.worker import WorkerLost

_ERRORS = {"invalid": InputError, "compile_error": BuildError}


class Written(NamedTuple):
    """One buffer, or one field of a buffer of structs."""

    role: str
    got: NDArray[Any]
    #: Both are None if nothing is expected of it.
    expected: NDArray[Any] | None
    wrong: NDArray[np.bool_] | None
    #: The launch after which it was read, if another writes it later.
    after: str = ""


def _refusal(trial: Trial) -> WorkbenchError:
    printed = f"\nIt printed:\n{trial.output.rstrip()}" * bool(trial.output)
    return _ERRORS.get(trial.status, DeviceError)(f"{trial.outcome()}{printed}")


def _run(runner: LocalRunner, config: Values, watching: bool) -> tuple[Executable, Trace]:
    trial, candidate = runner.built(config)
    if candidate is None:
        raise _refusal(trial)
    try:
        case = runner.ready(config, candidate) if watching else runner.maker.complete(candidate)
        judges = runner.maker.scratch_judges(config, candidate) if watching else []
        outputs = [name for name, spec in case.input_set.specs.items() if spec.role != "in"]
        watched = dict.fromkeys((scratch.name for scratch in judges), ())
        return candidate, runner.trace(case, candidate, watched, [*outputs, *candidate.scratch])
    except (Failure, WorkerLost) as error:
        raise _refusal(failed_as(trial, error)) from None


def outputs(runner: LocalRunner, config: Values) -> Arrays:
    return _run(runner, config, False)[1].arrays


def _by_field(
    name: str, role: str, got: NDArray[Any], judge: Judge | None, after: str = ""
) -> Iterator[tuple[str, Written]]:
    expected = leaves(name, judge.bounds[name].expected) if judge else {}
    wrong = judge.wrong(name, got) if judge else {}
    for path, leaf in leaves(name, got).items():
        yield path, Written(role, leaf, expected.get(path), wrong.get(path), after)


def compared(runner: LocalRunner, config: Values) -> tuple[dict[str, Written], Arrays]:
    """The buffers in the order in which they were written, and the inputs."""
    candidate, (stages, arrays, _) = _run(runner, config, True)
    case = runner.maker.prepare(candidate)
    judges = {scratch.name: scratch for scratch in runner.maker.scratch_judges(config, candidate)}
    found: dict[str, Written] = {}
    for name in dict.fromkeys([*(name for stage in stages for name in stage.written), *arrays]):
        got, role, after = arrays[name], candidate.bound.buffers[name].role, ""
        judge = case.judge if name in case.judge.bounds else None
        versions = [n for n, stage in enumerate(stages) if name in stage.arrays]
        if versions and (judge := judges[name].judge):
            faults = {n: scratch_fault(judges[name], [stages[n]], True) for n in versions}
            counts = {n: f.mismatch["count"] if f and f.mismatch else 0 for n, f in faults.items()}
            got = stages[closest := min(counts, key=counts.__getitem__)].arrays[name]
            after = launch_name(candidate, closest) * (closest != versions[-1])
        found.update(_by_field(name, role, got, judge, after))
    with suppress(InputError):  # the verdict says why a function has no value
        for name, value in case.judge.function_values(arrays, config, True):
            found.update(_by_field(name, "out", value, case.judge))
    return found, leaves_of(case.input_set.inputs)
