"""What can be done for a winner whose device is absent: compile for it, and check on the CPU.

None of this is stored, since it says nothing certain of that device.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ...inspection.report import inspect
from ...inspection.targets import builds_as, target_of
from ...runtime.devices import Device
from ...runtime.discovery import present_devices
from ...runtime.errors import TemplateError, WorkbenchError
from ...runtime.plan import Point
from ...runtime.values import Values, canonical, describe
from ...store.extracts import stored_device
from ...store.store import Store
from ...template.definition import Definition
from ...tuning.depths.checked import Checked
from ...tuning.local import LocalRunner
from ...tuning.requests import wide_check
from ...tuning.resizing import Resizer
from ...tuning.spec import ProblemSpec
from ...tuning.workers.worker import Timeouts
from ..problem import Problem, runner_of
from ..promotion import adapted
from .finding import Finding

#: Of all buffers together. A CPU runs such a problem in well under a second.
_MOST_ELEMENTS = 1 << 19


class _Step(NamedTuple):
    """It has one of these three."""

    done: str = ""
    left_out: str = ""
    #: A status and its message.
    failure: tuple[str, str] | None = None


class StandIn:
    def __init__(self, store: Store, timeouts: Timeouts) -> None:
        self._store, self._timeouts, self._seen = store, timeouts, Checked()
        #: Many large problems shrink to one.
        self._verdicts: dict[str, _Step] = {}

    def examine(
        self, finding: Finding, definition: Definition, point: Point, pose: Callable[..., Problem]
    ) -> Finding:
        """`pose` is the template's `at`, with all but the sizes and the device."""
        device = stored_device(self._store, finding.backend, finding.device)
        config: Values | None = finding.config
        if (
            device
            and (config := adapted(ProblemSpec(definition, point, device), config or {})) is None
        ):
            return replace(finding, message="Its configuration is not allowed there.")
        assert config is not None
        steps = (
            _attempt("compiling for it", lambda: self._compile(definition, point, config, device)),
            _attempt("checking its results", lambda: self._check(definition, point, config, pose)),
        )
        done = tuple(step.done for step in steps if step.done)
        left_out = [f"running and timing it on {finding.device}, which is absent"]
        left_out += (step.left_out for step in steps if step.left_out)
        said = [f"It {' and '.join(done)}."] * bool(done) + [f"Left out: {'; '.join(left_out)}."]
        usual = "partial" if done else "skipped", " ".join(said)
        status, message = next((step.failure for step in steps if step.failure), usual)
        return replace(finding, status=status, message=message, done=done, left_out=tuple(left_out))

    def _compile(
        self, definition: Definition, point: Point, config: Values, device: Device | None
    ) -> _Step:
        target = target_of(device) if device else None
        if not (device and target and builds_as(definition.plan, device)):
            return _Step(left_out="compiling for it, which takes its own driver")
        report = inspect(
            definition,
            target,
            point,
            config,
            self._timeouts,
            limits=device.limits,
            with_lines=False,
        )
        if report.status == "ok":
            return _Step(f"compiled for {target}")
        return _Step(failure=(report.status, f"For {target}: {report.message}"))

    def _check(
        self, definition: Definition, point: Point, config: Values, pose: Callable[..., Problem]
    ) -> _Step:
        plan = definition.plan
        cpu = next(
            (d for d in present_devices() if d.type == "CPU" and d.backend in plan.backends), None
        )
        if cpu is None:
            return _Step(
                left_out=f"checking its results, since no CPU here runs {plan.language.title}"
            )
        if adapted(ProblemSpec(definition, point, cpu), config) != config:
            return _Step(
                left_out="checking its results, since its configuration is not allowed on the CPU"
            )
        resizer = Resizer(plan, cpu.limits, point, config)
        sizes = resizer.shrunk(resizer.free, 16, lambda s: resizer.elements(s) <= _MOST_ELEMENTS)
        small = resizer.point(sizes)
        if (key := canonical([small, config])) not in self._verdicts:
            spec = runner_of(pose(small.options | small.sizes, device=cpu)).spec
            check = wide_check(LocalRunner(spec, self._seen).opened(self._timeouts), config)
            where = f"on the CPU{f' at {describe(small.sizes)}' * bool(small.sizes)}"
            if not check.bar:
                self._verdicts[key] = _Step(f"was right {where}")
            elif check.status in ("wrong", "crashed") and not plan.allows("races"):
                self._verdicts[key] = _Step(failure=(check.status, f"Checked {where}: {check.bar}"))
            else:  # it may well need what only its own device has
                why = f"checking its results, which {where} ended as {check.status}: {check.bar}"
                self._verdicts[key] = _Step(left_out=why.rstrip("."))
        return self._verdicts[key]


def _attempt(what: str, step: Callable[[], _Step]) -> _Step:
    try:
        return step()
    except TemplateError as error:
        return _Step(failure=("invalid", str(error)))
    except WorkbenchError as error:  # such as a compiler that is not installed
        return _Step(left_out=f"{what} ({str(error).rstrip('.')})")
