"""Ranges of whole numbers, as knobs and sweeps write them."""

import re
from collections.abc import Iterator

from ..runtime.errors import InputError

_RANGE = re.compile(r"(-?\d{1,19})\s*\.\.\s*(-?\d{1,19})(?:\s*:\s*(x?)(\d{1,19}))?")


def stepped(name: str, text: str) -> Iterator[int]:
    """`1..4` counts, `0..96:32` adds and `64..512:x2` multiplies. Both ends are included."""
    if match := _RANGE.fullmatch(text):
        value, last, times, step = int(match[1]), int(match[2]), match[3], int(match[4] or 1)
    if not match or value > last or (value * step if times else value + step) <= value:
        raise InputError(
            f"{name}={text} is no rising range. Write 1..4, or 256..1024:256 to add a step, "
            "or 64..4096:x2 to multiply."
        )
    while value <= last:
        yield value
        value = value * step if times else value + step
