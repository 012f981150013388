"""Reading C text: includes are expanded, directive lines lifted out, and origins remembered.

This is not a preprocessor. It evaluates no `#if`, and leaves every macro to the compiler.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from ...runtime.comments import blank, without_comments
from ...runtime.errors import InputError, TemplateError, suggest
from ..text import MAX_SOURCE_BYTES, read_text, trimmed
from . import c_headers
from .c_host import HOSTS
from .c_source import OWN_HEADERS, Absence, CSource
from .source import File, Macro, Source, Span

SUFFIXES = (".cl", ".opencl", ".cu", ".hip")
MAX_INCLUDE_DEPTH = 32
MAX_INCLUDES = 1000
MAX_DIRECTIVES = 1000

#: A header of this size isn't read behind a switch that is off. CuTe has 7 MB of those.
_LARGE_BYTES = 256 << 10
_REST_IS_BLANK = re.compile(r"\s*\Z")
_SWITCH = re.compile(r"(?:ifdef\s+|if\s+defined\W*)([A-Z]\w*)\W*")
_TARGET = re.compile(r'"([^"]+)"|<([^>]+)>')
_HAS_INCLUDE = re.compile(rf"\b__has_include\s*\(\s*(?:{_TARGET.pattern})\s*\)")
_FOLDER = re.compile(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+wb[ \t]+include[ \t]+(\S.*?)[ \t]*$")
_RAW_STRING_EDGE = re.compile(r'^[ \t]*(?:R"\w*\(|\)\w*"[;,]?)[ \t]*(?=$|//)', re.MULTILINE)
#: A run of lines that can't be the preprocessor's, or else one line with its continuations.
_PIECE = re.compile(r"(?:[^#\\\n]*\n)+|(?:[^\n]*\\\n)*[^\n]*\n?")
_PREPROCESSOR = re.compile(r"\s*#\s*(\w+)\s*(.*)", re.DOTALL)
_DIRECTIVE = re.compile(r"\s*#\s*pragma(?:\s|\\\n)+((?i:wb))\b")
_WITHOUT_WB = re.compile(
    r"(?:(?:size|tune|let|arg|expect|init|launch|baseline)\s+\w+\s*[=:]|(?:in|out|inout|scratch)\s+\w+\[)"
)
#: Text copied from a web page is indented with no-break spaces, which compilers refuse.
_ODD_SPACE = re.compile(r"""("(?:\\.|[^"\\\n])*")|[\xa0\u2000-\u200a\u202f\u3000]""")
# With nothing before its #endif, `#define UNROLL 1` is a default and guards nothing.
_GUARD = re.compile(
    r"\s*#\s*(?:ifndef\s+|if\s*!\s*defined\W*)(\w+)\W*#\s*define\s+\1\b[ \t]*(?:1[ \t]*)?\n"
    r"(?!\s*#\s*endif)"
)


class _Reader:
    def __init__(self, search: Sequence[Path]) -> None:
        self.source = CSource()
        self.search = [*search]
        self.digest = hashlib.sha256()
        self.stack: list[Path] = []
        self.seen: set[Path] = set()
        #: For each header that counts only once, the branches within which it has been read.
        self.once: dict[Path, list[tuple[int, ...]]] = {}
        #: Those whose headers have been sought in an include folder.
        self.foreign: set[Path] = set()
        self.guarded: set[Path] = set()
        #: Macros that stand in for a `#pragma once` that was first met under an `#if`.
        self.own_guards: dict[Path, str] = {}
        self.conditions: list[str] = []
        #: For each of those, a number that tells its present branch from all others.
        self.branches: list[int] = []
        self.numbers = count(1)
        #: Those of the template's own text.
        self.words: set[str] = set()
        self.size = 0
        self.includes = 0
        self.macros: set[tuple[str, Macro]] = set()

    def read(self, file: File, path: Path) -> None:
        file = replace(file, text=trimmed(file.text))
        self.digest.update(hashlib.sha256(file.text.encode(errors="replace")).digest())
        text = _RAW_STRING_EDGE.sub(lambda match: blank(match[0]), file.text)
        if not text.isascii():
            text = _ODD_SPACE.sub(lambda match: match[1] or " ", text)
        bare = without_comments(text)
        if guard := _GUARD.match(bare):
            self.guarded.add(path)
            if path in self.foreign:  # a library's headers include each other over and over
                self.once.setdefault(path, []).append(self._place())
        if path in self.foreign and path not in self.seen:
            self.source.libraries.add(path)
        outer = len(self.conditions)
        for named in _FOLDER.finditer(bare) if "wb" in bare else ():
            self.search += filter(None, [self._folder(named[1], file)])
        first_reading = path not in self.seen
        self.seen.add(path)
        self.stack.append(path)
        self._resume(file, 0)
        for match in _PIECE.finditer(text):
            line, code = match[0], bare[match.start() : match.end()]
            span = Span(code, file, match.start())
            if (
                path in self.source.libraries
                and not any(self.conditions[outer:])
                and _is_hosts(code)
            ):
                self.source.libraries.discard(path)
            if pragma := _DIRECTIVE.match(code):
                if pragma[1] != "wb":
                    raise span.error("Write #pragma wb in lower case.", pragma.start(1))
                if first_reading and "0" not in self.conditions:
                    self._directive(Span(line, file, match.start()), pragma.end())
                # Its comments stay, since one may run on to the next line.
                line = "".join(a if b.isspace() else " " for a, b in zip(line, code, strict=True))
                line = re.sub(r"(?m) +$", "", line)
            elif statement := _PREPROCESSOR.fullmatch(code):
                word, rest = statement[1], statement[2].rstrip().replace("\\\n", " ")
                if word == "include" and "0" not in self.conditions:
                    self._include(span.cut(statement.start(2)))
                    self._resume(file, match.end())
                    continue
                if word == "pragma" and rest == "once":
                    self._once(path)
                    self._resume(file, match.end())
                    continue
                if word == "pragma" and _WITHOUT_WB.match(rest) and "0" not in self.conditions:
                    raise span.error("Write #pragma wb, or this is ignored.", statement.start(2))
                is_guard = guard is not None and match.start() < guard.end()
                self._track(word, rest, span.cut(0), is_guard)
                is_outside = word == "endif" and len(self.conditions) == outer
                if guard and is_outside and not _REST_IS_BLANK.match(bare, match.end()):
                    self.once.pop(path, None)  # the guard covers only a part of the file
                if word in ("if", "elif"):
                    line = _HAS_INCLUDE.sub(partial(self._answer, file), line)
            self.source.lines += [f"{part}\n" for part in line.split("\n")[:-1]]
        if path in self.own_guards:
            self.source.lines.append("#endif\n")
        self.stack.pop()

    def _place(self) -> tuple[int, ...]:
        return tuple(filter(None, self.branches))

    def _once(self, path: Path) -> None:
        """Only the compiler knows whether a conditional include counts, so that needs a guard."""
        if any(self.conditions):
            self.own_guards.setdefault(path, f"WB_ONCE_{len(self.own_guards)}")
            self.guarded.add(path)
        self.once.setdefault(path, []).append(self._place())
        if guard := self.own_guards.get(path):
            self.source.lines += [f"#ifndef {guard}\n", f"#define {guard}\n"]

    def _resume(self, file: File, offset: int) -> None:
        start = len(self.source.lines) + 1
        if self.source.origins and self.source.origins[-1][0] == start:
            self.source.origins.pop()
            self.source.paths.pop()
        self.source.paths.append(self.stack[-1])
        self.source.origins.append((start, file.name, file.locate(offset).line))

    def _directive(self, line: Span, start: int) -> None:
        if any(self.conditions):
            raise line.cut(0).error(
                "Directives are read before the preprocessor runs, so an #if around one has no "
                "effect. Move it out, and end it in 'if CONDITION' instead."
            )
        if len(self.source.directives) == MAX_DIRECTIVES:
            raise line.cut(0).error(f"A template may have at most {MAX_DIRECTIVES:,} directives.")
        # Text copied from a web page has no-break spaces, which Python's parser refuses.
        spaces = r"\\\n|/\*.*?(?:\*/|$)|[^\S \t\n]"
        text = re.sub(spaces, lambda match: " " * len(match[0]), line.text, flags=re.DOTALL)
        directive = line._replace(text=text).cut(start)
        folder = _FOLDER.match(without_comments(line.text))
        if folder and not self._folder(folder[1], line.file):
            raise line.cut(folder.start(1)).error(
                f"There is no folder '{folder[1]}'. Name one that holds headers, as a path "
                f"from {line.file.folder}."
            )
        self.source.directives.append(directive)

    def _folder(self, text: str, file: File) -> Path | None:
        name = os.path.expanduser(os.path.expandvars(text.strip('"').replace("\\", "/")))
        return next((p for f in (file.folder, *self.search) if os.path.isdir(p := f / name)), None)

    def _track(self, word: str, rest: str, span: Span, is_guard: bool) -> None:
        """Follow conditionals and macros. An include guard counts as no condition."""
        if word in ("if", "ifdef", "ifndef"):
            tested = re.fullmatch(r"(?:ifndef\s+|if\s*!\s*defined\W*)(\w+)\W*", f"{word} {rest}")
            condition = f"!{tested[1]}" if tested else "0" if (word, rest) == ("if", "0") else "?"
            if switch := _SWITCH.fullmatch(f"{word} {rest}"):
                condition = switch[1]
            self.conditions.append("" if is_guard else condition)
            self.branches.append(0 if is_guard else next(self.numbers))
        elif word in ("else", "elif") and self.conditions:
            self.conditions[-1], self.branches[-1] = "?", next(self.numbers)
        elif word == "endif" and self.conditions:
            self.conditions.pop()
            self.branches.pop()
        elif word in ("define", "undef") and "0" not in self.conditions:
            if word == "define" and (match := re.fullmatch(r"(\w+)(.*)", rest, re.DOTALL)):
                self.source.bodies.setdefault(match[1], []).append(match[2])
            if not (match := re.fullmatch(r"(\w+)(?:\s+(.*))?", rest, re.DOTALL)):
                return
            open_conditions = [condition for condition in self.conditions if condition]
            when = "sometimes"
            if word == "define" and not open_conditions:
                when = "always"
            elif word == "define" and open_conditions == [f"!{match[1]}"]:
                when = "default"
            macro = Macro(match[2] or "", when, span.locate())
            if (match[1], macro) not in self.macros:  # a header included twice defines it once
                self.macros.add((match[1], macro))
                self.source.macros.setdefault(match[1], []).append(macro)

    def _find(self, name: str, file: File) -> Path | None:
        folders = (file.folder, *self.search, OWN_HEADERS)
        # Unlike Path.is_file, this takes a name that is too long or forbidden as absent.
        return next((p.resolve() for f in folders if os.path.isfile(p := f / name)), None)

    def _answer(self, file: File, question: re.Match[str]) -> str:
        """To `__has_include`. The compiler knows only of the toolkit's headers."""
        name = question[1] or question[2]
        is_found, lines = self._find(name, file) is not None, c_headers.stand_in(name)
        if not is_found and lines == f"#include <{name}>":
            return question[0]
        is_there = is_found or lines is not None or c_headers.is_shared(name)
        return str(int(is_there)).ljust(len(question[0]))

    def _name(self, target: Span) -> str:
        if not (match := _TARGET.fullmatch(target.text)):
            match = _TARGET.fullmatch(self.source.expansion(target.text))
        if not match:
            raise target.error('Write the file\'s name out, as in #include "file.h".')
        return (match[1] or match[2]).replace("\\", "/")

    def _idle_switch(self) -> str:
        """A macro that a library's present branch needs, and that nothing seems to define."""
        known = self.source.macros.keys() | self.words
        switches = (name for name in self.conditions if name.isidentifier() and name not in known)
        return next(switches, "") if self.stack[-1] in self.foreign else ""

    def _include(self, target: Span) -> None:
        name, place = self._name(target), self._place()
        path = self._find(name, target.file)
        if path is None and (lines := c_headers.stand_in(name)) is not None:
            self.source.lines += [f"{line}\n" for line in lines.split("\n")]
        elif path is None:
            self._missing(target, name)
        elif any(place[: len(earlier)] == earlier for earlier in self.once.get(path, ())) or (
            path in self.stack and path in self.guarded
        ):
            return
        elif (switch := self._idle_switch()) and os.path.getsize(path) > _LARGE_BYTES:
            self.source.lines.append(f'#error "to read {name}, define {switch} in the template"\n')
        elif path in self.stack:
            raise target.error(f"{name} includes itself. Break the cycle or add an include guard.")
        elif len(self.stack) > MAX_INCLUDE_DEPTH:
            raise target.error(f"Includes are nested more than {MAX_INCLUDE_DEPTH} deep.")
        elif (includes := self.includes + 1) > MAX_INCLUDES:
            raise target.error(
                f"A template may read at most {MAX_INCLUDES:,} included files. "
                "Give headers that are included often a #pragma once."
            )
        else:
            self.includes = includes
            is_beside = path == (target.file.folder / name).resolve()
            if self.stack[-1] in self.foreign or not (is_beside or OWN_HEADERS in path.parents):
                self.foreign.add(path)
            try:
                text = read_text(path)
            except InputError as error:
                raise target.error(str(error)) from None
            self.size += len(text)
            if self.size > MAX_SOURCE_BYTES:
                raise target.error(
                    f"With its includes the source passes {MAX_SOURCE_BYTES >> 20} MB."
                )
            self.read(File(name, text, path.parent), path)

    def _missing(self, target: Span, name: str) -> None:
        """What that means depends on the language, which shows only in the whole text."""
        is_conditional, folders = any(self.conditions), [target.file.folder, *self.search]

        def refusal() -> TemplateError:
            nearby = [found for f in (*folders, OWN_HEADERS) for found in _siblings(f, name)]
            if not (hint := suggest(name, nearby)).startswith("Did"):
                hint = "Add its folder to the include path: #pragma wb include FOLDER"
            return target.error(f"Can't find '{name}' in {target.file.folder}. {hint}")

        self.source.lines.append("\n")
        absence = Absence(name, self.stack[-1], target.locate(), is_conditional, refusal)
        self.source.absences[len(self.source.lines)] = absence


def _is_hosts(piece: str) -> bool:
    """Whether these lines hold host code, or include a header that only such code has use for."""
    if not (statement := _PREPROCESSOR.fullmatch(piece)):
        return bool(HOSTS.search(piece))
    return statement[1] == "include" and c_headers.is_hosts(statement[2].strip('<>" \t\n'))


def _siblings(folder: Path, name: str) -> Iterator[str]:
    parent = Path(name).parent
    paths = (folder / parent).glob("*.*") if os.path.isdir(folder / parent) else ()
    return (str(parent / path.name) for path in paths)


def _language(file_name: str, bare: str) -> str:
    """The language shows in how kernels are declared. A source with both ways builds as both."""
    bridge = re.compile(r"#\s*define\s+__kernel\b.*__global__")  # as in <workbench/portable.h>
    rest = bridge.sub("", bare)
    if re.search(r"\b__global__\b", rest):
        return "" if re.search(r"\b__kernel\b", rest) else "cuda"
    if file_name.endswith((".cu", ".cuh", ".hip")):
        return "cuda"
    return "" if bridge.search(bare) else "opencl"


def has_kernel(source: Source) -> bool:
    return bool(re.search(r"\b(?:__kernel|__global__|kernel\s+(?:void|__\w+))\b", source.bare))


def read(file: File, search: Sequence[Path]) -> Source:
    reader = _Reader(search)
    reader.size, reader.words = len(file.text), {*re.findall(r"(?:-D)?(\w+)", file.text)}
    reader.read(file, (file.folder / file.name).resolve())
    source = reader.source
    source.hash, source.bare = reader.digest.hexdigest(), without_comments(source.code)
    source.language = _language(file.name, source.bare)
    source.settle_absences()
    return source
