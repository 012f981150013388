"""Which columns of a saved list state a problem, and which only say something about it."""

import math
import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from ...runtime.errors import InputError, suggest
from ...runtime.plan import Plan
from ...runtime.values import parse_value
from ...tuning.table import INDEX, spelt

#: Headings that are no misspelt size, even over numbers.
_LABELS = re.compile(r"id|index|no\.?|(remark|note|comment)s?|unnamed: \d+", re.IGNORECASE)


class Row(NamedTuple):
    #: Where it stands, for messages.
    place: str
    #: Sizes and options. Those left out take their defaults.
    values: Mapping[str, object]


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _is_number(value: object) -> bool:
    return isinstance(parse_value(value) if isinstance(value, str) else value, (int, float))


def _options(plan: Plan) -> dict[str, list[str]]:
    """Each option's values, as text."""
    return {name: list(map(str, values)) for name, values in plan.listed("option").items()}


def as_listed(rows: Sequence[Row], plan: Plan) -> list[Row]:
    """Without empty cells, and with each option's value in the template's letter case."""
    options = _options(plan)

    def cased(name: str, value: object) -> object:
        return spelt(value, options[name]) if name in options and isinstance(value, str) else value

    return [
        Row(place, {name: cased(name, v) for name, v in values.items() if not _is_empty(v)})
        for place, values in rows
    ]


def _from_export(file: str, rows: Sequence[Row], kernel: str | None) -> list[Row]:
    """The winners' problems. Of several kernels', only this one's."""
    names = {str(row.values.get("name")) for row in rows}
    if len(names) > 1:
        if kernel not in names:
            raise InputError(
                f"{file} has winners of several kernels ({', '.join(sorted(names))}). "
                "Export only the one whose problems you want."
            )
        rows = [row for row in rows if str(row.values.get("name")) == kernel]
    own = ("sizes.", "options.")
    return [
        Row(place, {name.split(".", 1)[1]: v for name, v in values.items() if name.startswith(own)})
        for place, values in rows
    ]


def _doubt(column: str, cells: Sequence[object], plan: Plan, given: Collection[str]) -> str | None:
    """Why an unknown column may be meant to state something. None for one of remarks."""
    if column in plan.names("tune"):
        return f"'{column}' is a knob, not a size or an option."
    sizes, options = plan.names("size"), _options(plan)
    unknown = f"Unknown size or option '{column}'."
    is_numeric = 2 * sum(map(_is_number, cells)) >= len(cells)
    fitting = [*options, *sizes] if is_numeric else list(options)
    if is_label := bool(_LABELS.fullmatch(column)):
        fitting = [name for name in fitting if name not in given]
    is_near = get_close_matches(column.lower(), [name.lower() for name in fitting])
    if is_label and not is_near:
        return None
    words = {str(cell).casefold() for cell in cells}
    for name, values in options.items():
        if not is_near and name not in given and words <= {value.casefold() for value in values}:
            return f"{unknown} Did you mean '{name}'?"
    may_be_size = is_numeric and (len(column) <= 2 or any(size not in given for size in sizes))
    if is_near or may_be_size or column in plan.names("arg", "let"):
        return f"{unknown} {suggest(column, [*sizes, *options])}"
    return None


def problems_in(
    file: str, rows: Sequence[Row], plan: Plan, gridded: Collection[str], kernel: str | None
) -> list[Row]:
    """The rows without their remarks. `gridded` has the names that are given some other way."""
    known = plan.names("size", "option")
    heading = cache(lambda name: spelt(name, known))
    rows = [
        Row(place, {heading(str(name)): v for name, v in values.items() if not _is_empty(v)})
        for place, values in rows
    ]
    columns: dict[str, list[object]] = {}
    for row in rows:
        for name, value in row.values.items():
            columns.setdefault(name, []).append(value)
    if any(name.startswith(("sizes.", "options.")) for name in columns):
        return _from_export(file, rows, kernel)
    others = [name for name in columns if name not in known]
    for name in others:
        reason = _doubt(name, columns[name], plan, {*columns, *gridded})
        if reason is None and len(others) == len(columns):
            reason = f"Unknown size or option '{name}'. {suggest(name, known)}"
        if reason:
            place = next(row.place for row in rows if name in row.values)
            raise InputError(f"{place}: {reason} If it only holds remarks, name it 'remarks'.")
    if not others:
        return rows
    counts_rows = list(map(str, columns.get(INDEX, ()))) == list(map(str, range(len(rows))))
    if told := [repr(name) for name in others if name != INDEX or not counts_rows]:
        message = (
            f"{file}: skipped {', '.join(told)}, since the template has no such size or option."
        )
        warnings.warn(message, stacklevel=2)
    return [
        Row(place, {name: v for name, v in values.items() if name in known})
        for place, values in rows
    ]
