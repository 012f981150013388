"""Checking and timing a problem's baselines. They get the kernel's own cases and judges."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ...runtime.errors import WorkbenchError
from ...runtime.values import Values
from ..checking.case import Case
from ..checking.comparison import Fault
from ..checking.fields import Arrays
from ..checking.inputs import Spec
from ..checking.numbers import is_inexact
from ..depths.full import deepen
from ..local import LocalRunner, failed_as
from ..measuring.failures import Failure
from ..measuring.runs import Conditions
from ..runner import Arguments, Runner, T
from ..threads import ahead
from ..trial import Trial
from ..workers.jobs import WorkerState
from ..workers.worker import WorkerLost
from . import jobs
from .outcome import Baseline
from .routines import Routine, routines_of, values_for

_USUAL = Conditions()


class _BaselineRunner(LocalRunner):
    """Checks its `routine` in place of a configuration, whose build only tells the types."""

    routine: Routine

    def _task(self, config: Values) -> tuple[Case, jobs.Task]:
        case = self.ready(config, self.candidate(config))
        own = case.input_set
        values = values_for(self.spec.base, own.scalars)
        return case, jobs.Task(self.routine, self.spec.device, own.specs, own.inputs, values)

    def _send(self, job: Callable[[WorkerState, *Arguments], T], *arguments: *Arguments) -> T:
        return self.workers.baselines.call(
            job, *arguments, timeouts=self.timeouts, cancelled=self.cancelled
        )

    def check(self, config: Values, conditions: Conditions = _USUAL) -> Trial:
        trial = self.blank(config, "ok")
        if conditions.poison != "nan":  # a library's arrays have no guard bands
            return trial
        try:
            case, task = self._task(config)
            seconds, outputs = self._send(jobs.run_once, task, conditions.after)
            _judge(case, config, outputs, conditions.closely)
        except (Failure, WorkerLost) as error:
            return _failed(trial, error)
        return replace(trial, samples=(1000 * seconds,))

    def timed(self, trial: Trial) -> Trial:
        try:
            case, task = self._task(trial.config)
            cold = self.spec.cache == "cold"
            try:
                measurement, outputs = self._send(jobs.time_runs, task, cold, True)
            except jobs.Uncaptured:
                self.workers.baselines.close()
                measurement, outputs = self._send(jobs.time_runs, task, cold, False)
            _judge(case, trial.config, outputs, False)
        except (Failure, WorkerLost) as error:
            return _failed(trial, error)
        return replace(trial, **measurement._asdict())


def _failed(trial: Trial, error: Failure | WorkerLost) -> Trial:
    failed = failed_as(trial, error)
    return replace(failed, samples=(), message=failed.message.replace("The kernel ran", "It ran"))


def _fitted(name: str, array: Any, spec: Spec, keeps_shape: bool) -> Any:
    """In the buffer's type. It may have further axes of 1, or be flat."""
    is_flat = 1 in (array.squeeze().ndim, len(spec.shape)) and array.size == spec.size
    if is_flat or array.squeeze().shape == tuple(extent for extent in spec.shape if extent != 1):
        array = array.reshape(spec.shape)
    elif not keeps_shape:
        raise Failure("wrong", Fault(f"Its {name} has shape {array.shape}, and not {spec.shape}."))
    if array.dtype == spec.dtype:
        return np.ascontiguousarray(array)
    is_number = is_inexact(array.dtype) or array.dtype.kind in "biu"
    if is_number and is_inexact(spec.dtype) and (array.dtype.kind != "c" or spec.dtype.kind == "c"):
        with np.errstate(all="ignore"):
            return array.astype(spec.dtype, order="C")
    with suppress(TypeError, ValueError), np.errstate(all="ignore"):
        if array.dtype.kind != "c" and np.array_equal(own := array.astype(spec.dtype), array):
            return np.ascontiguousarray(own)
    raise Failure("wrong", Fault(f"Its {name} holds {array.dtype} that doesn't fit {spec.dtype}."))


def _judge(case: Case, config: Values, outputs: Arrays, closely: bool) -> None:
    own, judge = case.input_set, case.judge
    got = {n: _fitted(n, a, own.specs[n], n not in judge.bounds) for n, a in outputs.items()}
    faults = (
        judge.fault(n, array, False, closely) for n, array in got.items() if n in judge.bounds
    )
    fault = next(filter(None, faults), None)
    if not fault and (results := {name: got[name] for name in own.summarised if name in got}):
        knobs = {knob: config[knob] for knob in own.knobs}
        fault = judge.function_fault(results, knobs, False, closely)
    if fault:
        raise Failure("wrong", fault)


def _measured(runner: LocalRunner, routine: Routine, model: Trial) -> Trial:
    own = _BaselineRunner(runner.spec).opened(runner.timeouts, runner.cancelled)
    own.routine, own.maker = routine, runner.maker
    own.checked = replace(runner.checked, full={})
    try:
        trial = deepen(own, own.check(model.config))
        trial = own.timed(trial) if trial.ok else trial
    except WorkbenchError as error:  # such as too little memory for it
        trial = runner.blank({}, "error", str(error))
    return replace(trial, config={}, flops=model.flops, bytes=model.bytes)


def _measure_all(runner: LocalRunner, config: Values) -> list[Baseline]:
    model, candidate = runner.built(config)
    unbuilt = "The kernel doesn't build, so the types of its buffers are unknown." * (not candidate)
    return [
        Baseline(
            routine.name,
            routine.library,
            runner.blank({}, "skipped", obstacle)
            if (obstacle := routine.obstacle or unbuilt)
            else _measured(runner, routine, model),
        )
        for routine in routines_of(runner.spec)
    ]


def has_baselines(runner: Runner) -> bool:
    given = runner.spec.checks.baselines
    return given is not False and bool(given or runner.spec.base.named("baseline"))


def measure_baselines(runner: Runner, config: Values) -> list[Baseline]:
    """Check each fully, and time the right ones. `config` is any that builds."""
    return runner.call(_measure_all, config) if has_baselines(runner) else []


def load_libraries(runner: LocalRunner) -> None:
    """Ahead of the baselines' turn, since torch takes seconds. A CPU has no core to spare."""
    if has_baselines(runner) and runner.spec.device.type != "CPU":
        names = {routine.library for routine in routines_of(runner.spec) if not routine.obstacle}
        worker = runner.workers.baselines
        ahead(lambda: [worker.call(jobs.load_library, n, timeouts=runner.timeouts) for n in names])
