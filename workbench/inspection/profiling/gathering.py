"""Putting a profile together from machine code, a card's counters and a study's trials."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...runtime.errors import DeviceError, InputError
from ...runtime.plan import Point
from ...runtime.values import Values
from ...template.definition import Definition
from ...tuning.finals import hold_finals
from ...tuning.runner import Runner
from ...tuning.spec import ProblemSpec
from ...tuning.threads import Flag, never
from ...tuning.trial import Trial
from ...tuning.workers.worker import Timeouts
from ..targets import device_for, target_of, targets_for
from . import knobs, static
from .counters import count
from .outcome import Evidence, Finding, Line
from .profile import Profile

MOST_FINDINGS = 5
#: For a machine without a card that can be compiled for.
_USUAL_TARGETS = ("sm_90", "gfx942")
#: The findings that a knob is likely to cause, and so are worth further builds.
_FROM_KNOBS = ("spill", "local_array")
_NOT_RUN = "Nothing was run, so there are no times and no counters. {}"


class Profiler:
    """For one problem. It compiles for `target`, and runs where `runner` is."""

    def __init__(
        self,
        definition: Definition,
        point: Point,
        target: str | None,
        runner: Runner | None,
        timeouts: Timeouts,
        cancelled: Flag = never,
    ) -> None:
        self._definition, self._point, self._runner = definition, point, runner
        self._timeouts, self._cancelled = timeouts, cancelled
        self._missing: list[str] = []
        self._limits: Mapping[str, int] | None = None
        self._target = self._own_target() if target is None else device_for(target).name
        if runner is None:
            way = (
                "Leave out --target on a machine with an NVIDIA GPU and Nsight Compute."
                if target
                else "No GPU here runs it."
            )
            self._missing.append(_NOT_RUN.format(way))

    def _own_target(self) -> str | None:
        """The device's, else one that stands in for it."""
        possible = targets_for(self._definition.plan)
        device = self._runner.spec.device if self._runner else None
        if device and (own := target_of(device)) in possible:
            self._limits = device.limits
        reason = "No compiler here takes this language."
        is_hip = any(file.endswith(".hip") for _, file, _ in self._definition.plan.origins)
        usual = _USUAL_TARGETS[::-1] if is_hip else _USUAL_TARGETS
        wanted = [own] if device and self._limits else usual
        for target in (each for each in wanted if each and each in possible):
            try:
                device_for(target)
            except DeviceError as error:
                reason = str(error)
                continue
            if not self._limits:
                self._missing.append(
                    f"The machine code is that for {target}, and not for a device here. "
                    "--target chooses another GPU."
                )
            return target
        if self._runner is None:
            raise DeviceError(reason)
        self._missing.append(f"The machine code was not read. {reason}")
        return None

    def _spec(self) -> ProblemSpec:
        """Whose configurations are meant."""
        if self._runner:
            return self._runner.spec
        return ProblemSpec(self._definition, self._point, device_for(self._target or ""))

    def _compiled(self, config: Values) -> tuple[str, str, Evidence]:
        if self._target is None:
            return "ok", "", Evidence()
        what = self._definition, self._target, self._point, config
        report, evidence = static.examine(*what, self._timeouts, self._cancelled, self._limits)
        return report.status, report.message, evidence

    def _kinds_at(self, config: Values) -> set[str] | None:
        status, _, evidence = self._compiled(config)
        return {finding.kind for finding in evidence.findings} if status == "ok" else None

    def _with_knobs(
        self, findings: Sequence[Finding], config: Values, trials: Sequence[Trial]
    ) -> list[Finding]:
        said = [knobs.from_trials(each, self._definition.plan, config, trials) for each in findings]
        open_ = {f.kind for f, text in zip(findings, said, strict=True) if not text} & {
            *_FROM_KNOBS
        }
        built = knobs.from_builds(open_, config, self._spec().space, self._kinds_at)
        return [
            finding._replace(
                message=f"{finding.message} {text or built.get(finding.kind, '')}".strip()
            )
            for finding, text in zip(findings, said, strict=True)
        ]

    def _one(self, config: Values, trial: Trial | None) -> Profile:
        status, message, compiled = self._compiled(config)
        counted, missing = Evidence(), [*self._missing]
        if self._runner and trial:
            if status != "ok" and trial.ok:  # the device itself has the last word
                missing.append(f"For {self._target} it ends as {status}: {message}")
            status, message = trial.status, trial.message
            counted = self._runner.call(count, config) if status in ("ok", "wrong") else counted
        measured = {finding.kind for finding in counted.findings}
        estimated = [finding for finding in compiled.findings if finding.kind not in measured]
        # What was measured comes before what is only estimated.
        findings = [
            f for own in (counted.findings, estimated) for f in sorted(own, key=lambda f: -f.cost)
        ]
        return Profile(
            self._definition.name,
            config,
            self._target,
            self._runner.spec.device.name if self._runner else None,
            status,
            message,
            trial.time_ms if trial else None,
            tuple(findings[:MOST_FINDINGS]),
            compiled.metrics | counted.metrics,
            _joined(compiled.lines, counted.lines),
            tuple(dict.fromkeys([*missing, *compiled.missing, *counted.missing])),
            report=counted.report,
        )

    def profile(
        self,
        given: Mapping[str, object],
        against: Mapping[str, object] | None = None,
        trials: Sequence[Trial] = (),
    ) -> Profile:
        """`against` has the other configuration's differing knobs. `trials` are a study's."""
        if not isinstance(against, Mapping | None):
            raise InputError("against must be a dict of knobs, such as {'WG': 64}.")
        spec = self._spec()
        configs = [config := spec.complete(given)]
        if against is not None:
            configs.append(spec.complete({**given, **against}))
        timed = self._runner.call(hold_finals, configs).trials if self._runner else []
        own, *other = (
            self._one(each, next((t for t in timed if t.config == each), None)) for each in configs
        )
        findings = self._with_knobs(own.findings, config, [*trials, *timed])
        return replace(own, findings=tuple(findings), against=next(iter(other), None))


def _joined(compiled: Sequence[Line], counted: Sequence[Line]) -> tuple[Line, ...]:
    """Where there are counters, the heat is theirs alone."""
    found = {line[:2]: line._replace(heat=0.0) if counted else line for line in compiled}
    for line in counted:
        found[line[:2]] = line._replace(metrics=found.get(line[:2], line).metrics | line.metrics)
    return tuple(found[place] for place in sorted(found))
