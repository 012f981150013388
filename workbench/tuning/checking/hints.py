"""Slips in a template's directives that look like faults of its kernel or its `expect`."""

from ...runtime.arguments import Executable, pointers
from ...runtime.plan import Plan
from ...template.readers.c_suggestions import has_dynamic_shared
from .comparison import Fault
from .expectation import CheckSettings


def random_indices(plan: Plan, checks: CheckSettings, candidate: Executable) -> str:
    """Sentences about an integer input that nobody chose."""
    for name, buffer in candidate.bound.buffers.items():
        chosen = name in checks.arrays or name in plan.names("init") or callable(checks.inputs)
        if buffer.role == "in" and candidate.types[name].kind in "iu" and not chosen:
            return (
                f" {name} holds random numbers from 0 to 99. If they are indices, add: "
                f"#pragma wb init {name} = rng.integers(0, LIMIT, SHAPE)"
            )
    return ""


def mistyped(candidate: Executable) -> str:
    """A sentence about a stated type that is not its parameter's. Words may carry any type."""
    for name, parameter, _ in pointers(candidate.bound, candidate.compiled):
        stated = buffer.stated_type if (buffer := candidate.bound.buffers.get(name)) else ""
        is_plain = parameter.lanes == 1 and parameter.scalar.startswith(("float", "bfloat", "int"))
        if stated and is_plain and parameter.scalar not in (stated, "int8"):
            return f" {name} is declared as {stated}, but the kernel takes {parameter.type_name}."
    return ""


def unlaunched(plan: Plan, candidate: Executable) -> str:
    """A sentence to add to an output that was never written."""
    launched = {launch.name for launch in plan.of("launch")}
    idle = [name for name in candidate.compiled.kernels if name.split("<")[0] not in launched]
    return f" No launch names the kernel {idle[0]}." if idle and "" not in launched else ""


def uncleared(fault: Fault, candidate: Executable) -> str:
    """A sentence about an output that no run starts at zero."""
    if not fault.added_to or fault.added_to in candidate.bound.zeroed:
        return ""
    return f" If the kernel adds to it, start it at zero: #pragma wb init {fault.added_to} = 0"


def stray_access(plan: Plan, checks: CheckSettings, candidate: Executable) -> str:
    """Sentences to add to a crash, an overrun or a NaN from a guard band."""
    hint = ""
    for name, parameter, _ in pointers(candidate.bound, candidate.compiled):
        if (buffer := candidate.bound.buffers.get(name)) is None:
            continue
        dtype, lanes = candidate.types[name], parameter.lanes + (parameter.lanes == 3)
        if lanes > 1 and dtype.kind != "c" and buffer.shape[-1] not in (lanes, parameter.lanes):
            hint = (
                f" Shapes count scalars: if {name} has n elements of {parameter.type_name}, "
                f"declare {name}[n, {lanes}]."
            )
    is_unsized = not any(launch.shared_bytes for launch in candidate.bound.launches)
    if is_unsized and has_dynamic_shared(plan.code):
        hint += " No launch gives its extern __shared__ array any room: add shared = BYTES."
    return hint + random_indices(plan, checks, candidate)
