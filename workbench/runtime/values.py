"""Values of sizes, options and knobs, and their spellings."""

import json
import math
from collections.abc import Mapping

from .errors import InputError

Value = int | float | str
Values = dict[str, Value]


def parse_value(text: str) -> Value:
    """A number if `text` spells a finite one, else the word itself."""
    text = text.strip()
    for base in (10, 0):
        try:
            return int(text, base)
        except ValueError:
            continue
    try:
        number = float(text)
    except ValueError:
        return text
    return number if math.isfinite(number) else text


def is_symbolic(value: object) -> bool:
    """Whether it stands for a number while torch compiles. `int` of it fixes that number."""
    return hasattr(value, "node")


def plain(value: object) -> Value:
    """`value` as a built-in type, so that NumPy's integers compare and store like Python's."""
    if type(value) is int or is_symbolic(value):
        return value  # type: ignore[return-value]
    from numbers import Integral, Real

    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, str):
        return parse_value(value)
    raise InputError(f"{value!r} is not a number or a word.")


def parse_assignments(text: str) -> dict[str, str]:
    """Split `a=1,b=2`."""
    result: dict[str, str] = {}
    for item in filter(str.strip, text.split(",")):
        name, _, value = (part.strip() for part in item.partition("="))
        if not name or not value:
            raise InputError(f"'{item.strip()}' is not NAME=VALUE. Write the list as a=1,b=2.")
        if name in result:
            raise InputError(f"'{name}' is given twice in '{text}'.")
        result[name] = value
    return result


def describe(values: Mapping[str, object]) -> str:
    """`a=1, b=2`, for messages."""
    return ", ".join(f"{name}={value}" for name, value in values.items())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def canonical(data: object) -> str:
    """The one JSON spelling under which `data` is stored and compared."""
    return json.dumps(data, sort_keys=True, separators=(",", ":"))


def c_text(value: object) -> str:
    """A value as C source."""
    if isinstance(value, tuple):
        return ", ".join(map(c_text, value))
    return str(int(value) if isinstance(value, bool) else value)
