"""A C text with its includes, and how it is fitted to its directives.

Their values replace the source's own `#define`s. In C++, the host's code is left out, and a knob is
hidden from a file that has its own use for the word.
"""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from ...preprocessor import Preprocessor
from ...runtime.comments import without_comments
from ...runtime.errors import Location, TemplateError
from ...runtime.plan import Directive
from . import c_headers, c_host, c_syntax
from .c_headers import NOT_FOUND
from .c_syntax import PREPROCESSOR_LINE, WORD
from .source import Source

#: Where `#include <workbench/…>` is found.
OWN_HEADERS = (Path(__file__).parents[2] / "kernels" / "include").resolve()
_TORCH = re.compile(r"\b(?:c10|at|torch)\s*::|\bC10_\w+")
_OF_A_LOOP = re.compile(r"\s*#\s*pragma\s+(?:unroll|nounroll|omp|clang\s+loop)\b")
_DEFINITION = re.compile(r"(?m)^[ \t]*#[ \t]*(define|undef)[ \t]+(\w+)((?:.*\\\n)*.*)")


class Absence(NamedTuple):
    """A header that is neither a file nor the toolkit's."""

    name: str
    #: The file that includes it.
    path: Path
    where: Location
    is_conditional: bool
    #: For a source that can't do without it.
    refusal: Callable[[], TemplateError]


class _Run(NamedTuple):
    """Lines of one file, as offsets in the code."""

    start: int
    end: int
    path: Path


def _in_the_type_of(old: str, new: str) -> str:
    """A 2 in place of `2.0f` would make a division whole, and one in place of `2L` may overflow."""
    literal = re.fullmatch(r"[(\s-]*(?:\d+([uUlL]+)|\d*\.\d*(?:[eE][-+]?\d+)?([fF]?))[)\s]*", old)
    if literal is None:
        return new
    return f"(0{literal[1]} + {new})" if literal[1] else f"(1.0{literal[2]} * {new})"


def _named(directives: Sequence[Directive]) -> str:
    """The words by which they can refer to something in C++."""
    naming = (d for d in directives if d.kind in ("launch", "option", "tune", "in"))
    return " ".join(f"{d.name} {d.values if d.kind != 'in' else ''}" for d in naming)


def _rewritten(old: str, new: str) -> str:
    """A line without its comments, but for those that are meant for the workbench."""
    if old.startswith(NOT_FOUND):
        return old
    comment = re.search(r"\s*//\s*wb\s[^\\\n]*$", old) if "wb" in old else None
    is_own = comment and not without_comments(old)[comment.start() :].strip()
    return f"{new.rstrip()}{comment[0] if comment and is_own else ''}\n"


@dataclass
class CSource(Source):
    #: The file of each of `origins`. The first is the template itself.
    paths: list[Path] = field(default_factory=list)
    #: The files that were found in an include folder, and show no sign of host code.
    libraries: set[Path] = field(default_factory=set)
    #: By the number of the line that stands for each.
    absences: dict[int, Absence] = field(default_factory=dict)
    #: What follows the name in each `#define`, with any parameters.
    bodies: dict[str, list[str]] = field(default_factory=dict)
    #: The knobs that a line defines anew in another type, with the number of lines before it.
    _retyped: list[tuple[int, str]] = field(default_factory=list)
    _hidden: list[tuple[int, int, str]] = field(default_factory=list)

    def set_code(self, code: str) -> None:
        self.lines = [f"{line}\n" for line in code.split("\n")[:-1]]
        self.bare = without_comments(code)

    def _runs(self) -> list[_Run]:
        starts = [0, *accumulate(map(len, self.lines))]
        edges = pairwise([*(starts[line - 1] for line, _, _ in self.origins), starts[-1]])
        return [_Run(*edge, path) for edge, path in zip(edges, self.paths, strict=True)]

    def expansion(self, text: str, kept: Collection[str] = ()) -> str:
        """What the macros that have one meaning make of a text. Those in `kept` stay as words."""
        bodies = {name: {*found} for name, found in self.bodies.items() if name not in kept}
        unsettled = {n for n, found in self.macros.items() if found[0].when == "sometimes"}
        lines = (f"#define {n}{min(b)}\n" for n, b in bodies.items() if len(b) == 1)
        head = "".join(line for line in lines if line.split()[1] not in unsettled)
        return re.sub(r"(?<!\w) | (?!\w)", "", " ".join(Preprocessor("$").run(head + text)))

    def formula(self, macro: str, declared: Collection[str]) -> str | None:
        return c_syntax.as_python(self.expansion(macro, declared))

    def sees(self, name: str) -> bool:
        spans = [(start, end) for start, end, word in self._hidden if word == name]
        visible = c_syntax.blanked(self.bare, spans) if spans else self.bare
        return bool(re.search(rf"(?<![\w@]){name}\b(?!@)|(?<=\w@){name}\b", visible))

    def fit(self, directives: Sequence[Directive]) -> None:
        is_cpp = self.language == "cuda"
        if is_cpp and self._is_program():
            self._leave_out_host(directives)
        knobs = [d for d in directives if d.kind in ("tune", "option", "let")]
        private = self._override({d.name for d in knobs}, directives)
        self._hidden = [(r.start, r.end, n) for r in self._runs() for n in private.get(r.path, ())]
        self._hidden += self._own_uses(knobs) if is_cpp else ()
        self.words = {*self.mentioned()} - {n for *_, n in self._hidden if not self.sees(n)}
        options = {d.name for d in knobs if d.kind == "option"}  # which are always macros
        added = self._hiding(self.words | options)
        added += [(sum(map(len, self.lines[:row])), [f"#undef {n}"]) for row, n in self._retyped]
        if is_cpp and (self.absences or c_headers.uses_standard(self.bare)):
            added.insert(0, (0, self._supplies(_named(directives))))
        if is_cpp:
            added.append((sum(map(len, self.lines)), self._from_namespaces(directives)))
        self._insert(added)

    def _from_namespaces(self, directives: Sequence[Directive]) -> list[str]:
        """Lines that let a launch leave out its kernel's namespace, or the only kernel's name."""
        text = self._own_code()
        launched = {d.name for d in directives if d.kind == "launch"} or {""}
        if not re.search(r"\bnamespace\s+[\w:]+\s*\{", text):
            return []
        kernels = c_host.kernel_scopes(text, self.bodies)
        if "" in launched and not any("" in scopes for scopes in kernels.values()):
            launched |= kernels.keys()
        single = (
            (name, *kernels[name]) for name in sorted(launched) if len(kernels.get(name, ())) == 1
        )
        return [f"using {scope}{name};" for name, scope in single if scope]

    def _changes_meaning(self) -> None:
        """The same text once gave another kernel, whose stored trials and winners aren't its."""
        self.hash = hashlib.sha256(self.hash.encode()).hexdigest()

    def settle_absences(self) -> None:
        """Only a program may lack headers other than the standard ones, and then it is told so."""
        is_cpp = self.language == "cuda"
        is_program = is_cpp and self._is_program()
        for number, (name, _, where, is_conditional, refusal) in self.absences.items():
            if is_cpp and (c_headers.is_shared(name) or c_headers.is_hosts(name)):
                continue
            if is_conditional:
                # Whether it matters is the compiler's to say. It mustn't find a file we can't hash.
                word = "warning" if is_program else "error"
                self.lines[number - 1] = f'#{word} "can\'t find {name}"\n'
            elif is_program:
                self.lines[number - 1] = f"{NOT_FOUND}{name}\n"
                message = f"Can't find '{name}', so it is left out with the host's code."
                self.warnings.append((where, message))
            else:
                raise refusal()
        self.set_code(self.code)

    def _is_program(self) -> bool:
        own = (a.name for a in self.absences.values() if not self._is_library(a.path))
        code = c_syntax.without_literals(self._own_code())
        return any(map(c_headers.is_hosts, own)) or bool(c_host.PROGRAM.search(code))

    def _own_code(self) -> str:
        runs = (run for run in self._runs() if not self._is_library(run.path))
        return "".join(self.bare[start:end] for start, end, _ in runs)

    def _leave_out_host(self, directives: Sequence[Directive]) -> None:
        whole = [run[:2] for run in self._runs() if self._is_library(run.path)]
        launched = {d.name.split("::")[-1] for d in directives if d.kind == "launch"}
        spans = c_host.host_spans(self.bare, whole, self.bodies, launched, _named(directives))
        others = PREPROCESSOR_LINE.finditer(self.bare)
        kept = [*whole, *(line.span() for line in others if not _OF_A_LOOP.match(line[0]))]
        emptied, pieces, position = c_syntax.blanked(self.bare, spans), [], 0
        for start, end in sorted(kept):
            pieces += [emptied[position:start], self.bare[max(start, position) : end]]
            position = max(end, position)
        lines = zip("".join([*pieces, emptied[position:]]).split("\n"), self.lines, strict=False)
        self.set_code("".join(_rewritten(old, new) for new, old in lines))
        left = PREPROCESSOR_LINE.sub(lambda line: line[0] * (line[1] == "define"), self.bare)
        for idle in (library for library in ("thrust", "curand") if library not in left):
            self.set_code(re.sub(rf"(?m)^#include <{idle}.*", "", self.code))

    def _is_library(self, path: Path) -> bool:
        return path in self.libraries or path.is_relative_to(OWN_HEADERS)

    def _override(self, knobs: set[str], directives: Sequence[Directive]) -> dict[Path, set[str]]:
        """Returns, for each header, the knobs whose names it defines and then undefines."""
        names = {*knobs, *(d.name for d in directives if d.kind == "size")} & self.macros.keys()
        runs, code = self._runs(), self.code
        starts = [run.start for run in runs]
        found: dict[str, list[tuple[re.Match[str], Path]]] = {}
        for line in _DEFINITION.finditer(self.bare) if names else ():
            path = runs[bisect_right(starts, line.start()) - 1].path
            if line[2] in names and line[3][:1] != "(" and not path.is_relative_to(OWN_HEADERS):
                found.setdefault(line[2], []).append((line, path))
        private: dict[Path, set[str]] = {}
        replaced = []
        for name, lines in found.items():
            last = {path: line[1] for line, path in lines}
            own = {path for path, word in last.items() if word == "undef" and path != runs[0].path}
            for path in own if name in knobs else ():
                private.setdefault(path, set()).add(name)
            others = [line for line, path in lines if path not in own]
            whens = {macro.when for macro in self.macros[name]}
            is_guarded = name in knobs and whens == {"default"}
            # An #undef under an #if corrects a value that wouldn't work.
            is_clamped = "always" not in whens and any(line[1] == "undef" for line in others)
            if not (is_guarded or is_clamped):
                replaced += [line for line in others if line[1] == "define"]
                del self.macros[name]
        for line in sorted(replaced, key=lambda line: -line.start()):
            start, body = line.start(3), line[3].rstrip()
            breaks = "\n" * body.count("\n")
            value = _in_the_type_of(body, f"@{line[2]}@")
            code = f"{code[:start]} {value}{breaks}{code[start + len(body) :]}"
            if line[2] in knobs and value.startswith("("):
                self._retyped.append((code.count("\n", 0, start), line[2]))
        if replaced:
            self.set_code(code)
            self._changes_meaning()
        return private

    def _own_uses(self, knobs: Sequence[Directive]) -> Iterator[tuple[int, int, str]]:
        """Where a knob's word is the name of something in C++.

        That hides it from a whole header. In the template itself, only a template parameter does,
        and only from its declaration. Anything else there is a slip, which the compiler reports.
        """
        names = {d.name for d in knobs} & self.mentioned()
        words = {d.name for d in knobs if d.kind != "let" and isinstance(d.values[0], str)}
        by_file: dict[Path, list[_Run]] = {}
        for run in self._runs() if names else ():
            by_file.setdefault(run.path, []).append(run)
        specifiers = c_host.specifiers_among(self.bodies)
        for path, runs in by_file.items():
            text = "".join(self.bare[start:end] for start, end, _ in runs)
            tests = " ".join(m[0] for m in PREPROCESSOR_LINE.finditer(text) if "if" in m[1])
            present = names & {*WORD.findall(text)}
            if not present or path.is_relative_to(OWN_HEADERS):
                continue
            hidden = set()
            if path == self.paths[0]:
                for run in runs:
                    yield from self._templates(run, present, specifiers)
                continue
            branches, code = [*c_syntax.conditional(text)], c_syntax.statements(text, specifiers)
            for name, kind, node in c_syntax.uses_of(code, present):
                # Under `#ifndef TUNING`, a constant stands in for the knob, and gives way to it.
                is_open = any(node.start_byte in branch for branch in branches)
                if is_open and node.type != "field_identifier" and not c_syntax.template_of(node):
                    continue
                # A word such as `x` may well be meant to name a member or a function.
                is_sure = kind == "type" or (kind == "value" and name not in words)
                if is_sure or path in self.libraries:
                    hidden.add(name)
            hidden -= {*WORD.findall(tests)}
            yield from ((start, end, name) for start, end, _ in runs for name in sorted(hidden))

    def _templates(
        self, run: _Run, names: set[str], specifiers: set[str]
    ) -> Iterator[tuple[int, int, str]]:
        text = c_syntax.statements(self.bare[run.start : run.end], specifiers)
        for name, _, node in c_syntax.uses_of(text, names) if "template" in text else ():
            if whole := c_syntax.template_of(node):
                start = text.rfind("\n", 0, whole.start_byte) + 1
                yield run.start + start, run.start + text.index("\n", whole.end_byte) + 1, name

    def _hiding(self, macros: Collection[str]) -> list[tuple[int, list[str]]]:
        """The lines to put at each offset."""
        events = [(start, 1, n) for start, _, n in self._hidden if n in macros]
        events += [(end, -1, n) for _, end, n in self._hidden if n in macros]
        depth: dict[str, int] = {}
        found = []
        for offset, step, name in sorted(events):
            depth[name] = depth.get(name, 0) + step
            if depth[name] == (step > 0):
                found.append(
                    (offset, [f"#undef {name}", *[f"#define {name} @{name}@"] * (step < 0)])
                )
        return found

    def _supplies(self, named: str) -> list[str]:
        lacking = [absence.name for absence in self.absences.values()]
        lines = c_headers.supplies(code := self.bare + named, lacking)
        if _TORCH.search(code) and not re.search(r"\bnamespace\s+c10\s*\{", self.bare):
            lines += (OWN_HEADERS / "workbench/torch.h").read_text("utf-8").splitlines()
        return lines

    def _insert(self, added: list[tuple[int, list[str]]]) -> None:
        """Put lines at these offsets. They count as the line before which they stand."""
        starts, old = [0, *accumulate(map(len, self.lines))], self.origins
        firsts: dict[int, list[str]] = {}
        for offset, lines in added:
            firsts.setdefault(bisect_right(starts, offset), []).extend(lines)
        if not any(firsts.values()):
            return
        numbers = [line for line, _, _ in old]
        edges = sorted({*numbers, *firsts, len(self.lines) + 1})
        self.origins, lines = [], list[str]()
        for first, following in pairwise([*edges, edges[-1]]):
            start, file, line = old[bisect_right(numbers, first) - 1]
            for extra in firsts.get(first, ()):
                self.origins.append((len(lines) + 1, file, line + first - start))
                lines.append(f"{extra}\n")
            self.origins.append((len(lines) + 1, file, line + first - start))
            lines += self.lines[first - 1 : following - 1]
        self.set_code("".join(lines))
