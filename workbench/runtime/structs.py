"""A struct as a NumPy type. The text names its fields, and the compiler tells all else.

Each driver asks the `questions` in its own way. Their answers are whole numbers.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .advice import needing
from .comments import without_comments

_ATTRIBUTE = re.compile(
    r"\b(?:__attribute__|__align__|alignas)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
)
_QUALIFIER = re.compile(r"\b(?:const|volatile|mutable|struct|class)\b|\b(?:public|private):|\w+::")
_MOST_DEPTH = 8


class Field(NamedTuple):
    name: str
    #: The number of its array extents.
    rank: int
    #: Its own fields, if it is a struct.
    fields: tuple["Field", ...]


class Question(NamedTuple):
    #: "offset", "size" or "type" of a field; "size" or "alignment" of the whole.
    subject: str
    #: As in `.corner[0].x`; empty for the whole.
    path: str


def numpy_type(name: str) -> np.dtype[Any]:
    """The dtype called `name` by NumPy or by ml_dtypes (bfloat16, float8_e4m3fn, …)."""
    if name.startswith(("bfloat", "float8")):
        with needing("dtypes"):
            import ml_dtypes

        extended: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return extended
    return np.dtype(name)


def _bodies(code: str, name: str) -> Iterator[str]:
    """What stands between the braces of each definition, with the inner blocks emptied."""
    for head in re.finditer(r"\b(typedef\s+)?(?:struct|class)\b\s*(\w*)\s*\{", code):
        if not head[1] and head[2] != name:
            continue
        depth, start, body = 1, head.end(), ""
        for brace in re.compile("[{}]").finditer(code, start):
            if depth == 1:
                body += code[start : brace.start()] + "{};" * (brace[0] == "{")
            depth, start = depth + (1 if brace[0] == "{" else -1), brace.end()
            if not depth:
                break
        aliases = code[start : code.find(";", start)].split(",") if head[1] else []
        if name in (head[2], *map(str.strip, aliases)):
            yield body


def _declared(code: str, name: str, body: str, depth: int) -> tuple[Field, ...]:
    """Nothing, unless every statement is understood: a field that is missed would go unchecked."""
    found = []
    for statement in re.sub(r"\[[^]]*\]", "[]", body).split(";"):
        text = _QUALIFIER.sub(" ", statement).strip()
        method = rf"(?:[^=(]*\s)?~?{name}\s*\(|[^=(]*(?:\boperator\b|[\w>][\s&*]+\w+\s*\()"
        if not text or re.match(rf"(?:static|using|typedef|friend)\b|{method}", text):
            continue
        text = re.sub(r"<[^<>]*>|\([^()]*\)", " ", text).removesuffix("{}")
        first, *more = (item.partition("=")[0].strip() for item in text.split(","))
        if not (match := re.fullmatch(r"(\w[\w\s]*?)\s+(\w+[][\s]*)", first)):
            return ()
        inner = _fields(code, match[1], depth + 1)
        for item in (match[2], *more):
            if not re.fullmatch(r"\w+[][\s]*", item) or match[1] in ("union", "enum"):
                return ()
            found.append(Field(item.rstrip("[] \t\n"), item.count("["), inner))
    return tuple(found)


def _aliased(code: str, name: str) -> list[str]:
    alias = (
        rf"\btypedef\s+([^;{{}}]+?)\s+{name}\s*;|\busing\s+{name}\s*=([^;]+);"
        rf"|#\s*define\s+{name}[ \t]+(.+)"
    )
    others = (text.strip() for text in map("".join, re.findall(alias, code)))
    return [other for other in others if other.split()[-1:] != [name]]


@lru_cache(16)
def aliased(source: str, name: str) -> list[str]:
    """What a type's name stands for, in one branch of an #if or another."""
    return _aliased(without_comments(source), name) if name.isidentifier() else []


def _fields(code: str, type_name: str, depth: int) -> tuple[Field, ...]:
    name = _QUALIFIER.sub("", type_name.partition("<")[0]).strip()
    if not name.isidentifier() or name == "bfloat16" or depth > _MOST_DEPTH:
        return ()
    found = {_declared(code, name, body, depth) for body in _bodies(code, name)}
    found |= {_fields(code, other, depth + 1) for other in _aliased(code, name)}
    return found.pop() if len(found) == 1 else ()


@lru_cache(4)
def _plain(source: str) -> str:
    return _ATTRIBUTE.sub(" ", without_comments(source))


def fields_of(source: str, type_name: str) -> tuple[Field, ...]:
    """Nothing if it is no struct, or one with pointers, unions, bit-fields, bases or an #if."""
    return _fields(_plain(source), type_name, 0)


def questions(fields: Sequence[Field], path: str = "") -> list[Question]:
    asked = [] if path else [Question("size", ""), Question("alignment", "")]
    for name, rank, inner in fields:
        levels = [f"{path}.{name}{'[0]' * level}" for level in range(rank + 1)]
        asked += [Question("offset", levels[0]), Question("type", levels[-1])]
        asked += [Question("size", level) for level in levels] + questions(inner, levels[-1])
    return asked


def layout(
    fields: Sequence[Field], answers: Sequence[int], meaning: Callable[[int], tuple[str, int]]
) -> str:
    """The layout as JSON, or "". `meaning` gives a type's scalar and lanes from its number."""
    asked = questions(fields)
    if len(answers) != len(asked):
        return ""
    told = {tuple(question): answer for question, answer in zip(asked, answers, strict=True)}

    def described(fields: Sequence[Field], path: str, base: int) -> dict[str, Any] | None:
        rows, end = [], 0
        for name, rank, inner in fields:
            own = f"{path}.{name}"
            sizes = [told["size", own + "[0]" * level] for level in range(rank + 1)]
            shape = [outer // max(size, 1) for outer, size in pairwise(sizes)]
            offset, item = told["offset", own] - base, own + "[0]" * rank
            scalar, lanes = meaning(told["type", item])
            if scalar and lanes > 1:  # in an array, three lanes may take the room of four
                shape.append(sizes[-1] // numpy_type(scalar).itemsize if rank else lanes)
            element = scalar or (inner and described(inner, item, base + offset))
            if not element or offset - end >= told["alignment", ""]:
                return None
            rows.append([name, element, shape, offset])
            end = offset + sizes[0]
        size = told["size", path]
        return {"fields": rows, "size": size} if size - end < told["alignment", ""] else None

    whole = described(fields, "", 0)
    return json.dumps(whole) if whole else ""


@cache
def struct_type(layout: str) -> np.dtype[Any]:
    def made(element: Any) -> Any:
        if isinstance(element, str):
            return numpy_type(element)
        names, elements, shapes, offsets = zip(*element["fields"], strict=True)
        formats = [(made(e), tuple(shape)) for e, shape in zip(elements, shapes, strict=True)]
        parts: Any = {"names": names, "formats": formats, "offsets": offsets}
        return np.dtype(parts | {"itemsize": element["size"]})

    dtype: np.dtype[Any] = made(json.loads(layout))
    return dtype


def same_fields(a: np.dtype[Any], b: np.dtype[Any]) -> bool:
    """Whether two types differ in their padding at most."""
    if not a.names or a.names != b.names:
        return a == b
    return all(a[n].shape == b[n].shape and same_fields(a[n].base, b[n].base) for n in a.names)
