"""Which problems a sweep has: a grid of values, crossed with the rows of a table."""

import itertools
import math
import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from ...runtime.errors import InputError
from ...runtime.expressions import expression
from ...runtime.plan import Plan, Point
from ...runtime.values import Value, Values, plain
from ...template.ranges import stepped
from .columns import Row, as_listed, problems_in
from .readers import read_rows
from .traces.events import is_trace
from .traces.workload import Workload

MOST_PROBLEMS = 20_000
_TOO_MANY = f"A sweep takes at most {MOST_PROBLEMS:,} problems"


def parse_grid(text: str) -> dict[str, list[str]]:
    """Split `m=256,512,n=64..1024:x2`. A value without a name belongs to the name before it."""
    grid: dict[str, list[str]] = {}
    name = ""
    for item in filter(None, map(str.strip, text.split(","))):
        value = item
        if "=" in item:
            name, _, value = (part.strip() for part in item.partition("="))
            if name in grid:
                raise InputError(f"'{name}' is given twice. List its values once: {name}=1,2,3")
        if not name or not value:
            raise InputError(
                f"'{item}' is not NAME=VALUES. Write a grid as m=256,512,n=64..512:x2."
            )
        grid.setdefault(name, []).append(value)
    return grid


def axis_values(name: str, given: object) -> Iterator[object]:
    if isinstance(given, str):
        for text in map(str.strip, given.split(",")):
            if re.match(r"0\d\d(?!\d)", text):
                raise InputError(
                    f"{name} lists {text}. A comma starts a new value, so write 1024, not 1,024."
                )
            yield from stepped(name, text) if ".." in text else (text,)
    elif isinstance(given, Iterable) and getattr(given, "ndim", None) != 0:
        for item in given:
            yield from axis_values(name, item) if isinstance(item, str) else (item,)
    else:
        yield given


def _rows(plan: Plan, shapes: Any, gridded: Collection[str], kernel: str | None) -> list[Row]:
    if shapes is None:
        return [Row("", {})]
    if isinstance(shapes, (str, os.PathLike)):
        rows = read_rows(Path(shapes), plan, MOST_PROBLEMS)
        rows = problems_in(str(shapes), rows, plan, gridded, kernel)
    else:
        if is_frame := hasattr(shapes, "to_dict") and hasattr(shapes, "columns"):
            # NaN is an empty cell.
            records = zip(shapes.to_dict("records"), shapes.notna().to_dict("records"), strict=True)
            shapes = [{name: v for name, v in row.items() if has[name]} for row, has in records]
        items = list(itertools.islice(shapes, 2**20)) if isinstance(shapes, Iterable) else [shapes]
        if not all(isinstance(item, Mapping) for item in items):
            raise InputError(
                "shapes must be a file, a DataFrame, or a list of dicts such as [{'n': 256}]."
            )
        rows = [Row(f"shapes[{index}]", item) for index, item in enumerate(items)]
        shapes = "shapes"
        if is_frame:
            rows = problems_in(shapes, rows, plan, gridded, kernel)
    if not rows:
        raise InputError(f"{shapes} lists no problems.")
    return as_listed(rows, plan)


def _plain_size(value: object) -> int | None:
    """A whole number that any size may be."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 19:
        return int(value)
    return value if type(value) is int and 0 <= value < 2**63 else None


class _Points:
    """As `plan.point`, but a problem that is an earlier one with other sizes is copied from it."""

    def __init__(self, plan: Plan) -> None:
        self._declared, self._sizes = plan, set(plan.names("size"))
        #: By all that was given but for the values of sizes. None where something follows a size.
        self._models: dict[object, Point | None] = {}

    def __call__(self, given: Mapping[str, object]) -> Point:
        sizes = {name: _plain_size(value) for name, value in given.items() if name in self._sizes}
        if None in sizes.values():
            return self._declared.point(given)
        key = tuple(name if name in sizes else (name, repr(value)) for name, value in given.items())
        if model := self._models.get(key):
            return Point(model.options.copy(), model.sizes | cast(Values, sizes))
        point = self._declared.point(given)
        if key not in self._models:
            self._models[key] = None if self._follows_sizes(given) else point
        return point

    def _follows_sizes(self, given: Collection[str]) -> bool:
        texts = [d.condition for d in self._declared.of("size", "option") if d.condition]
        texts += [d.values[0] for d in self._declared.of("size") if d.name not in given]
        read = self._declared.reached(name for text in texts for name in expression(text).names)
        return not read.isdisjoint(self._sizes)


def _axes(grid: Mapping[str, object]) -> dict[str, list[Value]]:
    axes = {}
    for name, given in grid.items():
        listed = [plain(v) for v in itertools.islice(axis_values(name, given), MOST_PROBLEMS + 1)]
        if not listed:
            raise InputError(f"{name} has no values.")
        if len(listed) > MOST_PROBLEMS:
            raise InputError(f"{_TOO_MANY}. Give {name} a step: 256..8192:256 or 256..8192:x2.")
        axes[name] = list(dict.fromkeys(listed))
    return axes


def _check_count(count: int) -> None:
    if count > MOST_PROBLEMS:
        raise InputError(f"{_TOO_MANY}, and this one has {count:,}. List fewer values.")


def _traced(
    plan: Plan,
    grid: Mapping[str, object],
    trace: Any,
    kernel: str | None,
    operator: str | None,
    advice: str,
) -> tuple[list[Point], Workload]:
    from .traces.problems import traced_problems

    axes = _axes(grid)
    _check_count(math.prod(map(len, axes.values())))
    name = kernel or "the template"
    return traced_problems(Path(trace), plan, name, axes, operator, advice, MOST_PROBLEMS)


def weighed_points(
    plan: Plan, grid: Mapping[str, object], shapes: object, kernel: str, operator: object
) -> tuple[list[Point], Workload | None]:
    """As `points_of`, and with what a trace says of each."""
    if operator is not None and not isinstance(operator, str):
        raise InputError(f"operator must be a name, such as 'aten::mm'; not {operator!r}.")
    if is_trace(shapes):
        advice = "Choose with --operator NAME, or in Python operator=."
        return _traced(plan, grid, shapes, kernel, operator, advice)
    points = points_of(plan, grid, shapes, kernel)
    if operator is not None:
        raise InputError("An operator is chosen from a trace. Give one with --shapes or shapes=.")
    return points, None


def points_of(
    plan: Plan, grid: Mapping[str, object], shapes: object = None, kernel: str | None = None
) -> list[Point]:
    """Each problem once, in the order given. All are checked before any is tuned.

    `kernel` chooses among the rows of an export that holds several, and among the operators of
    a trace. What was taken from a trace is told in a warning.
    """
    if not grid and shapes is None:
        example = next(iter(plan.names("size")), "n")
        raise InputError(
            f"Say which problems to tune: a grid such as --at {example}=256..4096:x2, or --shapes "
            f"FILE. In Python, {example}=[256, 1024] or shapes=."
        )
    if is_trace(shapes):
        advice = "Give the template the name of the operator that it stands for."
        points, workload = _traced(plan, grid, shapes, kernel, None, advice)
        warnings.warn(" ".join(workload.summary()), stacklevel=2)
        return points
    axes = _axes(grid)
    rows = _rows(plan, shapes, axes, kernel)
    _check_count(len(rows) * math.prod(map(len, axes.values())))

    found: dict[object, Point] = {}
    point_of = _Points(plan)
    for place, values in rows:
        for name in values.keys() & axes.keys():
            raise InputError(f"{place}: '{name}' is in the grid too. Give it in one place only.")
        for combination in itertools.product(*axes.values()):
            try:
                point = point_of({**values, **dict(zip(axes, combination, strict=True))})
            except InputError as error:
                raise InputError(f"{place}: {error}") if place else error from None
            found.setdefault((*point.options.items(), *point.sizes.items()), point)
    return list(found.values())
