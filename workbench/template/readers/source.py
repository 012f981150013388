"""What every reader is given and gives back."""

import bisect
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ...runtime.errors import Location, TemplateError
from ...runtime.plan import PLACEHOLDER, Directive


@dataclass
class File:
    name: str
    text: str
    folder: Path
    first_line: int = 1

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def locate(self, offset: int) -> Location:
        row = bisect.bisect_right(self._starts, offset) - 1
        return Location(self.name, self.first_line + row, offset - self._starts[row] + 1)


class Span(NamedTuple):
    """A piece of a file's text that knows where it stands."""

    text: str
    file: File
    start: int

    def cut(self, start: int, end: int | None = None) -> "Span":
        """A part, without the white space around it."""
        part = self.text[start:end]
        return Span(part.strip(), self.file, self.start + start + len(part) - len(part.lstrip()))

    def locate(self, offset: int = 0) -> Location:
        return self.file.locate(self.start + offset)

    def error(self, reason: str, offset: int = 0) -> TemplateError:
        return TemplateError(reason, self.locate(offset))


class Macro(NamedTuple):
    """One `#define` of the source."""

    value: str
    #: "always", "default" (inside its own `#ifndef`) or "sometimes" (under some other `#if`).
    when: str
    where: Location


@dataclass
class Source:
    """A text with all that it includes."""

    lines: list[str] = field(default_factory=list)
    origins: list[tuple[int, str, int]] = field(default_factory=list)
    #: What follows `#pragma wb` on each directive line.
    directives: list[Span] = field(default_factory=list)
    macros: dict[str, list[Macro]] = field(default_factory=dict)
    #: Trials are reused while this stays the same. If it is left empty, it is made from the file's
    #: text, the code and the directives.
    hash: str = ""
    #: Its name in the registry.
    language: str = ""
    #: `code` with its comments blanked.
    bare: str = ""
    #: The words in the code that a knob would reach, once that is not all of them.
    words: set[str] | None = None
    warnings: list[tuple[Location, str]] = field(default_factory=list)

    @property
    def code(self) -> str:
        return "".join(self.lines)

    def mentioned(self) -> set[str]:
        return self.words or {*re.findall(r"[A-Za-z_]\w*", PLACEHOLDER.sub(" ", self.bare))}

    def completed(self, directives: Sequence[Directive]) -> Sequence[Directive]:
        """These, with what the code itself says of its knobs and launches. It is called once."""
        return directives

    def fit(self, directives: Sequence[Directive]) -> None:
        """Change the code as these ask for. It is called once."""

    def formula(self, macro: str, declared: Collection[str]) -> str | None:
        """A macro as an expression, in which the `declared` names stay as they are."""
        return None
