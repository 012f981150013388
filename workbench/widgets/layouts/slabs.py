"""How a kernel says that it stores A and B in local memory.

    // wb slab A: along = k, length = BK, padding = 16

It is a comment, so that describing a tuned kernel makes no new source and costs it no winner.
"""

import re
from collections import ChainMap
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ...matrix import Instruction
from ...matrix.layout import AXES
from ...matrix.shared import SWIZZLES, WORD
from ...matrix.tiles import instruction_of
from ...runtime.errors import InputError, Location, suggest
from ...runtime.expressions import expression
from .spec import Subject

COMMENT = re.compile(r"\s*//\s*wb\s+slab\b(.*)")
#: In `along` and `load` these are words, even where the template has sizes of their names.
_WORDS = {word: word for word in ("m", "n", "k", "ldmatrix")}
#: The viewer draws every word of a line.
_MOST_BYTES = 4096


class Slab(NamedTuple):
    """Lines of `length` elements. `padding` and `chunk` count bytes, and `every` counts lines."""

    where: str
    length: int
    along: str = "k"
    padding: int = 0
    ways: int = 1
    chunk: int = 16
    every: int = 1
    #: The bytes of a lane's widest load, or "ldmatrix". None for the widest that there is.
    load: int | str | None = None


_KEYS = Slab._fields[1:]


def _settings(text: str, earlier: dict[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    found = dict(earlier)
    for item in re.split(r",(?=\s*\w+\s*=(?!=))", text):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError("Give a slab's settings as name = value, such as length = BK.")
        if key not in _KEYS:
            raise InputError(f"A slab has no '{key}'. {suggest(key, _KEYS)}")
        words = _WORDS if key in ("along", "load") else {}
        visible: list[Any] = [words, found, names]
        result = expression(value)(ChainMap(*visible))
        found[key] = int(result) if isinstance(result, float) and result.is_integer() else result
    return found


def _for_wgmma(slab: Slab, matrix: str, one: Instruction) -> Slab:
    """A line's length tells the swizzle."""
    if slab.along not in (axes := AXES[matrix]):
        raise InputError(f"{matrix}'s lines run along {' or '.join(axes)}, not {slab.along}.")
    bits = one.shared(matrix, transposed=slab.along != "k").bits
    lengths = [8 * (swizzle or WORD) // bits for swizzle in SWIZZLES]
    if slab.length not in lengths or slab != Slab(*slab[:3]):
        raise InputError(
            f"For wgmma, give only along, and a length of {', '.join(map(str, lengths))} elements. "
            "The swizzle is as wide as the line."
        )
    return slab


def _checked(slab: Slab, matrix: str, subject: Subject, modifiers: Mapping[str, int]) -> Slab:
    if (one := instruction_of(subject))._is_wgmma:
        return _for_wgmma(slab, matrix, one)
    layout, axes = subject.layout(matrix, **modifiers), AXES[matrix]
    packed = 4 if one.sparse and matrix == "A" else 1
    directions = ("k",) if packed > 1 or layout.bits < 8 else axes
    if slab.along not in directions:
        raise InputError(f"{matrix}'s lines run along {' or '.join(directions)}, not {slab.along}.")
    for key in ("length", "padding", "ways", "chunk", "every"):
        value, least = getattr(slab, key), int(key != "padding")
        if type(value) is not int or value < least:
            raise InputError(f"{key} must be a whole number from {least} on, not {value!r}.")
    loads = (1, 2, 4, 8, 16, *["ldmatrix"] * (one.arch == "nvidia"))
    if slab.load not in (None, *loads):
        raise InputError(f"load is {slab.load}, but it can be {', '.join(map(str, loads))}.")
    blocks, *sides = layout.shape
    extent = sides[axes.index(slab.along)] * (1 if slab.along == "k" else blocks)
    if slab.length < extent:
        raise InputError(
            f"A line of {slab.length} can't hold {extent} elements along {slab.along}."
        )
    line, odd = divmod(slab.length * layout.bits, 8 * packed)
    if odd or line + slab.padding > _MOST_BYTES:
        raise InputError(f"A line must be whole bytes, and at most {_MOST_BYTES} with its padding.")
    span = slab.ways * slab.chunk
    if slab.ways > 1 and (span.bit_count() > 1 or line % span):
        raise InputError(
            f"ways times chunk is {span}, but a swizzle needs a power of two that divides the "
            f"line's {line} bytes."
        )
    return slab


def slabs(
    comments: Iterable[tuple[Location, str]],
    names: Mapping[str, Any],
    subject: Subject,
    modifiers: Mapping[str, int],
) -> tuple[dict[str, Slab], list[str]]:
    """Each operand's slab, and what is wrong with the others. Later comments add to earlier."""
    by_matrix: dict[str, list[tuple[Location, str]]] = {}
    for where, text in comments:
        matrix, _, settings = text.partition(":")
        by_matrix.setdefault(matrix.strip(), []).append((where, settings))
    found, problems = {}, []
    for matrix, lines in by_matrix.items():
        given: dict[str, Any] = {}
        place = start = f"{lines[0][0].file}:{lines[0][0].line}"
        try:
            if matrix not in ("A", "B"):
                raise InputError("Begin it with 'wb slab A:' or 'wb slab B:'.")
            for where, settings in lines:
                place = f"{where.file}:{where.line}"
                given = _settings(settings, given, names)
            if "length" not in given:
                raise InputError("Give the elements in a line, such as length = BK.")
            found[matrix] = _checked(Slab(start, **given), matrix, subject, modifiers)
        except InputError as error:
            problems.append(f"{place}: this slab can't be drawn: {error}")
    return found, problems
