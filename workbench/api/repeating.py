"""The command, or the Python, that repeats a finding."""

import shlex
from dataclasses import replace

from ..runtime.discovery import device_for, present_devices
from ..runtime.registry import is_untimed
from ..runtime.values import Values, describe
from ..tuning.depths.outcome import Check
from ..tuning.spec import ProblemSpec


def _command(spec: ProblemSpec, sizes: Values, config: Values) -> str:
    words = ["workbench", "check", spec.definition.file]
    for flag, values in (("--at", spec.point.options | sizes), ("--config", config)):
        words += [flag, describe(values).replace(", ", ",")] if values else []
    devices = present_devices()
    if spec.device in devices and spec.device != present_devices(spec.plan.backends)[0]:
        words += ["--device", str(devices.index(spec.device))]
    elif is_untimed(backend := spec.device.backend) and spec.device != device_for(
        spec.plan, backend
    ):
        words += ["--device", f"{backend}:{spec.device.architecture}"]
    for folder in spec.definition.folders[1:]:
        words += ["--include", str(folder)]
    for flag, value in (("--rtol", spec.checks.rtol), ("--atol", spec.checks.atol)):
        words += [] if value is None else [flag, repr(value)]
    return shlex.join(words)


def _python(spec: ProblemSpec, sizes: Values, config: Values) -> str:
    checks = spec.checks
    settings = [f"{name}={value!r}" for name, value in (spec.point.options | sizes).items()]
    numbers = {"seed": checks.seed or None, "rtol": checks.rtol, "atol": checks.atol}
    settings += [f"{name}={value}" for name, value in numbers.items() if value is not None]
    settings += [f"{name}=…" for name in ("inputs", "expect") if getattr(checks, name) is not None]
    knobs = ", ".join(f"{name}={value!r}" for name, value in config.items())
    return f"{spec.definition.name}.at({', '.join(settings)}).check({knobs})"


def with_commands(check: Check, spec: ProblemSpec) -> Check:
    """The checks are seeded, so each finding comes again."""
    is_plain = spec.checks.is_plain and not spec.checks.seed

    def command(sizes: Values) -> str:
        if spec.definition.file and is_plain:
            return _command(spec, sizes, check.config)
        return _python(spec, sizes, check.config)

    findings = (
        replace(found, command=command(found.sizes if found.kind == "sizes" else spec.point.sizes))
        for found in check.findings
    )
    return replace(check, findings=tuple(findings))
