"""What the names of a Python file stand for, when it is read and not run."""

import ast
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ....runtime.errors import Location
from ..source import File


class Unknown(Exception):
    """A value that only running the file would tell."""

    def __init__(self, reason: str, where: Location | None = None) -> None:
        super().__init__(reason)
        self.reason, self.where = reason, where

    def __str__(self) -> str:
        return f"{self.reason} ({self.where})" if self.where else self.reason


@dataclass(frozen=True)
class Outside:
    """Something of a package that isn't read, by its dotted name."""

    path: str


@dataclass(frozen=True)
class Constant:
    """A `tl.constexpr(…)`."""

    value: Any


@dataclass(frozen=True)
class Formula:
    """A value that follows from sizes and knobs, as a directive would write it."""

    text: str

    def __bool__(self) -> bool:
        raise Unknown(f"it depends on {self.text} in a way that no directive can state")


def text_of(value: object) -> str:
    """As a directive's expression. What is neither a number nor a word goes in quotes."""
    if isinstance(value, Formula):
        return value.text
    if isinstance(value, Constant):
        return text_of(value.value)
    if isinstance(value, (tuple, list)):
        return f"({''.join(f'{text_of(item)}, ' for item in value)})"
    if isinstance(value, Outside) and value.path.startswith("triton.language."):
        return repr(f"tl.{value.path.rpartition('.')[2]}")
    if value is None or isinstance(value, (int, float, str)):
        return repr("None" if value is None else value)
    raise Unknown("it is neither a number, a word nor one of Triton's types")


@dataclass(eq=False)
class Record:
    """An object of which only these attributes are known."""

    kind: str
    fields: dict[str, Any]


class Deferred(NamedTuple):
    """An import, which is followed only if its name is used."""

    follow: Callable[[], Any]


@dataclass(eq=False)
class Module:
    file: File
    names: dict[str, Any] = field(default_factory=dict)
    #: Where each name was bound last.
    places: dict[str, Location] = field(default_factory=dict)
    #: The names bound under an `if` that couldn't be decided, with why not.
    guessed: dict[str, Unknown] = field(default_factory=dict)

    def locate(self, node: ast.AST) -> Location:
        line, column = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
        return Location(self.file.name, self.file.first_line + line - 1, column + 1)


@dataclass(eq=False)
class Function:
    node: ast.FunctionDef | ast.Lambda
    module: Module
    names: MutableMapping[str, Any]
    apply: Callable[["Function", tuple[Any, ...], dict[str, Any]], Any]

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        return self.apply(self, positional, keywords)


@dataclass(frozen=True)
class Autotune:
    where: Location
    #: `Record`s of the kind "Config", or why they can't be read.
    configs: list[Record] | Unknown
    zeroed: tuple[str, ...] = ()
    #: The other keywords that it was given.
    keywords: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Kernel:
    """A function under `triton.jit` or `triton.constexpr_function`, with what wraps it."""

    node: ast.FunctionDef
    module: Module
    #: The module's names, and those of any function within which it was defined.
    names: MutableMapping[str, Any]
    decorator: str
    keywords: Mapping[str, Any]
    autotune: Autotune | None = None
    #: In the order in which they apply.
    heuristics: tuple[tuple[str, Any, Location], ...] = ()
    #: Why it can't be launched.
    fault: Unknown | None = None
