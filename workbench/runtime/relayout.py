"""What a `prepare` does to an input: reshaping, transposing and padding, as plain data."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import TemplateError
from .plan import Directive, Scope

if TYPE_CHECKING:
    from numpy.typing import NDArray

Shape = tuple[int, ...]


class Step(NamedTuple):
    #: "reshape", "transpose" or "pad".
    kind: str
    #: The new shape, the order of the axes, or a pair for each axis.
    given: tuple[Any, ...]
    before: Shape


class Relayout(NamedTuple):
    steps: tuple[Step, ...]
    #: Of the result.
    shape: Shape

    def apply(self, array: "NDArray[Any]") -> "NDArray[Any]":
        import numpy as np  # a lookup goes without it

        for kind, given, _ in self.steps:
            if kind == "pad":
                array, inner = np.zeros(_padded(array.shape, given), array.dtype), array
                array[_inside(inner.shape, given)] = inner
            else:
                array = getattr(array, kind)(given)
        return np.ascontiguousarray(array)

    def undo(self, array: "NDArray[Any]") -> "NDArray[Any]":
        for kind, given, before in reversed(self.steps):
            if kind == "transpose":
                array = array.transpose([given.index(axis) for axis in range(len(given))])
            else:
                array = array[_inside(before, given)] if kind == "pad" else array.reshape(before)
        return array


def _padded(shape: Shape, pairs: tuple[Any, ...]) -> Shape:
    return tuple(extent + sum(pair) for extent, pair in zip(shape, pairs, strict=True))


def _inside(shape: Shape, pairs: tuple[Any, ...]) -> tuple[slice, ...]:
    return tuple(slice(a, a + extent) for extent, (a, _) in zip(shape, pairs, strict=True))


def _whole(given: Any) -> Shape:
    items = given if isinstance(given, tuple) else (given,)
    if not all(isinstance(item, int) for item in items):
        is_fraction = any(isinstance(item, float) for item in items)
        raise ValueError("takes only whole numbers" + ". Divide with // or cdiv" * is_fraction)
    return items


def _reshape(shape: Shape, given: Any) -> Step:
    wanted, count = _whole(given), math.prod(shape)
    rest = math.prod(extent for extent in wanted if extent != -1)
    new = tuple(count // max(rest, 1) if extent == -1 else extent for extent in wanted)
    if wanted.count(-1) > 1 or min(new, default=0) < 1 or math.prod(new) != count:
        raise ValueError(f"can't hold its {count:,} elements. Pad it first, or add a require")
    return Step("reshape", new, shape)


def _axes(shape: Shape, given: Any) -> list[int]:
    if not all(-len(shape) <= axis < len(shape) for axis in _whole(given)):
        raise ValueError("names an axis that it lacks")
    return [axis % len(shape) for axis in _whole(given)]


def _transpose(shape: Shape, given: Any) -> Step:
    order = _axes(shape, given) or [*reversed(range(len(shape)))]
    if sorted(order) != [*range(len(shape))]:
        raise ValueError("must name each axis once. To exchange two, use swapaxes")
    return Step("transpose", tuple(order), shape)


def _two_axes(shape: Shape, given: Any) -> list[int]:
    if len(axes := _axes(shape, given)) != 2:
        raise ValueError("takes two axes")
    return axes


def _swapaxes(shape: Shape, given: Any) -> Step:
    a, b = _two_axes(shape, given)
    return _transpose(shape, tuple({a: b, b: a}.get(axis, axis) for axis in range(len(shape))))


def _moveaxis(shape: Shape, given: Any) -> Step:
    source, target = _two_axes(shape, given)
    rest = [axis for axis in range(len(shape)) if axis != source]
    return _transpose(shape, (*rest[:target], source, *rest[target:]))


def _pad(shape: Shape, given: Any) -> Step:
    """As in NumPy, one number stands for both ends, and one pair for all axes."""
    is_nested = isinstance(given, tuple) and any(isinstance(item, tuple) for item in given)
    pairs = [
        (ends * 2)[: max(len(ends), 2)] for ends in map(_whole, given if is_nested else [given])
    ]
    pairs *= len(shape) if len(pairs) == 1 else 1
    if len(pairs) != len(shape) or any(len(pair) != 2 or min(pair) < 0 for pair in pairs):
        raise ValueError("needs a pair of numbers from 0 up for each axis")
    return Step("pad", tuple(pairs), shape)


_STEPS: dict[str, Callable[[Shape, Any], Step]] = {
    "reshape": _reshape,
    "transpose": _transpose,
    "swapaxes": _swapaxes,
    "moveaxis": _moveaxis,
    "pad": _pad,
}


def relayout(scope: Scope, directive: Directive, shape: Shape) -> Relayout:
    """Evaluate a `prepare`. Each of its values is a step's name, a space and its arguments."""
    steps = []
    for name, _, text in (value.partition(" ") for value in directive.values):
        given = scope.value(directive, text)
        try:
            steps.append(step := _STEPS[name](shape, given))
        except ValueError as error:
            reason = f"{directive.name} has shape {shape} here, and {name} with {given} {error}."
            raise TemplateError(reason, directive.where) from None
        if step.kind == "transpose":
            shape = tuple(shape[axis] for axis in step.given)
        else:
            shape = _padded(shape, step.given) if step.kind == "pad" else step.given
    return Relayout(tuple(steps), shape)
