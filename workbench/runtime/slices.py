"""Device arrays whose rows lie further apart than they are long, as those of `big[:m, :k]` do."""

from collections.abc import Mapping
from typing import Any

from .backends.protocols import DeviceArray
from .errors import InputError
from .plan import Plan, Point
from .shapes import Views, shapes_at


def leading_dimensions(plan: Plan) -> dict[str, str]:
    """For each buffer that may be a slice, the `arg` that takes the distance between its rows."""
    return {line.name: line.values[1] for line in plan.sliced()}


def spacing(plan: Plan, point: Point, views: Views, given: Mapping[str, Any]) -> dict[str, int]:
    """The arguments that tell the kernel of the slices among these arrays."""
    found: dict[str, int] = {}
    for name, view in views.items():
        if not view.pitch:
            continue
        if (arg := leading_dimensions(plan).get(name)) is None:
            raise not_dense(name)
        if view.shape != (wanted := shapes_at(plan, point).get(name)):
            raise InputError(f"'{name}' has shape {view.shape}, but must be {wanted} at {point}.")
        if (stated := (found | {**given}).get(arg, view.pitch)) != view.pitch:
            raise InputError(
                f"The rows of '{name}' are {view.pitch} apart, but {arg} is {stated}. "
                "Leave that argument out, or pass a copy."
            )
        found[arg] = view.pitch
    return found


def not_dense(name: str) -> InputError:
    return InputError(f"'{name}' must be dense, contiguous and row-major. Pass a copy.")


def pitch_of(name: str, shape: tuple[int, ...], strides: tuple[int, ...], unit: int = 1) -> int:
    """Of an array that isn't contiguous, in elements. Its strides count `unit` for each."""
    is_of_rows = len(shape) == 2 and (strides[1] == unit or shape[1] == 1)
    if not is_of_rows or strides[0] < shape[1] * unit or strides[0] % unit:
        raise InputError(
            f"'{name}' must be row-major, with each row contiguous and after the one before it. "
            "Pass a copy."
        )
    return strides[0] // unit


def widened(view: DeviceArray) -> DeviceArray:
    """As the kernel sees it, with the gaps as part of its rows."""
    return view._replace(shape=(view.shape[0], view.pitch)) if view.pitch and view.shape else view


def last_gap(view: DeviceArray) -> int:
    """The bytes by which that reaches past the array's end, where there may be no memory."""
    return (view.pitch - view.shape[1]) * view.dtype.itemsize if view.pitch and view.shape else 0
