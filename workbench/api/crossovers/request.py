"""What a user asks of a crossover, checked before anything runs."""

import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

from ...runtime.errors import InputError, WorkbenchError, suggest
from ...runtime.expressions import expression
from ...runtime.plan import Plan, Point, listed
from ...runtime.values import Values, describe, parse_assignments, plain
from ..sweeps.shapes import axis_values, points_of

MOST_PROBLEMS = 200


def alternatives(plan: Plan, first: object, second: object) -> tuple[Values, Values]:
    """Two settings of knobs that no configuration can have at once."""
    one, other = _knobs(plan, first), _knobs(plan, second)
    if all(other.get(name, value) == value for name, value in one.items()):
        raise InputError(
            f"'{describe(one)}' and '{describe(other)}' are no alternatives: "
            "some knob must have one value in the first and another in the second."
        )
    return one, other


def _knobs(plan: Plan, given: object) -> Values:
    if isinstance(given, str):
        given = parse_assignments(given)
    if not isinstance(given, Mapping):
        raise InputError(f"An alternative is a dict of knobs or 'KNOB=value', not {given!r}.")
    knobs = plan.listed("tune")
    for name in given:
        if name not in knobs:
            raise InputError(
                f"An alternative sets knobs, and '{name}' is none. {suggest(name, knobs)}"
            )
    return {name: listed(name, value, knobs[name]) for name, value in given.items()}


def size_of(by: str, point: Point) -> float:
    """The value of the size expression."""
    if not isinstance(by, str):
        raise InputError(f"by must be an expression of sizes such as 'm * n', not {by!r}.")
    for name in expression(by).names:
        if name not in point.sizes:
            hint = suggest(name, list(point.sizes))
            raise InputError(f"'{by}' may read only sizes, and '{name}' is none. {hint}")
    value = expression(by)(point.sizes)
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise InputError(f"'{by}' gives {value!r} at {point}, but must be a positive number.")
    return float(value)


def _leaders(values: list[object], sizes: list[str]) -> set[str]:
    """The sizes that a lone expression such as `2 * m` reads."""
    with suppress(WorkbenchError):  # whatever else it is, the check of the points explains
        if len(values) == 1 and isinstance(values[0], str):
            return set(expression(values[0]).names) & set(sizes)
    return set()


def _follow(lists: dict[str, list[object]], sizes: list[str]) -> None:
    """Replace each size that is an expression of others by its values."""
    waiting = {name: found for name in sizes if (found := _leaders(lists.get(name, []), sizes))}
    while waiting:
        known = {name for name, values in lists.items() if values and name not in waiting}
        name = next((name for name in waiting if waiting[name] <= known), next(iter(waiting)))
        (text,), leaders = lists[name], waiting.pop(name)
        if not leaders <= known:
            raise InputError(f"{name}={text} follows a size that is given no values.")
        # Lists of unequal length are refused afterwards.
        steps = range(max(len(lists[leader]) for leader in leaders))
        rows = ({key: plain(lists[key][i % len(lists[key])]) for key in leaders} for i in steps)
        lists[name] = [expression(str(text))(row) for row in rows]


def ladder(
    plan: Plan, by: str, given: Mapping[str, object], shapes: object, kernel: str | None = None
) -> list[Point]:
    """The problems in rising order. Lists advance together, and `n="2 * m"` follows a size."""
    sizes = plan.names("size")
    lists = {
        name: list(islice(axis_values(name, v), MOST_PROBLEMS + 1)) for name, v in given.items()
    }
    _follow(lists, sizes)
    fixed = {name: values for name, values in lists.items() if len(values) <= 1}
    moving = {name: values for name, values in lists.items() if name not in fixed}
    if moving and shapes is not None:
        raise InputError(f"With shapes, give {min(moving)} one value or none.")
    if len({len(values) for values in moving.values()}) > 1:
        counts = describe({name: len(values) for name, values in moving.items()})
        raise InputError(f"Lists advance together, so they must be equally long, not {counts}.")
    if moving:
        shapes = [dict(zip(moving, row, strict=True)) for row in zip(*moving.values(), strict=True)]
    points = [] if shapes is None else points_of(plan, fixed, shapes, kernel)
    if len(points) > MOST_PROBLEMS:
        raise InputError(f"A crossover takes at most {MOST_PROBLEMS} problems. Try 64..4096:x2.")
    if any(point.options != points[0].options for point in points):
        raise InputError("A rule holds for one set of options. Measure each set by itself.")
    if len({size_of(by, point) for point in points}) < 2:
        example = next(iter(sizes), "n")
        raise InputError(
            f"Give problems at which '{by}' has two values or more, as in {example}=64..4096:x2."
        )
    return sorted(points, key=lambda point: size_of(by, point))
