"""Habits from C, Python and the shell that a directive doesn't share, and what to write instead."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from .readers.source import Span


class _Habit(NamedTuple):
    #: The directives in which it is a mistake.
    kinds: str
    pattern: str
    #: May refer to the pattern's groups.
    advice: str


_ANY = r"\w+"
_LISTS = "tune|option"
_PYTHON = "expect|init"
_BUFFERS = "in|out|inout|scratch"
_ARITHMETIC = f"size|let|arg|require|launch|tolerance|flops|bytes|{_BUFFERS}"

#: These only explain a line that was refused anyway. The first that fits is taken.
REFUSED = (
    _Habit(_ANY, r";\s*$", "A directive ends without a semicolon."),
    _Habit(f"(?!{_PYTHON})\\w+", r"(?<=\s)#", "Start a comment with // or /*."),
    _Habit(_ANY, "\u200b", "Delete the invisible character here, U+200B (zero width space)."),
    _Habit(f"{_ARITHMETIC}|{_PYTHON}", r"\?(?=.*:)", "Write a ? b : c as b if a else c."),
    _Habit(
        f"{_ARITHMETIC}|{_PYTHON}",
        r"(?<![\w.])((?:\d+\.?\d*|\.\d+)(?:e-?\d+)?)[fFuUlL]+\b",
        r"Write \1, without C's suffix.",
    ),
    _Habit(
        _ARITHMETIC,
        r"\bsizeof\b",
        "There is no sizeof here. Shapes count elements; elsewhere, write the number of bytes.",
    ),
    _Habit(_ARITHMETIC, r"\bceil\s*\(", "Write ceil(a / b) as cdiv(a, b)."),
    _Habit(_ARITHMETIC, r"\b(?:floor|int)\s*\(", "To round a quotient down, write a // b."),
    _Habit(
        "arg|launch",
        r"\(\s*[a-z]+\d+\s*\)\s*\(|\b(?:make_\w+|dim3)\s*\(",
        "Write a plain tuple, without its type: (1, 2).",
    ),
    _Habit("launch", r"(?<==)\s*[\[{]", "Write a tuple in round brackets: (16, 8)."),
    _Habit(
        "launch",
        r"(?<=^launch)\s+(\w+)(?=\s+\w+\s*=)",
        r"Put a colon after the kernel's name: launch \1: …",
    ),
    _Habit(_BUFFERS, r"\]\s*\[", "Write a shape in one pair of brackets: A[m, n]."),
    _Habit(_LISTS, r"(?<==)\s*[\[{(]", "List the values without brackets: 64, 128."),
    _Habit(_LISTS, r"(?<=\d)\s+(?=\d)", "Put commas between the values: 64, 128."),
    _Habit(
        "size|let",
        r"(?<=\d),(?=\d{3}\b(?![^(]*\)))",
        "Write the number without a thousands separator.",
    ),
    _Habit(
        _PYTHON,
        r"^\w+\s+\w+\s*,|,\s*\w+\s*=(?!=)(?![^(]*\))",
        "Give each buffer a line of its own.",
    ),
)

#: These have a value, but never the one that was meant.
MISREAD = (
    _Habit(
        "size",
        r"(?<==)\s*\d+\s*//\s*\d+\s*(?:[*^]|<<)",
        "This // would divide. Put two spaces before a comment, or brackets round a division.",
    ),
    _Habit(
        _ARITHMETIC,
        r"(?<![\w.])(2|10)\s*\^\s*([2-9]|\d\d+)\b",
        r"^ is exclusive or. For a power, write \1**\2.",
    ),
    _Habit(
        f"launch|let|{_BUFFERS}",
        r"\(\s*(\w+)\s*\+\s*(\w+)\s*-\s*1\s*\)\s*/\s*\2\b",
        r"Here / gives a fraction, unlike C's. To round up, write cdiv(\1, \2).",
    ),
)


def refuse_habits(line: Span, kind: str, habits: Iterable[_Habit]) -> None:
    text = re.sub(r""""[^"]*"|'[^']*'""", lambda quoted: "_" * len(quoted[0]), line.text)
    for kinds, pattern, advice in habits:
        if re.fullmatch(kinds, kind) and (match := re.search(pattern, text)):
            raise line.cut(match.start()).error(match.expand(advice)) from None
