"""Slips in a template's directives that look like a kernel's stray reads and writes."""

from collections.abc import Mapping

from ...runtime.arguments import Executable, pointers
from ...runtime.plan import Plan
from .expectation import Data


def stray_access(plan: Plan, data: Data, candidate: Executable) -> str:
    """Sentences to add to a crash, an overrun or a NaN from a guard band."""
    given = data.inputs if isinstance(data.inputs, Mapping) else {}
    hints = {}
    for name, parameter, _ in pointers(candidate.binding, candidate.compiled):
        if (buffer := candidate.binding.buffers.get(name)) is None:
            continue
        dtype, lanes = candidate.types[name], parameter.lanes + (parameter.lanes == 3)
        if lanes > 1 and dtype.kind != "c" and buffer.shape[-1] not in (lanes, parameter.lanes):
            hints["shape"] = (
                f" Shapes count scalars: if {name} has n elements of {parameter.type_name}, "
                f"declare {name}[n, {lanes}]."
            )
        chosen = name in given or name in plan.names("init") or callable(data.inputs)
        if buffer.role == "in" and dtype.kind in "iu" and not chosen:
            hints["index"] = (
                f" {name} holds random numbers from 0 to 99. If they are indices, add: "
                f"#pragma wb init {name} = rng.integers(0, LIMIT, SHAPE)"
            )
    return hints.get("shape", "") + hints.get("index", "")
