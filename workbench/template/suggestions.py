"""The directives that a kernel still lacks, worked out from its signature and its defaults."""

import re
from collections.abc import Mapping

from ..runtime.backend import Parameter
from ..runtime.comments import without_comments
from ..runtime.plan import BUFFER_ROLES
from ..runtime.values import Value
from .definition import Definition

_GROUP_KNOB = re.compile(r"WG|GROUP|BLOCK|LOCAL|THREADS", re.IGNORECASE)
# Integers that say where or how, rather than how many.
_ZERO = re.compile(r"off|start|begin|flag|conj|rotat|trans|^do_|^is_|^use_", re.IGNORECASE)
_ONE = re.compile(r"inc|step|stride", re.IGNORECASE)


def _around(default: Value) -> str:
    if not isinstance(default, int):
        return str(default)
    values = [default, *([0, 1] if default == 0 else [default // 2 or 1, default * 2, default * 4])]
    return ", ".join(map(str, dict.fromkeys(values)))


def _role(parameter: Parameter, code: str) -> str:
    if parameter.space == "local":
        return "scratch"
    element = rf"\b{parameter.name}\s*\[(?:[^][]|\[[^][]*\])*\]\s*"
    writes = len(re.findall(rf"{element}=(?!=)", code))
    if parameter.const:
        return "in"
    if re.search(rf"{element}(?:[-+*/|&^]=|\+\+|--)|atom\w+\s*\(\s*&?\s*{parameter.name}\b", code):
        return "inout"
    if len(re.findall(element, code)) == writes:
        return "out"
    return "inout" if writes else "in"


def missing_directives(definition: Definition, kernels: Mapping[str, tuple[Parameter, ...]]) -> str:
    """Lines to paste. Shapes and the launch are first guesses, since no signature tells them."""
    plan = definition.plan
    code = without_comments(plan.code)
    declared = plan.names("size", "option", "tune", "let", "arg", *BUFFER_ROLES)
    parameters = {
        p.name: p for signature in kernels.values() for p in signature if p.name not in declared
    }
    scalars = [p for p in parameters.values() if p.space == "value"]
    whole = [p.name for p in scalars if "int" in p.scalar and p.lanes == 1]
    counts = [name for name in whole if not _ZERO.search(name) and not _ONE.search(name)]
    knobs = {name: v for name, v in definition.macro_defaults.items() if name not in declared}

    lines = []
    if counts or not plan.names("size"):
        lines.append("size " + ", ".join(f"{name} = 1024" for name in counts or ["n"]))
    lines += [f"tune {name} = {_around(value)}" for name, value in knobs.items()]
    extent = [*plan.names("size"), *counts, "n"][0]
    group = next((name for name in [*plan.names("tune"), *knobs] if _GROUP_KNOB.search(name)), "64")
    roles = {p.name: _role(p, code) for p in parameters.values() if p.space != "value"}
    for role in BUFFER_ROLES:
        shape = group if role == "scratch" else extent
        tables = {p.name: f"2, {shape}" for p in parameters.values() if p.space == "table"}
        if names := [name for name, own in roles.items() if own == role]:
            lines.append(
                f"{role} " + ", ".join(f"{name}[{tables.get(name, shape)}]" for name in names)
            )
    if others := [p.name for p in scalars if p.name not in counts]:
        values = (f"{n} = {1.5 if n not in whole else int(bool(_ONE.search(n)))}" for n in others)
        lines.append("arg " + ", ".join(values))
    if not plan.of("launch"):
        for kernel in kernels:
            target = f"{kernel}: " if len(kernels) > 1 else ""
            groups = f"cdiv({extent}, {group})"
            if plan.backend == "cuda":
                lines.append(f"launch {target}grid = {groups}, block = {group}")
            else:
                lines.append(f"launch {target}global = {groups} * {group}, local = {group}")
    outputs = [name for name, role in roles.items() if role in ("out", "inout")]
    reminders = [f"// #pragma wb expect {name} = (the right result, in NumPy)" for name in outputs]
    return "\n".join([*(f"#pragma wb {line}" for line in lines), *reminders])
