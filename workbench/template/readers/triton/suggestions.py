"""The directives that a Triton kernel still lacks, guessed from its signature."""

import re

from ....runtime.languages.triton.signatures import signatures
from ....runtime.plan import BUFFER_ROLES, Plan

_FLOAT = r"(?i)scale|eps|alpha|beta"
_INDICES = r"(?i)idx|ind(ex|ices|ptr)|(^|_)ids?(_|$)|label|offsets"


def missing_directives(plan: Plan) -> str:
    """Lines to paste, for the first kernel."""
    kernel = plan.language.kernel_names(plan.code)[0]
    declared = plan.names("size", "option", "tune", "let", "arg", "tensor_map", *BUFFER_ROLES)
    every = signatures(plan.code)[kernel].parameters
    lacking = [p for p in every if p.name not in declared and not p.has_default]

    def is_given_to(name: str, function: str) -> bool:
        return bool(re.search(rf"\b{function}\(\s*{name}\b", plan.code))

    constants = [p.name for p in lacking if p.is_constexpr]
    others = [p.name for p in lacking if not p.is_constexpr]
    pointers = [
        n for n in others if "ptr" in n.lower() or is_given_to(n, r"(load|store|atomic\w+)")
    ]
    written = [n for n in pointers if is_given_to(n, r"(store|atomic\w+)") or "out" in n.lower()]
    strides = [name for name in others if name not in pointers and "stride" in name]
    floats = [n for n in others if n not in (*pointers, *strides) and re.search(_FLOAT, n)]
    sizes = [name for name in others if name not in (*pointers, *strides, *floats)]
    extent = [*plan.names("size"), *sizes, "n"][0]
    block = next((p.name for p in every if p.is_constexpr and "BLOCK" in p.name.upper()), "1")
    sizes = sizes or ([] if plan.names("size") else ["n"])
    lines = [f"size {name} = 1024" for name in sizes]
    lines += [
        f"tune {n} = 128, 64, 256" if "BLOCK" in n.upper() else f"let {n} = 1" for n in constants
    ]
    for name in pointers:
        kind = "int32" if re.search(_INDICES, name) else "float32"
        lines.append(f"{'out' if name in written else 'in'} {name}[{extent}]: {kind}")
    lines += [f"arg {name} = 1" for name in strides]
    lines += [f"arg {name} = 0.5" for name in floats]
    lines.append(f"launch {kernel}: grid = cdiv({extent}, {block})")
    reminders = [f"## pragma wb expect {name} = (the right result, in NumPy)" for name in written]
    return "\n".join([*(f"#pragma wb {line}" for line in lines), *reminders])
