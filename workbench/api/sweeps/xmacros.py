"""The entries of a C header's X-macros, read without running a preprocessor on it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...runtime.comments import without_comments
from ...runtime.errors import InputError
from ...runtime.values import parse_value
from ...template.text import trimmed

_DEFINE = re.compile(r"[ \t]*#[ \t]*define[ \t]+(\w+)(?:\(([^()\n]*)\))?(.*)")
_PUNCTUATION = re.compile(r"(?:\b(\w+)\s*)?\(|[,)]")
_CONDITIONAL = re.compile(r"\s*#\s*(if\s+0\s*$|if|el|endif)")
_MOST_CALLS = 100_000


class _Macro(NamedTuple):
    parameters: list[str]
    #: The calls in its body, each with its arguments.
    calls: list[tuple[str, list[str]]]


def _calls(body: str) -> list[tuple[str, list[str]]]:
    """Every call, with its arguments. Only a comma outside further brackets divides them."""
    calls: list[tuple[str, list[str]]] = []
    # For each open bracket, its arguments so far and where the next one starts.
    opened: list[tuple[list[str], int]] = []
    for match in _PUNCTUATION.finditer(body):
        if match[0].endswith("("):
            opened.append(([], match.end()))
            if match[1]:
                calls.append((match[1], opened[-1][0]))
        elif opened:
            arguments, start = opened.pop()
            arguments.append(body[start : match.start()].strip())
            if match[0] == ",":
                opened.append((arguments, match.end()))
    return calls


def _definitions(text: str) -> Iterator[re.Match[str]]:
    """Each `#define` that is not inside `#if 0`."""
    disabled: list[bool] = []
    for line in without_comments(trimmed(text)).replace("\\\n", " ").split("\n"):
        if conditional := _CONDITIONAL.match(line):
            if conditional[1].startswith("if"):
                disabled.append(conditional[1] != "if")
            else:
                disabled[-1:] = [False] if conditional[1] == "el" else []
        elif not any(disabled) and (match := _DEFINE.match(line)):
            yield match


def _resolved(word: str, constants: dict[str, str]) -> str:
    """What a word stands for, through one constant after another."""
    seen = set()
    while word in constants and word not in seen:
        seen.add(word)
        word = re.sub(r"^\((\w+)\)$", r"\1", constants[word])
    return word


def entries(file: str, text: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """For each entry, the macro that holds it and its whole numbers.

    A list is a macro that no other calls, and an entry is a call of one of a list's parameters.
    """
    macros: dict[str, _Macro] = {}
    constants: dict[str, str] = {}
    for match in _definitions(text):
        name, parameters, body = match.groups()
        if name in macros or name in constants:
            raise InputError(f"{file} defines {name} twice. #if is not evaluated: keep only one.")
        if parameters is None:
            constants[name] = body.strip()
        else:
            macros[name] = _Macro([p.strip() for p in parameters.split(",")], _calls(body))
    constants = {name: _resolved(name, constants) for name in constants}
    left = _MOST_CALLS

    def expand(chain: list[str], arguments: list[str]) -> Iterator[tuple[str, tuple[int, ...]]]:
        nonlocal left
        macro = macros[chain[-1]]
        if len(arguments) != len(macro.parameters):
            raise InputError(f"{file}: {chain[-1]} is called with the wrong number of arguments.")
        meanings = dict(zip(macro.parameters, arguments, strict=True))
        for callee, given in macro.calls:
            callee, *given = (meanings.get(w, constants.get(w, w)) for w in (callee, *given))
            left -= 1
            if callee in chain or len(chain) > 50 or left < 0:
                raise InputError(f"{file}: {chain[0]} calls itself, or has too many entries.")
            if callee in macros:
                yield from expand([*chain, callee], given)
            elif callee in macros[chain[0]].parameters:
                yield chain[-1], _numbers(f"{file}, {chain[-1]}", given)

    called = {word for macro in macros.values() for c, given in macro.calls for word in (c, *given)}
    for name, macro in macros.items():
        if name not in called or any(c == name for c, _ in macro.calls):
            found = [entry for entry in expand([name], macro.parameters) if entry[1]]
            for holder, numbers in found:
                if len(numbers) != len(found[0][1]):  # they would fill the wrong sizes
                    raise InputError(
                        f"{file}, {holder}: One entry has the numbers {found[0][1]} and another "
                        f"{numbers}. A name that stands for a number must be defined in this file."
                    )
            yield from found


def _numbers(place: str, arguments: list[str]) -> tuple[int, ...]:
    """Words, such as a type, are left out. Arithmetic is refused rather than misread."""
    found = []
    for argument in arguments:
        digits = re.sub(r"^(\d\w*?)[uUlL]+$", r"\1", argument)
        value = parse_value(re.sub(r"^0(?=[0-7]+$)", "0o", digits))
        if isinstance(value, int):
            found.append(value)
        elif not re.fullmatch(r"[A-Za-z_][\w: ]*", argument):
            raise InputError(f"{place}: '{argument}' is neither a whole number nor a name.")
    return tuple(found)
