"""From a configuration to a trial, for one problem on one device."""

import hashlib
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..runtime.arguments import Executable, link
from ..runtime.backends.protocols import Compiled
from ..runtime.binding import BoundPlan, bind, obstacle, render, scope_of, work
from ..runtime.devices import Device
from ..runtime.errors import BuildError, InputError, TemplateError
from ..runtime.plan import Point, Scope
from ..runtime.values import Values, canonical, describe
from ..template.definition import Definition
from ..template.diagnostics import read_log, summarise
from ..template.space import Space, space_of
from .checking.case import CaseMaker, Derivation
from .checking.comparison import Fault
from .checking.expectation import CheckSettings
from .checking.hints import stray_access, unlaunched
from .checking.inputs import specs_of
from .measuring.measurer import Conditions, Failure, Measurement
from .trial import Trial
from .workers.device import Case, DeviceWorkers, workers_for
from .workers.worker import Cancelled, Timeouts, WorkerLost, never

#: Build priorities: someone is waiting; a study's next trials; a guess at what comes next.
NOW, SOON, MAYBE = range(3)
_USUAL = Conditions()
#: Giving up a checked run costs the worker its life, so one that nobody wants may go on this long.
_GRACE_S = 1.0


@dataclass(frozen=True)
class Pending:
    """A configuration whose build has been asked for, or that needs none because it is invalid."""

    config: Values
    timeouts: Timeouts
    scope: Scope
    bound: BoundPlan | None = None
    build: Future[Compiled] | None = None
    refusal: str = ""

    def cancel(self) -> None:
        if self.build is not None:
            self.build.cancel()


class Evaluator:
    """Safe to use from several threads. Arrays are made at the first trial and kept."""

    def __init__(
        self,
        definition: Definition,
        point: Point,
        device: Device,
        data: CheckSettings,
        cache: str,
        derivation: Derivation | None = None,
    ) -> None:
        if cache not in ("cold", "hot"):
            raise InputError(f"cache must be 'cold' or 'hot', not {cache!r}.")
        self.definition = definition
        self.point = point
        self.device = device
        self.data = data
        self.cache = cache
        self._scalars = derivation.variation.scalars if derivation else {}
        self.base = scope_of(definition.plan, device.limits, *point, self._scalars)
        self._typedefs: dict[str, str] = {}
        self._reference = CaseMaker(self.base, data, device, derivation)

    def derived(self, sizes: Values, data: CheckSettings, derivation: Derivation) -> "Evaluator":
        """A further case of this problem."""
        point = Point(self.point.options, sizes)
        other = Evaluator(self.definition, point, self.device, data, self.cache, derivation)
        other._typedefs.update(self._typedefs)
        return other

    @property
    def setup(self) -> Case | None:
        """Its inputs and their judge, once they are made."""
        return self._reference.setup

    @cached_property
    def space(self) -> Space:
        return space_of(self.base)

    @property
    def workers(self) -> DeviceWorkers:
        return workers_for(self.device)

    @property
    def unstated(self) -> list[str]:
        """The outputs that are known to have no `expect`."""
        if self._reference.unstated or self.data.expect is not None:
            return self._reference.unstated
        stated = self.base.named("expect")
        return [name for name in self.base.named("out", "inout") if name not in stated]

    @property
    def checked_against(self) -> str:
        return "default" if self.unstated else "expect"

    def scope(self, config: Values) -> Scope:
        return Scope(self.definition.plan, self.base, config)

    def build(self, config: Values, timeouts: Timeouts, priority: float = NOW) -> Future[Compiled]:
        future = self.workers.builders.submit(
            render(self.scope(config)), self._typedefs, timeouts, priority
        )
        future.add_done_callback(self._learn_types)
        return future

    def _learn_types(self, future: Future[Compiled]) -> None:
        if not future.cancelled() and future.exception() is None:
            self._typedefs.update(future.result().typedefs)

    def start(self, config: Values, timeouts: Timeouts, priority: float = NOW) -> Pending:
        scope = self.scope(config)
        if refusal := obstacle(scope):
            return Pending(config, timeouts, scope, refusal=refusal)
        try:
            bound = bind(scope, self._scalars)
        except TemplateError as error:
            return Pending(config, timeouts, scope, refusal=str(error))
        return Pending(config, timeouts, scope, bound, self.build(config, timeouts, priority))

    def built(
        self, pending: Pending, cancelled: Callable[[], bool] = never
    ) -> tuple[Trial, Executable | None]:
        """Wait for the build. Without a candidate the trial is final; with one, not yet."""
        trial = Trial(
            pending.config,
            "invalid",
            pending.refusal,
            checked_against=self.checked_against,
            cache=self.cache,
        )
        if pending.bound is None or pending.build is None:
            return trial, None
        trial, compiled = self.await_build(trial, pending.build, cancelled)
        if compiled is None:
            return trial, None
        try:
            candidate = link(pending.bound, compiled)
        except InputError as error:
            if pending.config == (self.space.nearest_to_default() or self.space.default):
                raise  # the template is at fault, and not just one of its configurations
            return replace(trial, message=str(error)), None
        specs = specs_of(candidate)
        code = compiled.binary or pending.bound.build
        identity = repr((code, candidate.calls, candidate.scratch)).encode()
        moved = sum(spec.nbytes * (2 if spec.role == "inout" else 1) for spec in specs.values())
        trial = replace(
            trial,
            flops=work(pending.scope, "flops"),
            bytes=work(pending.scope, "bytes") or moved,
            fingerprint=hashlib.sha256(identity).hexdigest()[:24],
        )
        if (used := candidate.local_bytes) > (limit := self.device.limits["local_mem_size"]):
            message = (
                f"The kernel needs {used:,} bytes of local memory, and the device has {limit:,}."
            )
            return replace(trial, status="launch_error", message=message), None
        return trial, candidate

    def await_build(
        self, trial: Trial, build: Future[Compiled], cancelled: Callable[[], bool]
    ) -> tuple[Trial, Compiled | None]:
        """Add what the compiler said to `trial`, and its status if the build failed."""
        while not wait([build], 0.05).done:
            if cancelled():
                raise Cancelled
        scope = self.scope(trial.config)
        try:
            compiled = build.result()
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

    def measure(
        self,
        trial: Trial,
        candidate: Executable,
        timeouts: Timeouts,
        best_ms: float | None = None,
        cancelled: Callable[[], bool] = never,
    ) -> Trial:
        """Check and time. A candidate far behind `best_ms` gets fewer samples."""
        try:
            setup = self._ready(trial.config, candidate, timeouts, cancelled)
            cold = self.cache == "cold"
            found = self.workers.call(
                setup, "measure", candidate, cold, best_ms, timeouts=timeouts, cancelled=cancelled
            )
        except (Failure, WorkerLost) as error:
            return self._explained(_failed(trial, error), candidate)
        return replace(trial, status="ok", checked_against=self.checked_against, **found._asdict())

    def _explained(self, failed: Trial, candidate: Executable) -> Trial:
        if failed.status == "crashed" or re.search("out of bounds|is nan", failed.message):
            hint = stray_access(self.definition.plan, self.data, candidate)
            return replace(failed, message=failed.message + hint)
        if "never written" in failed.message:
            hint = unlaunched(self.definition.plan, candidate)
            return replace(failed, message=failed.message.replace(" wrong.", f" wrong.{hint}", 1))
        return failed

    def check(
        self,
        config: Values,
        timeouts: Timeouts,
        cancelled: Callable[[], bool],
        conditions: Conditions = _USUAL,
    ) -> Trial:
        """Check without timing. If it is right, its one sample is only a rough time."""
        return self._checked(config, timeouts, cancelled, "check", conditions)

    def repeat(
        self, config: Values, timeouts: Timeouts, cancelled: Callable[[], bool], seconds: float
    ) -> Trial:
        """Check again and again for this long, while other work competes for the device."""
        return self._checked(config, timeouts, cancelled, "repeat", seconds)

    def outputs(
        self, config: Values, timeouts: Timeouts, cancelled: Callable[[], bool]
    ) -> dict[str, Any] | None:
        """What a configuration writes, provided that it is right."""
        if not self.check(config, timeouts, cancelled).ok:
            return None
        _, candidate = self.built(self.start(config, timeouts), cancelled)
        assert self.setup is not None
        try:
            found: dict[str, Any] = self.workers.call(
                self.setup, "outputs", candidate, timeouts=timeouts, cancelled=cancelled
            )
        except (Failure, WorkerLost):
            return None
        return found

    def _checked(
        self,
        config: Values,
        timeouts: Timeouts,
        cancelled: Callable[[], bool],
        method: str,
        how: object,
    ) -> Trial:
        if cancelled():
            raise Cancelled
        trial, candidate = self.built(self.start(config, timeouts), cancelled)
        if candidate is None:
            return trial
        try:
            setup = self._ready(config, candidate, timeouts, cancelled)
            patience = time.monotonic() + _GRACE_S
            seconds = self.workers.call(
                setup,
                method,
                candidate,
                how,
                timeouts=timeouts,
                cancelled=lambda: time.monotonic() > patience and cancelled(),
            )
        except (Failure, WorkerLost) as error:
            return self._explained(_failed(trial, error), candidate)
        samples = (1000 * (seconds or 0),)
        return replace(trial, status="ok", checked_against=self.checked_against, samples=samples)

    def run(
        self, config: Values, timeouts: Timeouts, cancelled: Callable[[], bool] = never
    ) -> Trial:
        self.workers.wake()
        pending = self.start(config, timeouts)
        try:
            trial, candidate = self.built(pending, cancelled)
        finally:
            pending.cancel()
        return (
            trial
            if candidate is None
            else self.measure(trial, candidate, timeouts, None, cancelled)
        )

    def race(
        self,
        entrants: Sequence[tuple[Trial, Executable]],
        timeouts: Timeouts,
        cancelled: Callable[[], bool],
    ) -> list[Trial]:
        """Time checked candidates in turn. Raises `Failure` or `WorkerLost` if any fails."""
        assert self._reference.setup is not None
        candidates = [candidate for _, candidate in entrants]
        found: list[Measurement] = self.workers.call(
            self._reference.setup,
            "race",
            candidates,
            self.cache == "cold",
            timeouts=timeouts,
            cancelled=cancelled,
        )
        return [
            replace(
                trial, status="ok", checked_against=self.checked_against, **measurement._asdict()
            )
            for (trial, _), measurement in zip(entrants, found, strict=True)
        ]

    def prepare(
        self, timeouts: Timeouts, cancelled: Callable[[], bool], config: Values | None = None
    ) -> Case | None:
        """Make the inputs and expected outputs, on the host, if `config` or the default builds."""
        if self._reference.setup is None:
            if config is None:
                config = self.space.nearest_to_default() or self.space.default
            if candidate := self.built(self.start(config, timeouts), cancelled)[1]:
                self._reference.prepare(candidate)
        return self._reference.setup

    def data_key(self, timeouts: Timeouts, cancelled: Callable[[], bool]) -> str:
        """Equal for two problems of one template and point only if they check the same thing.

        A function's text doesn't settle what it returns, so the arrays themselves are hashed.
        """
        settings = canonical([self.data.seed, self.data.rtol, self.data.atol])
        if self.data.inputs is None and self.data.expect is None:
            return settings
        self.prepare(timeouts, cancelled)
        return self._reference.digest(settings)

    def _ready(
        self,
        config: Values,
        candidate: Executable,
        timeouts: Timeouts,
        cancelled: Callable[[], bool],
    ) -> Case:
        return self._reference.complete(
            candidate, lambda setup: self._default_outputs(setup, config, timeouts, cancelled)
        )

    def _default_outputs(
        self, setup: Case, asker: Values, timeouts: Timeouts, cancelled: Callable[[], bool]
    ) -> Any:
        config = self.space.nearest_to_default() or self.space.default
        trial, candidate = self.built(self.start(config, timeouts), cancelled)
        if candidate is not None:
            try:
                return self.workers.call(
                    setup, "outputs", candidate, timeouts=timeouts, cancelled=cancelled
                )
            except (Failure, WorkerLost) as error:
                if asker == config:
                    raise
                trial = _failed(trial, error)
        raise Failure("invalid", Fault(NO_REFERENCE.format(describe(config), trial.outcome())))


NO_REFERENCE = (
    "There is no expect, and the default ({}), with which outputs would be compared, failed. "
    "Add an expect, or list a value that works first. The default's outcome was {}"
)


def _failed(trial: Trial, error: Failure | WorkerLost) -> Trial:
    if isinstance(error, WorkerLost):
        return replace(trial, status=error.status, message=str(error))
    message, mismatch, _ = error.fault
    return replace(
        trial, status=error.status, message=message, mismatch=mismatch, output=error.output
    )
