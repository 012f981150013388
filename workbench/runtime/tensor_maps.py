"""Tensor maps: what Hopper's copy engine must know of a buffer to move boxes of it.

Each rule of the driver's is tested here, because its own refusal names no cause.
"""

import math
from typing import NamedTuple

from .errors import Location, TemplateError
from .plan import Directive, Scope
from .relayout import relayout

MAP_BYTES = 128
_MOST_AXES = 5
_LONGEST_SIDE = 256
_LONGEST_AXIS = 2**32
_SWIZZLES = (0, 32, 64, 128)
#: The copy engine moves pieces of this many bytes.
_PIECE = 16


class TensorMap(NamedTuple):
    """A launch's argument. It lacks only the buffer's address, which may change with each run."""

    buffer: str
    #: Of the buffer, or of a view of it. The strides count elements.
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    #: In the order of `shape`.
    box: tuple[int, ...]
    #: In bytes, or 0.
    swizzle: int
    where: Location
    #: An element's bytes. They are 0 until the compiler has told the buffer's type.
    itemsize: int = 0


def _view(
    scope: Scope, directive: Directive, shape: tuple[int, ...]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shape and the strides that the steps after the buffer's name give."""
    steps, shown = relayout(scope, directive._replace(values=directive.values[1:]), shape)
    order = [*range(len(shape))]
    for kind, given, _ in steps:
        if kind == "pad" or (kind == "reshape" and order != sorted(order)):
            reason = "A tensor map copies nothing, so it can only reshape and then transpose."
            raise TemplateError(reason, directive.where)
        if kind == "reshape":
            shape, order = given, [*range(len(given))]
        else:
            order = [order[axis] for axis in given]
    if order[-1] != len(shape) - 1:
        raise TemplateError("A tensor map's last axis must stay the last.", directive.where)
    return shown, tuple(math.prod(shape[axis + 1 :]) for axis in order)


def tensor_map(scope: Scope, directive: Directive, shape: tuple[int, ...]) -> TensorMap:
    """Evaluate an `arg` that maps a buffer of this shape."""
    buffer, text, where = directive.values[0], directive.settings["box"], directive.where
    shape, strides = _view(scope, directive, shape)
    value = scope.value(directive, text)
    sides = value if isinstance(value, tuple) else (value,)
    box = tuple(scope.count(directive, text, side) for side in sides)
    swizzle = scope.value(directive, directive.settings.get("swizzle", "0"))
    columns = scope.count(directive, directive.settings.get("columns", str(shape[-1])))
    if columns > shape[-1]:
        reason = f"columns = {columns} is more than the rows of '{buffer}' have, {shape[-1]}."
    elif len(shape) > _MOST_AXES or max(shape) > _LONGEST_AXIS:
        reason = (
            f"A tensor map takes up to {_MOST_AXES} axes of up to 2**32 elements, and '{buffer}' "
            f"has the shape {shape}. Declare it with another."
        )
    elif len(box) != len(shape):
        reason = f"box = {box} needs one side for each axis of '{buffer}', whose shape is {shape}."
    elif max(box) > _LONGEST_SIDE:
        reason = f"box = {box} has a side over {_LONGEST_SIDE}. Copy the tile as several boxes."
    elif swizzle not in _SWIZZLES:
        reason = f"swizzle = {swizzle!r} must be 32, 64 or 128 bytes, or 0 for none."
    else:
        return TensorMap(buffer, (*shape[:-1], columns), strides, box, int(swizzle), where)
    raise TemplateError(reason, where)


def with_elements(untyped: TensorMap, itemsize: int) -> TensorMap:
    """The map for elements of this many bytes."""
    buffer, _, strides, box, swizzle, where, _ = untyped
    row, width = min(strides[:-1], default=0) * itemsize, box[-1] * itemsize
    if itemsize not in (1, 2, 4, 8):
        reason = (
            f"A tensor map moves elements of 1, 2, 4 or 8 bytes, and those of '{buffer}' have "
            f"{itemsize}. Declare it as plain numbers."
        )
    elif row % _PIECE:
        reason = (
            f"A tensor map needs rows of a multiple of {_PIECE} bytes, and those of '{buffer}' "
            f"have {row}. Pad them, or require a last extent that {_PIECE // itemsize} divides."
        )
    elif width % _PIECE:
        reason = (
            f"The rows of box = {box} have {width} bytes, which is no multiple of {_PIECE}. "
            f"Make its last side a multiple of {_PIECE // itemsize}."
        )
    elif swizzle and width > swizzle:
        reason = (
            f"The rows of box = {box} have {width} bytes, which is more than swizzle = {swizzle}. "
            f"Make its last side at most {swizzle // itemsize}, and copy several boxes."
        )
    else:
        return untyped._replace(itemsize=itemsize)
    raise TemplateError(reason, where)
