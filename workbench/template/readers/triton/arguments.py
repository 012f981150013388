"""A launch's arguments as `triton.heuristics` and a `pre_hook` see them."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from ....runtime.languages.triton.signatures import TYPES
from ....runtime.plan import BUFFER_ROLES, Directive
from ....runtime.structs import numpy_type
from .values import Formula, Outside, Record, Unknown


def _product(extents: Sequence[Formula]) -> Formula | int:
    return reduce(lambda a, b: Formula(f"({a.text} * {b.text})"), extents) if extents else 1


def _tensor(declared: Sequence[Directive]) -> Record | Formula:
    """One that may be absent is a formula, which is good only for comparing with None."""
    if all(buffer.condition for buffer in declared):
        present = " or ".join(f"({buffer.condition})" for buffer in declared)
        return Formula(f"(1 if {present} else 'None')")
    if len({buffer.values for buffer in declared}) > 1:
        return Record("Tensor", {})
    shape = tuple(Formula(f"({text})") for text in declared[0].values)
    strides = tuple(_product(shape[axis + 1 :]) for axis in range(len(shape)))
    fields = {
        "shape": shape,
        "ndim": len(shape),
        "dim": lambda: len(shape),
        "size": lambda axis=None: shape if axis is None else shape[axis],
        "stride": lambda axis=None: strides if axis is None else strides[axis],
        "numel": lambda: _product(shape),
        "is_contiguous": lambda: True,
    }
    if len(kinds := {buffer.settings["type"] for buffer in declared}) == 1 and kinds <= {*TYPES}:
        (kind,) = kinds
        fields["dtype"] = Outside(f"torch.{kind}")
        fields["element_size"] = lambda: numpy_type(kind).itemsize
    return Record("Tensor", fields)


def arguments(texts: Mapping[str, str], directives: Sequence[Directive]) -> dict[str, Any]:
    """`texts` has the expression that feeds each parameter."""

    def of(text: str) -> Any:
        named = [d for d in directives if d.name == text]
        if buffers := [d for d in named if d.kind in BUFFER_ROLES]:
            return _tensor(buffers)
        if any(d.kind == "tensor_map" for d in named):
            return Record("TensorDescriptor", {})
        return Formula(text if text.isidentifier() else f"({text})")

    return {name: of(text) for name, text in texts.items()}


def outcome(rule: Any, given: dict[str, Any]) -> Any:
    if not callable(rule):
        raise Unknown("it is no plain function")
    return rule(given)
