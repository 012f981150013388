"""The command, or the Python, that repeats a finding."""

import shlex
from dataclasses import replace

from ..runtime.backends.protocols import present_devices
from ..runtime.values import Values, describe
from ..tuning.depths.outcome import Check
from ..tuning.evaluator import Evaluator


def _command(own: Evaluator, file: str, sizes: Values, config: Values) -> str:
    words = ["workbench", "check", file]
    for flag, values in (("--at", own.point.options | sizes), ("--config", config)):
        words += [flag, describe(values).replace(", ", ",")] if values else []
    devices = present_devices()
    if own.device in devices and own.device != present_devices(own.definition.plan.backends)[0]:
        words += ["--device", str(devices.index(own.device))]
    for folder in own.definition.folders[1:]:
        words += ["--include", str(folder)]
    for flag, value in (("--rtol", own.data.rtol), ("--atol", own.data.atol)):
        words += [] if value is None else [flag, repr(value)]
    return shlex.join(words)


def _python(own: Evaluator, sizes: Values, config: Values) -> str:
    data = own.data
    settings = [f"{name}={value!r}" for name, value in (own.point.options | sizes).items()]
    numbers = {"seed": data.seed or None, "rtol": data.rtol, "atol": data.atol}
    settings += [f"{name}={value}" for name, value in numbers.items() if value is not None]
    settings += [f"{name}=…" for name in ("inputs", "expect") if getattr(data, name) is not None]
    knobs = ", ".join(f"{name}={value!r}" for name, value in config.items())
    return f"{own.definition.name}.at({', '.join(settings)}).check({knobs})"


def with_commands(check: Check, own: Evaluator, file: str) -> Check:
    """`file` is what the template was loaded from, if anything. The checks are seeded."""
    is_plain = own.data.inputs is None and own.data.expect is None and not own.data.seed

    def command(sizes: Values) -> str:
        if file and is_plain:
            return _command(own, file, sizes, check.config)
        return _python(own, sizes, check.config)

    findings = (
        replace(found, command=command(found.sizes if found.kind == "sizes" else own.point.sizes))
        for found in check.findings
    )
    return replace(check, findings=tuple(findings))
