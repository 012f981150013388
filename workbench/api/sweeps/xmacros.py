"""The entries of a C header's X-macros, read without running a preprocessor on it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...runtime.comments import without_comments
from ...runtime.errors import InputError
from ...runtime.values import parse_value

_DEFINE = re.compile(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\(([^()\n]*)\))?(.*)")
_CALL = re.compile(r"\b(\w+)\s*\(([^()]*)\)")
_MOST_CALLS = 100_000


class _Macro(NamedTuple):
    parameters: list[str]
    #: The calls in its body, each with its arguments.
    calls: list[tuple[str, list[str]]]


def _split(arguments: str) -> list[str]:
    return [argument.strip() for argument in arguments.split(",")]


def entries(file: str, text: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """For each entry, the macro that holds it and its whole numbers.

    A list is a macro that no other calls, and an entry is a call of one of a list's parameters.
    """
    macros: dict[str, _Macro] = {}
    constants: dict[str, str] = {}
    for match in _DEFINE.finditer(without_comments(text).replace("\\\n", " ")):
        name, parameters, body = match.groups()
        if name in macros or name in constants:
            raise InputError(f"{file} defines {name} twice. #if is not evaluated: keep only one.")
        if parameters is None:
            constants[name] = body.strip()
        else:
            calls = [(callee, _split(arguments)) for callee, arguments in _CALL.findall(body)]
            macros[name] = _Macro(_split(parameters), calls)
    left = _MOST_CALLS

    def expand(chain: list[str], arguments: list[str]) -> Iterator[tuple[str, tuple[int, ...]]]:
        nonlocal left
        macro = macros[chain[-1]]
        if len(arguments) != len(macro.parameters):
            raise InputError(f"{file}: {chain[-1]} is called with the wrong number of arguments.")
        meanings = constants | dict(zip(macro.parameters, arguments, strict=True))
        for callee, given in macro.calls:
            callee, *given = (meanings.get(word, word) for word in (callee, *given))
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
            yield from ((n, found) for n, found in expand([name], macro.parameters) if found)


def _numbers(place: str, arguments: list[str]) -> tuple[int, ...]:
    """Words, such as a type, are left out. Arithmetic is refused rather than misread."""
    found = []
    for argument in arguments:
        value = parse_value(re.sub(r"^(\d\w*?)[uUlL]+$", r"\1", argument))
        if isinstance(value, int):
            found.append(value)
        elif not re.fullmatch(r"[A-Za-z_][\w: ]*", argument):
            raise InputError(f"{place}: '{argument}' is neither a whole number nor a name.")
    return tuple(found)
