"""The words after `%%gpukernel`."""

import argparse
import keyword
import re
import shlex
from typing import NoReturn

from ..runtime.errors import InputError, suggest


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"%%gpukernel: {message}.")


_OPTIONS: tuple[tuple[str, str, type, str], ...] = (
    ("--at", "m=1,n=2", str, "sizes and options to start at"),
    ("--config", "WG=64", str, "knobs to start at"),
    ("--device", "DEVICE", str, "an index, or part of a name"),
    ("--inputs", "PYTHON", str, "a dict of arrays, or a function that returns one"),
    ("--expect", "PYTHON", str, "a function that returns the right outputs"),
    ("--baselines", "PYTHON", str, "a dict of functions to time beside the kernel"),
    ("--rtol", "NUMBER", float, "the relative tolerance"),
    ("--atol", "NUMBER", float, "the absolute tolerance"),
    ("--cache", "cold|hot", str, "whether data may stay in the cache between timed runs"),
    ("--db", "PATH", str, "the database"),
    ("--timeout", "SECONDS", float, "the limit for one run of the kernel"),
    ("--build-timeout", "SECONDS", float, "the limit for one build"),
)

_BARE_PYTHON = re.compile(
    r"""(?<!\S)--(?:inputs|expect|baselines)(?:=|\s+)(?=(lambda\b)|[^\s"'-])"""
)
_PYTHON_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[][(){}]|\s+""")

PARSER = _Parser(prog="%%gpukernel", add_help=False, allow_abbrev=False)
PARSER.add_argument("name", nargs="?", metavar="NAME", help="by default, the first kernel's name")
for _flag, _shape, _kind, _help in _OPTIONS:
    PARSER.add_argument(_flag, metavar=_shape, type=_kind, help=_help)
PARSER.add_argument(
    "--include", metavar="FOLDER", action="append", default=[], help="where else to seek includes"
)


def checked_name(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise InputError(f"'{name}' can't name a Python variable. Write %%gpukernel NAME.")
    return name


def _with_python_quoted(line: str) -> str:
    """Quote each bare Python value, whose own quotes and spaces a shell's rules would take apart.

    It ends at a space outside its brackets; a lambda, at the next option.
    """
    position = 0
    while found := _BARE_PYTHON.search(line, position):
        start, end, depth = found.end(), len(line), 0
        for token in _PYTHON_TOKEN.finditer(line, start):
            depth += (token[0] in "([{") - (token[0] in ")]}")
            goes_on = found[1] and not line.startswith(("--", "#"), token.end())
            if token[0].isspace() and depth <= 0 and not goes_on:
                end = token.start()
                break
        quoted = shlex.quote(line[start:end])
        line, position = line[:start] + quoted + line[end:], start + len(quoted)
    return line


def parse_line(line: str) -> argparse.Namespace:
    try:
        words = shlex.split(_with_python_quoted(line), comments=True)
    except ValueError as error:
        raise InputError(f"%%gpukernel: {error}.") from None
    flags = [*(option[0] for option in _OPTIONS), "--include"]
    for flag in (word.partition("=")[0] for word in words if word.startswith("--")):
        if flag not in flags:
            raise InputError(f"%%gpukernel has no option {flag}. {suggest(flag, flags)}")
    arguments, extra = PARSER.parse_known_args(words)
    for word in (arguments.name or "", *extra):
        if "=" in word:
            raise InputError(f"Write sizes and options as --at m=1,n=2, without spaces: '{word}'.")
    if extra:
        raise InputError(f"%%gpukernel takes one name, and can't place '{extra[0]}'.")
    if arguments.name:
        checked_name(arguments.name)
    return arguments
