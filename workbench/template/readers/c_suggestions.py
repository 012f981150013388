"""The directives that a kernel still lacks, worked out from its signature and its defaults."""

import re
from collections.abc import Mapping
from typing import Any

from ...runtime.backends.protocols import Parameter
from ...runtime.comments import without_comments
from ...runtime.plan import BUFFER_ROLES
from ...runtime.structs import struct_type
from ...runtime.values import Value
from ..definition import Definition

_GROUP_KNOB = re.compile(r"WG|GROUP|BLOCK|LOCAL|THREADS", re.IGNORECASE)
# Integers that say where or how, rather than how many.
_ZERO = re.compile(r"off|start|begin|flag|conj|rotat|trans|^do_|^is_|^use_", re.IGNORECASE)
_ONE = re.compile(r"inc|step|stride", re.IGNORECASE)
_SECOND_AXIS = re.compile(r"get_(?:global|group)_id\s*\(\s*1\s*\)|blockIdx\s*\.\s*y")
_ACROSS = re.compile(r"w|width|n?_?cols|nx", re.IGNORECASE)


def has_dynamic_shared(code: str) -> bool:
    return bool(re.search(r"\bextern\s+(?:\w+\s+)?__shared__\b", without_comments(code)))


def _around(default: Value) -> str:
    if not isinstance(default, int):
        return str(default)
    values = [default, *([0, 1] if default == 0 else [default // 2 or 1, default * 2, default * 4])]
    return ", ".join(map(str, dict.fromkeys(values)))


def _summed(parameter: Parameter, code: str) -> bool:
    return bool(re.search(rf"atom\w+(?:[aA]dd|inc)\s*\(\s*&?\s*{parameter.name}\b", code))


def _value(parameter: Parameter) -> str:
    def of(dtype: Any) -> str:
        if not dtype.names:
            return "1" if dtype.kind in "iu" else "1.5"
        return f"({', '.join(of(dtype[name].base) for name in dtype.names)})"

    if parameter.is_tensor_map:
        return "tensor_map(BUFFER, box=(64, 64))"
    if parameter.layout:
        return of(struct_type(parameter.layout))
    return str(int(bool(_ONE.search(parameter.name))) if "int" in parameter.scalar else 1.5)


def _role(parameter: Parameter, code: str) -> str:
    if parameter.space == "local":
        return "scratch"
    element = rf"\b{parameter.name}\s*\[(?:[^][]|\[[^][]*\])*\](?:\.\w+)*\s*"
    writes = len(re.findall(rf"{element}=(?!=)", code))
    if parameter.const:
        return "in"
    if _summed(parameter, code):
        return "out"
    if re.search(rf"{element}(?:[-+*/|&^]=|\+\+|--)|atom\w+\s*\(\s*&?\s*{parameter.name}\b", code):
        return "inout"
    if len(re.findall(element, code)) == writes:
        return "out"
    return "inout" if writes else "in"


def missing_directives(definition: Definition, kernels: Mapping[str, tuple[Parameter, ...]]) -> str:
    """Lines to paste. Shapes and the launch are first guesses, since no signature tells them."""
    plan = definition.plan
    code = without_comments(plan.code)

    def width(p: Parameter) -> int:
        return 4 if p.lanes == 3 and plan.backend != "cuda" else p.lanes

    declared = plan.names("size", "option", "tune", "let", "arg", "tensor_map", *BUFFER_ROLES)
    every = [p for signature in kernels.values() for p in signature if p.name not in declared]
    parameters = {p.name: p for p in every}
    # What one kernel writes and a later one only reads is working memory.
    handed_on = {p.name for p in every if not p.const and parameters[p.name].const}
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
    axes = [*plan.names("size"), *counts][:2]
    is_planar = len(kernels) == 1 and len(axes) == 2 and bool(_SECOND_AXIS.search(code))
    if is_planar:
        axes.sort(key=lambda name: bool(_ACROSS.fullmatch(name)))
        extent = ", ".join(axes)
    roles = {p.name: _role(p, code) for p in parameters.values() if p.space != "value"}
    roles |= dict.fromkeys(handed_on & roles.keys(), "scratch")
    shapes = {
        p.name: "2, " * (p.space == "table")
        + (group if p.space == "local" else extent)
        + f", {width(p)}" * (p.lanes > 1)
        for p in parameters.values()
    }
    for role in BUFFER_ROLES:
        if names := [name for name, own in roles.items() if own == role]:
            lines.append(f"{role} " + ", ".join(f"{name}[{shapes[name]}]" for name in names))
    lines += [f"init {n} = 0" for n in roles if roles[n] == "out" and _summed(parameters[n], code)]
    if others := [f"{p.name} = {_value(p)}" for p in scalars if p.name not in counts]:
        lines.append("arg " + ", ".join(others))
    if is_planar and not plan.of("launch"):
        lines.append(f"launch grid = (cdiv({axes[1]}, 16), cdiv({axes[0]}, 8)), block = (16, 8)")
    elif not plan.of("launch"):
        for kernel in kernels:
            target = f"{kernel}: " if len(kernels) > 1 else ""
            groups = f"cdiv({extent}, {group})"
            if plan.backend == "cuda":
                lines.append(f"launch {target}grid = {groups}, block = {group}")
            else:
                lines.append(f"launch {target}global = {groups} * {group}, local = {group}")
    if plan.backend == "cuda" and has_dynamic_shared(code):
        shared = f", shared = 16 * {128 if is_planar else group}"
        lines = [line + shared * line.startswith("launch ") for line in lines]
    outputs = [name for name, role in roles.items() if role in ("out", "inout")]
    reminders = [f"// #pragma wb expect {name} = (the right result, in NumPy)" for name in outputs]
    return "\n".join([*(f"#pragma wb {line}" for line in lines), *reminders])
