"""What the shapes of a call's arrays say of its sizes, and whether they fit its buffers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .backends.protocols import DeviceArray
from .binding import BoundPlan
from .errors import InputError
from .expressions import expression
from .plan import Plan, Point, Scope
from .structs import same_fields

Views = Mapping[str, DeviceArray]


def check_ranks(views: Views, plan: Plan, is_whole: bool) -> None:
    """Refuse arrays that can't tell their sizes, before a lookup is made with other sizes."""
    for name in plan.names("in", "inout", "out"):
        declared = [d for d in plan.of("in", "inout", "out") if d.name == name]
        wanted = f"[{', '.join(declared[-1].values)}]"
        if name not in views:
            if is_whole and all(d.kind != "out" and not d.condition for d in declared):
                raise InputError(f"The array '{name}' of shape {wanted} is missing.")
        elif (shape := views[name].shape) is not None and all(
            len(d.values) != len(shape) for d in declared
        ):
            raise InputError(f"'{name}' has shape {shape}, but must be {wanted}.")


def shapes_at(plan: Plan, point: Point) -> dict[str, tuple[Any, ...]]:
    """Those of the `in`, `inout` and `out` buffers, at the knobs' defaults. An extent may be 0."""
    scope = Scope(plan, *point, {knob: values[0] for knob, values in plan.listed("tune").items()})
    declared = scope.named("in", "inout", "out")
    return {name: tuple(scope.value(d, text) for text in d.values) for name, d in declared.items()}


def check_told(plan: Plan, point: Point, told: Mapping[str, object]) -> None:
    """Default sizes are examples: a band 65 wide need not have kl = ku = 32.

    One whose default follows from other sizes may be left out, since that is no guess.
    """
    declared = Scope(plan, *point).named("size")
    untold = [
        size
        for size in point.sizes
        if size not in told and not expression(declared[size].values[0]).names.keys() & point.sizes
    ]
    if untold:
        raise InputError(
            f"No array tells the size{'s' * (len(untold) > 1)} {', '.join(untold)} here. "
            f"Pass {', '.join(f'{size}=…' for size in untold)}."
        )


def empty_outputs(plan: Plan, point: Point, views: Views) -> dict[str, tuple[int, ...]]:
    """The outputs' shapes, for a call with an empty array. Nothing can be launched for it."""
    shapes = shapes_at(plan, point)
    for name, view in views.items():
        if view.shape != shapes.get(name):
            raise InputError(
                f"'{name}' has shape {view.shape}, but must be {shapes.get(name)} at {point}."
            )
    outputs = {name: shapes[name] for name in Scope(plan, *point).named("out", "inout")}
    for name, shape in outputs.items():
        if 0 not in shape:
            empty = next(name for name, shape in shapes.items() if 0 in shape)
            raise InputError(
                f"'{empty}' is empty, but the output '{name}' is not: it has shape {shape}. "
                "No kernel is checked on an empty array, so handle this case yourself."
            )
    return outputs


def check_arrays(
    views: Views, bound: BoundPlan, types: Mapping[str, np.dtype[Any]], at: str
) -> None:
    for name in views.keys() - bound.buffers.keys():
        raise InputError(f"The selected winner takes no array '{name}' at {at}.")
    for name, buffer in bound.buffers.items():
        if name not in views:
            if buffer.role in ("in", "inout"):
                raise InputError(
                    f"The array '{name}' of shape {buffer.shape} is missing. "
                    "With these arguments the kernel needs its contents."
                )
            continue
        view, needed = views[name], buffer.nbytes(types[name])
        if view.shape is None:
            if view.nbytes < needed:
                raise InputError(f"'{name}' has {view.nbytes} bytes, but needs {needed} at {at}.")
        elif view.dtype != types[name] and not (
            view.memory is None and same_fields(view.dtype, types[name])
        ):
            raise InputError(
                f"'{name}' is {view.dtype}, but the kernel takes {types[name]} at {at}. "
                "Convert it, or name the option that selects its type, if there is one."
            )
        elif view.shape != buffer.shape:
            raise InputError(
                f"'{name}' has shape {view.shape}, but must be {buffer.shape} at {at}. "
                "A size is read from the arrays' shapes unless you pass it by keyword."
            )
