"""From a configuration to a trial, for one problem on one device of this machine."""

import hashlib
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..runtime.arguments import Executable, link
from ..runtime.backends.protocols import Compiled
from ..runtime.binding import BoundPlan, bind, obstacle, render, work
from ..runtime.errors import BuildError, InputError, TemplateError
from ..runtime.plan import Scope
from ..runtime.values import Values, describe
from ..template.diagnostics import read_log, summarise
from .checking.case import Case, CaseMaker
from .checking.comparison import Fault
from .checking.hints import mistyped, stray_access, uncleared, unlaunched
from .checking.inputs import specs_of
from .depths.checked import Checked
from .host_memory import explaining_shortage
from .measuring.buffers import Signature
from .measuring.failures import OUTPUT_BYTES, Failure
from .measuring.measurer import Measurer
from .measuring.runs import Conditions
from .measuring.stages import Trace
from .measuring.timing import Measurement
from .runner import Arguments, Runner, T
from .search import pipeline
from .search.state import SearchState
from .spec import ProblemSpec
from .stages import first_fault, wrong_output
from .threads import Cancelled, Flag, result_of
from .trial import Trial
from .workers.builders import NOW
from .workers.device import DeviceWorkers, workers_for
from .workers.worker import WorkerLost

_USUAL = Conditions()
#: Giving up a checked run costs the worker its life, so one that nobody wants may go on this long.
_GRACE_S = 1.0


@dataclass(frozen=True, eq=False)
class Pending:
    """A configuration whose build has been asked for, or that needs none because it is invalid."""

    config: Values
    scope: Scope
    bound: BoundPlan | None = None
    build: Future[Compiled] | None = None
    refusal: str = ""

    def cancel(self) -> None:
        if self.build is not None:
            self.build.cancel()


class _Located(Failure):
    """Its fault already names the launch."""


class LocalRunner(Runner):
    """Arrays are made at the first trial, and kept."""

    def moved(self, spec: ProblemSpec, checked: Checked | None = None) -> "LocalRunner":
        return LocalRunner(spec, checked or self.checked).opened(self.timeouts, self.cancelled)

    def on(self, maker: CaseMaker) -> "LocalRunner":
        """A copy for a further case."""
        other = self.until(self.cancelled)
        other.maker = maker
        return other

    def call(self, request: Callable[["LocalRunner", *Arguments], T], *arguments: *Arguments) -> T:
        with explaining_shortage():
            return request(self, *arguments)

    def search(self, state: SearchState, stopping: Flag) -> Iterator[Trial]:
        with explaining_shortage():
            yield from pipeline.search(self, state, stopping)

    @property
    def case(self) -> Case | None:
        """Its inputs and their judge, once they are made."""
        return self.maker.case

    @property
    def workers(self) -> DeviceWorkers:
        return workers_for(self.spec.device)

    def build(self, config: Values, priority: float = NOW) -> Future[Compiled]:
        build, typedefs = render(self.spec.scope(config)), self.maker.typedefs

        def learn(future: Future[Compiled]) -> None:
            if not future.cancelled() and future.exception() is None:
                typedefs.update(future.result().typedefs)

        builders = self.workers.builders
        future = builders.submit(self.spec.compiler, build, typedefs, self.timeouts, priority)
        future.add_done_callback(learn)
        return future

    def start(self, config: Values, priority: float = NOW) -> Pending:
        scope = self.spec.scope(config)
        if refusal := obstacle(scope):
            return Pending(config, scope, refusal=refusal)
        try:
            bound = bind(scope, self.spec.scalars)
        except TemplateError as error:
            return Pending(config, scope, refusal=str(error))
        return Pending(config, scope, bound, self.build(config, priority))

    def compiled(
        self, config: Values, build: Future[Compiled] | None = None
    ) -> tuple[Trial, Compiled | None]:
        """Only build, or wait for a build. The trial has what the compiler said, or its failure."""
        trial, scope = self.blank(config), self.spec.scope(config)
        try:
            compiled = result_of(build or self.build(config), self.cancelled)
        except BuildError as error:
            log, diagnostics = read_log(str(error), scope)
            message = summarise(log, diagnostics)
            return replace(
                trial, status="compile_error", message=message, log=log, diagnostics=diagnostics
            ), None
        except WorkerLost as lost:
            return replace(trial, status=lost.status, message=f"While building: {lost}"), None
        log, diagnostics = read_log(compiled.log, scope)
        flags, resources = compiled.build.flags, compiled.resources
        return replace(
            trial, log=log, diagnostics=diagnostics, flags=flags, resources=resources
        ), compiled

    def built(self, what: Pending | Values) -> tuple[Trial, Executable | None]:
        """Build and link. Without a candidate the trial is final; with one, not yet."""
        pending = what if isinstance(what, Pending) else self.start(what)
        if pending.bound is None:
            return self.blank(pending.config, message=pending.refusal), None
        trial, compiled = self.compiled(pending.config, pending.build)
        if compiled is None:
            return trial, None
        try:
            candidate = link(pending.bound, compiled)
        except InputError as error:
            if pending.config == self.spec.usual:
                raise  # the template is at fault, and not just one of its configurations
            return replace(trial, message=str(error)), None
        specs = specs_of(candidate)
        code = compiled.binary or pending.bound.build
        identity = repr(
            (code, candidate.calls, candidate.scratch, *candidate.bound.layouts.items())
        ).encode()
        moved = sum(spec.nbytes * (2 if spec.role == "inout" else 1) for spec in specs.values())
        work(pending.scope, "cost")  # a lookup would pass over a faulty one in silence
        trial = replace(
            trial,
            flops=work(pending.scope, "flops"),
            bytes=work(pending.scope, "bytes") or moved,
            fingerprint=hashlib.sha256(identity).hexdigest()[:24],
        )
        if (used := candidate.local_bytes) > (limit := self.spec.device.limits["local_mem_size"]):
            message = (
                f"The kernel needs {used:,} bytes of local memory, and the device has {limit:,}."
            )
            return replace(trial, status="launch_error", message=message), None
        return trial, candidate

    def candidate(self, config: Values) -> Executable:
        """For a configuration that is known to build."""
        _, candidate = self.built(config)
        assert candidate is not None
        return candidate

    def attempt(
        self,
        pending: Pending,
        timed: Collection[str] = (),
        best_ms: float | None = None,
        measuring: Callable[[Values | None], object] = bool,
        abandoned: Flag | None = None,
    ) -> Trial:
        """One trial at the quick depth. It comes back unmeasured if its fingerprint is `timed`.

        `measuring` gets the configuration before its first launch, and None once it is back. With
        `abandoned`, a run that has begun goes on until that is true.
        """
        try:
            trial, candidate = self.built(pending)
        finally:
            pending.cancel()
        if candidate is None or trial.fingerprint in timed:
            return trial
        if self.cancelled():
            raise Cancelled
        measuring(trial.config)
        try:
            return self.until(abandoned or self.cancelled).measure(trial, candidate, best_ms)
        finally:
            measuring(None)

    def run(self, config: Values, abandoned: Flag | None = None) -> Trial:
        """`attempt` from the start."""
        self.workers.wake()
        return self.attempt(self.start(config), abandoned=abandoned)

    def measure(self, trial: Trial, candidate: Executable, best_ms: float | None = None) -> Trial:
        """Check and time. A candidate far behind `best_ms` gets fewer samples."""
        try:
            case, cold = self.ready(trial.config, candidate), self.spec.cache == "cold"
            self._check_scratch(trial.config, candidate, case)
            return self._passed(trial, self._ask(case, Measurer.measure, candidate, cold, best_ms))
        except (Failure, WorkerLost) as error:
            return self._explained(trial, error, candidate)

    def check(self, config: Values, conditions: Conditions = _USUAL) -> Trial:
        """Check without timing. If it is right, its one sample is only a rough time."""
        return self._checked(config, Measurer.check, conditions)

    def repeat(self, config: Values, seconds: float) -> Trial:
        """Check again and again for this long, while other work competes for the device."""
        return self._checked(config, Measurer.repeat, seconds)

    def outputs(self, config: Values) -> dict[str, Any] | None:
        """What a configuration writes, provided that it is right."""
        if not self.check(config).ok or self.case is None:
            return None
        try:
            return self._ask(self.case, Measurer.outputs, self.candidate(config))
        except (Failure, WorkerLost):
            return None

    def trace(
        self,
        case: Case,
        candidate: Executable,
        watched: Mapping[str, Collection[Signature]],
        kept: Collection[str],
        conditions: Conditions = _USUAL,
    ) -> Trace:
        found = self._ask(case, Measurer.trace, candidate, conditions, watched, kept)
        if any(stage.damage and stage.damage.tainted for stage in found.stages):
            self.workers.distrust()
        return found

    def time_launches(self, trial: Trial) -> Trial:
        """The same trial, with the time of each launch if it has a time itself."""
        if not trial.time_ms or trial.launches or self.case is None:
            return trial
        candidate, times = self.candidate(trial.config), [trial.time_ms]
        try:
            if len(candidate.calls) > 1:
                cold = self.spec.cache == "cold"
                times = self._ask(self.case, Measurer.launch_times, candidate, cold)
        except (Failure, WorkerLost) as error:
            return replace(failed_as(trial, error), samples=())
        pairs = zip(candidate.calls, times, strict=False)
        return replace(trial, launches=tuple({"kernel": c.kernel, "time_ms": t} for c, t in pairs))

    def race(self, entrants: Sequence[tuple[Trial, Executable]]) -> list[Trial]:
        """Time checked candidates in turn. Raises `Failure` or `WorkerLost` if any fails."""
        assert self.case is not None
        trials, candidates = zip(*entrants, strict=True)
        found = self._ask(self.case, Measurer.race, candidates, self.spec.cache == "cold")
        return list(map(self._passed, trials, found))

    def sampled(self, trial: Trial, candidate: Executable) -> Trial:
        """A checked trial with one more sample, or else as it now fails."""
        assert self.case is not None
        try:
            new = self._ask(self.case, Measurer.sample, candidate, self.spec.cache == "cold")
        except (Failure, WorkerLost) as error:
            return replace(failed_as(trial, error), samples=())
        samples = new.samples and trial.samples + new.samples
        return replace(trial, samples=samples, batch=new.batch, message=new.message)

    def prepare(self, config: Values | None = None) -> Case | None:
        """Make the inputs and expected outputs, on the host, if `config` or the default builds."""
        if self.case is None and (candidate := self.built(config or self.spec.usual)[1]):
            self.maker.prepare(candidate)
        return self.case

    def _ask(
        self, case: Case, method: Callable[[Measurer, str, *Arguments], T], *arguments: *Arguments
    ) -> T:
        return self.workers.call(
            case, method, *arguments, timeouts=self.timeouts, cancelled=self.cancelled
        )

    def _checked(
        self, config: Values, method: Callable[[Measurer, str, Executable, T], float | None], how: T
    ) -> Trial:
        if self.cancelled():
            raise Cancelled
        trial, candidate = self.built(config)
        if candidate is None:
            return trial
        try:
            case, patience = self.ready(config, candidate), time.monotonic() + _GRACE_S
            patient = self.until(lambda: time.monotonic() > patience and self.cancelled())
            if how is _USUAL:
                patient._check_scratch(config, candidate, case)
            seconds = patient._ask(case, method, candidate, how)
        except (Failure, WorkerLost) as error:
            conditions = how if isinstance(how, Conditions) else None
            return self._explained(trial, error, candidate, conditions)
        return self._passed(trial, Measurement((1000 * (seconds or 0),), 1))

    def _passed(self, trial: Trial, measurement: Measurement) -> Trial:
        checked_against = self.maker.checked_against
        if self.spec.remark and measurement.message:
            measurement = measurement._replace(message=f"{measurement.message} {self.spec.remark}")
        return replace(trial, status="ok", checked_against=checked_against, **measurement._asdict())

    def _check_scratch(self, config: Values, candidate: Executable, case: Case) -> None:
        """In further cases only the outputs count, and scratch just helps to explain them."""
        if self.maker.is_stated and self.maker.scratch_judges(config, candidate):
            fault, output = self._first_fault(config, candidate, case, _USUAL, None)
            if fault:
                raise _Located("wrong", fault, output)

    def _first_fault(
        self,
        config: Values,
        candidate: Executable,
        case: Case,
        conditions: Conditions,
        known: Fault | None,
    ) -> tuple[Fault | None, str]:
        """With what the kernels printed."""
        judges = self.maker.scratch_judges(config, candidate)
        others = case.output_bounds.keys() - {wrong_output(known)} if known else ()
        watched = {scratch.name: scratch.right.copy() for scratch in judges}
        trace = self.trace(case, candidate, watched, sorted(others), conditions)
        poisoned = conditions.after is None and conditions.poison == "nan"
        return first_fault(candidate, case, trace, judges, known, poisoned), trace.output

    def _explained(
        self,
        trial: Trial,
        error: Failure | WorkerLost,
        candidate: Executable,
        conditions: Conditions | None = _USUAL,
    ) -> Trial:
        """The failed trial, with the launch to blame if a run under `conditions` shows it.

        It gets a hint if the cause may lie in the directives.
        """
        is_vague = type(error) is Failure and error.status == "wrong" and len(candidate.calls) > 1
        if isinstance(error, Failure) and is_vague and conditions and self.case:
            with suppress(Failure, WorkerLost, InputError):  # the verdict stands without it
                run = trial.config, candidate, self.case, conditions
                fault = self._first_fault(*run, error.fault)[0] or error.fault
                error = Failure("wrong", fault, error.output)
        failed, plan = failed_as(trial, error), self.spec.plan
        if failed.status == "crashed":  # a driver that interprets can name the line
            message, diagnostics = read_log(failed.message, self.spec.scope(trial.config))
            failed = replace(failed, message=message, diagnostics=failed.diagnostics + diagnostics)
        if isinstance(error, Failure):
            failed = replace(failed, message=failed.message + uncleared(error.fault, candidate))
        if failed.status in ("wrong", "crashed"):
            failed = replace(failed, message=failed.message + mistyped(candidate))
        kind = error.fault.kind if isinstance(error, Failure) else ""
        if failed.status == "crashed" or kind == "stray":
            hint = stray_access(plan, self.spec.checks, candidate)
            return replace(failed, message=failed.message + hint)
        hint = unlaunched(plan, candidate) if kind == "unwritten" else ""
        return replace(failed, message=failed.message.replace(" wrong.", f" wrong.{hint}", 1))

    def ready(self, config: Values, candidate: Executable) -> Case:
        return self.maker.complete(candidate, partial(self._default_outputs, config))

    def _default_outputs(self, asker: Values, case: Case) -> dict[str, Any]:
        trial, candidate = self.built(config := self.spec.usual)
        if candidate is not None:
            try:
                return self._ask(case, Measurer.outputs, candidate)
            except (Failure, WorkerLost) as error:
                if asker == config:
                    raise
                trial = failed_as(trial, error)
        raise Failure("invalid", Fault(NO_REFERENCE.format(describe(config), trial.outcome())))


NO_REFERENCE = (
    "There is no expect, and the default ({}), with which outputs would be compared, failed. "
    "Add an expect, or list a value that works first. The default's outcome was {}"
)


def failed_as(trial: Trial, error: Failure | WorkerLost) -> Trial:
    if isinstance(error, WorkerLost):
        printed = error.output[:OUTPUT_BYTES]
        return replace(trial, status=error.status, message=str(error), output=printed)
    message, mismatch, *_ = error.fault
    return replace(
        trial, status=error.status, message=message, mismatch=mismatch, output=error.output
    )
