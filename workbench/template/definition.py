"""A whole template, from its text to its plan."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..runtime import registry
from ..runtime.devices import LIMITS
from ..runtime.errors import InputError, TemplateError, suggest
from ..runtime.expressions import expression
from ..runtime.languages.protocols import PROGRAMS
from ..runtime.plan import Directive, Plan
from ..runtime.values import Value, Values, parse_value
from .consistency import VALUE_KINDS, checked
from .diagnostics import Diagnostic
from .directives import Statement, parse_directives
from .readers import SUFFIXES, read_source
from .readers.source import File, Macro, Source
from .text import read_text

BUILT_INS = Path(__file__).parent.parent / "kernels"


@dataclass(frozen=True)
class Definition:
    """A template as read. It never changes, whatever happens to its files afterwards."""

    name: str
    text: str
    #: SHA-256 over the text and all that it includes.
    hash: str
    plan: Plan
    warnings: tuple[Diagnostic, ...]
    #: The `#ifndef` defaults of the source.
    macro_defaults: Values
    #: The folders in which its includes were sought.
    folders: tuple[Path, ...]
    #: What it was loaded from, as a command would name it. Empty for a cell or a string.
    file: str = ""


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_INS.glob("*.cl"))


def load_definition(
    template: str | Path, name: str | None = None, include: Sequence[Path] = ()
) -> Definition:
    """Read a file, or the built-in of that name."""
    path = Path(template).expanduser()
    if not os.path.isfile(path) and str(template) in built_in_names():
        path = BUILT_INS / f"{template}.cl"
    if not os.path.isfile(path):  # unlike Path.is_file, it takes a name that is too long
        beside = path.parent.glob("*") if os.path.isdir(path.parent) else ()
        nearby = [str(p) for p in beside if p.suffix in SUFFIXES]
        hint = suggest(str(template), [*built_in_names(), *nearby])
        raise InputError(f"'{template}' is neither a file nor a built-in template. {hint}")
    return define(
        File(path.name, read_text(path), path.absolute().parent), name or path.stem, include
    )


def define(file: File, name: str | None = None, include: Sequence[Path] = ()) -> Definition:
    source = read_source(file, include)
    has_programs = PROGRAMS in registry.language(source.language).features
    others = [*source.macros, *(source.words or ()), *LIMITS]
    statements = parse_directives(source.directives, others, include, has_programs)
    statements = _completed(source, statements)
    defaults = {
        macro: parse_value(re.sub(r"^\((.*)\)$", r"\1", found[0].value))
        for macro, found in source.macros.items()
        if found[0].when == "default" and found[0].value
    }
    own = {name: _number(found) for name, found in source.macros.items()} | defaults
    directives = tuple(_with_default(statement.directive, own) for statement in statements)
    source.fit(directives)
    code, bare, mentioned = source.code, source.bare, source.mentioned()
    # A knob that the code can't see is no macro, so that its values share one build.
    macros = dict.fromkeys(
        d.name
        for d in directives
        if d.kind == "option"
        or (d.kind in ("tune", "let") and d.name in mentioned)
        or (d.kind == "tune" and "##" in bare)
    )
    constants, derived = _from_macros(source, statements)
    statements += derived
    directives += tuple(statement.directive for statement in derived)
    plan = Plan(source.language, code, tuple(source.origins), directives, constants, tuple(macros))
    warnings = checked(plan, source, statements)
    name = name or next(iter(plan.language.kernel_names(code)), "kernel")
    digest = source.hash or _digest(file.text, code, plan.identity)
    for module in plan.of("import"):
        digest = _digest(digest, str(module.values[0]))
    return Definition(name, file.text, digest, plan, warnings, defaults, (file.folder, *include))


def _completed(source: Source, statements: list[Statement]) -> list[Statement]:
    """A directive that the reader has changed or added reads what its expressions now name."""
    written = {(s.directive.kind, s.directive.where): s for s in statements}
    own = {id(statement.directive): statement for statement in statements}

    def statement(directive: Directive) -> Statement:
        kind, _, values, settings, condition, where = directive
        texts = [condition, *(values if kind == "let" else ())]
        texts += settings.values() if kind in ("launch", "tensor_map") else ()
        try:
            names = [name for text in filter(None, texts) for name in expression(text).names]
        except InputError as error:
            raise TemplateError(f"{error}.", where) from None
        before = written[kind, where].reads if (kind, where) in written else {}
        return Statement(directive, dict.fromkeys(names, where) | before)

    directives = source.completed([statement.directive for statement in statements])
    return [own.get(id(directive)) or statement(directive) for directive in directives]


def _digest(*texts: str) -> str:
    return hashlib.sha256("".join(texts).encode(errors="replace")).hexdigest()


def kernel_functions(plan: Plan) -> set[str]:
    """Those that its launches name, else those that the source plainly defines."""
    named = {launch.name for launch in plan.of("launch") if launch.name}
    return named or set(plan.language.kernel_names(plan.code))


def _with_default(directive: Directive, defaults: Values) -> Directive:
    """Move the value that the source itself gives a knob to the front of its list."""
    if directive.kind != "tune" or defaults.get(directive.name) not in directive.values:
        return directive
    ordered = sorted(directive.values, key=lambda value: value != defaults[directive.name])
    return directive._replace(values=tuple(ordered))


def _number(macros: list[Macro]) -> Value:
    """A macro's value if it is a number, and the same in every branch. Otherwise it is a word."""
    settled = macros[0].when != "sometimes" and all(m.when == "default" for m in macros[1:])
    text = re.sub(r"^\((.*)\)$|(?<=\d)[uUlL]+$", r"\1", macros[0].value)
    return parse_value(text) if settled and not re.fullmatch(r"0\d+", text) else ""  # octal


def _from_macros(source: Source, statements: list[Statement]) -> tuple[Values, list[Statement]]:
    """The bare words and the source's own macros that directives read.

    A macro that follows from a size or a knob becomes a `let`, and any other a constant.
    """
    found: Values = {}
    for directive, _ in statements:
        if directive.kind in ("tune", "option"):
            found |= {value: value for value in directive.values if isinstance(value, str)}
    read = {name for statement in statements for name in statement.reads}
    read |= {name for s in statements for name in s.directive.left_reads}
    declared = {s.directive.name for s in statements if s.directive.kind in (*VALUE_KINDS, "arg")}
    derived = []
    for name in sorted(read & source.macros.keys() - declared - found.keys()):
        where = source.macros[name][0].where
        if not isinstance(number := _number(source.macros[name]), str):
            found[name] = number
        elif (text := source.formula(name, declared)) is not None:
            with suppress(InputError):  # it stays an unknown name
                if not (names := expression(text).names):
                    found[name] = expression(text)({})
                elif names.keys() <= declared:
                    line = Directive("let", name, (text,), {}, "", where)
                    derived.append(Statement(line, dict.fromkeys(names, where)))
    return {name: value for name, value in found.items() if name in read - declared}, derived
