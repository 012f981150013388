"""A whole template: its directives checked against each other and against the source."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..runtime.binding import GEOMETRY, PASSED
from ..runtime.devices import LIMITS
from ..runtime.errors import InputError, Location, TemplateError, suggest
from ..runtime.expressions import expression
from ..runtime.languages.protocols import TEMPLATES, TENSOR_MAPS
from ..runtime.plan import BUFFER_ROLES, PLACEHOLDER, Directive, Plan
from ..runtime.registry import only_in
from ..runtime.values import Values, parse_value
from .diagnostics import Diagnostic
from .directives import PYTHON_NAMES, Statement, parse_directives
from .readers import read_source
from .readers.c import SUFFIXES
from .readers.source import File, Source
from .text import read_text

BUILT_INS = Path(__file__).parent.parent / "kernels"

_VALUE_KINDS = ("size", "option", "tune", "let")
#: The buffers that can have an `expect`.
_CHECKED = ("out", "inout", "scratch")
_WORDS = {
    "tune": "knob",
    "let": "derived constant",
    "tensor_map": "tensor map",
    **dict.fromkeys(BUFFER_ROLES, "buffer"),
}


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
    statements = parse_directives(source.directives, [*source.macros, *LIMITS])
    defaults = {
        macro: parse_value(re.sub(r"^\((.*)\)$", r"\1", found[0].value))
        for macro, found in source.macros.items()
        if found[0].when == "default" and found[0].value
    }
    directives = tuple(_with_default(statement.directive, defaults) for statement in statements)
    code, bare = source.code, source.bare
    mentioned = set(re.findall(r"[A-Za-z_]\w*", PLACEHOLDER.sub(" ", bare)))
    # A knob that the code can't see is no macro, so that its values share one build.
    macros = dict.fromkeys(
        d.name
        for d in directives
        if d.kind == "option"
        or (d.kind in ("tune", "let") and d.name in mentioned)
        or (d.kind == "tune" and "##" in bare)
    )
    constants = _constants(source, statements)
    plan = Plan(source.language, code, tuple(source.origins), directives, constants, tuple(macros))

    _check_declarations(plan, source, mentioned, statements)
    for launch in plan.of("launch"):
        if launch.values and TEMPLATES not in plan.language.features:
            raise TemplateError(f"{only_in(TEMPLATES)} Use macros.", launch.where)
    _check_maps(plan)
    _check_named_values(plan, statements)
    _check_reads(plan, statements)
    placeholders = _check_placeholders(plan, bare)
    _check_dependencies(plan, statements)
    warnings = _unused_knobs(plan, statements, mentioned | placeholders)
    name = name or next(iter(plan.language.kernel_names(code)), "kernel")
    return Definition(
        name, file.text, source.hash, plan, warnings, defaults, (file.folder, *include)
    )


def kernel_functions(plan: Plan) -> set[str]:
    """Those that its launches name, else those that the source plainly defines."""
    named = {launch.name for launch in plan.of("launch") if launch.name}
    return named or set(plan.language.kernel_names(plan.code))


def _with_default(directive: Directive, defaults: Values) -> Directive:
    """Move a knob's `#ifndef` value to the front of its list."""
    if directive.kind != "tune" or defaults.get(directive.name) not in directive.values:
        return directive
    ordered = sorted(directive.values, key=lambda value: value != defaults[directive.name])
    return directive._replace(values=tuple(ordered))


def _constants(source: Source, statements: list[Statement]) -> Values:
    """The bare words and the source's own numeric macros that directives read."""
    found: Values = {}
    for name, macros in source.macros.items():
        value = parse_value(re.sub(r"^\((.*)\)$|(?<=\d)[uUlL]+$", r"\1", macros[0].value))
        settled = macros[0].when != "sometimes" and all(m.when == "default" for m in macros[1:])
        if settled and not isinstance(value, str):
            found[name] = value
    for directive, _ in statements:
        if directive.kind in ("tune", "option"):
            found |= {value: value for value in directive.values if isinstance(value, str)}
    read = {name for statement in statements for name in statement.reads}
    declared = {s.directive.name for s in statements if s.directive.kind in (*_VALUE_KINDS, "arg")}
    return {name: value for name, value in found.items() if name in read - declared}


def _only_zeroed(plan: Plan, name: str) -> bool:
    """Whether an `init` of this buffer is part of each run, rather than of the problem."""
    return name in plan.names("out", "scratch") and name not in plan.names("in", "inout")


def _check_declarations(
    plan: Plan, source: Source, mentioned: set[str], statements: list[Statement]
) -> None:
    owners: dict[str, Directive] = {}
    unconditional: dict[tuple[str, str], Directive] = {}
    read = {name for statement in statements for name in statement.reads}
    for directive in plan.directives:
        kind, name, where = directive.kind, directive.name, directive.where
        word = _WORDS.get(kind, kind)
        if kind in (*_VALUE_KINDS, *PASSED):
            owner = owners.setdefault(name, directive)
            if (other := _WORDS.get(owner.kind, owner.kind)) != word:
                raise TemplateError(
                    f"'{name}' is already declared at {owner.where} ({other}).", where
                )
        if kind not in ("require", "launch", "flags", "allow") and not directive.condition:
            first = unconditional.setdefault((word, name), directive)
            if first is not directive:
                raise TemplateError(f"The {word} {name} is given twice; see {first.where}.", where)
        if kind in ("tune", "option", "let"):
            for macro in source.macros.get(name, [])[:1]:
                if macro.when == "always":
                    reason = (
                        f"This #define overrides the {word} {name}. Put it inside #ifndef {name}."
                    )
                    raise TemplateError(reason, macro.where)
        if kind in ("arg", "tensor_map") and name not in mentioned | read:
            raise TemplateError(
                f"No kernel has a parameter '{name}'. {suggest(name, mentioned)}", where
            )
        roles = {"tolerance": _CHECKED, "init": BUFFER_ROLES}
        if kind == "init" and _only_zeroed(plan, name) and directive.values[0] != "0":
            raise TemplateError(
                f"'{name}' is no input, so it can start only at 0, written as init {name} = 0. "
                "For other values declare it inout, or fill it in an earlier launch.",
                where,
            )
        if kind in roles and name and name not in (names := plan.names(*roles[kind])):
            *some, last = roles[kind]
            reason = f"'{name}' is not declared as {', '.join(some)} or {last}."
            raise TemplateError(f"{reason} {suggest(name, names)}", where)


def _check_named_values(plan: Plan, statements: list[Statement]) -> None:
    """An `expect` of what is no buffer names a value for later ones. Unused, it is a slip."""
    checked, read = plan.names(*_CHECKED), set[str]()
    taken = {*plan.names(*_VALUE_KINDS, *PASSED, "arg"), *LIMITS, "np", "numpy", "reference"}
    for (kind, name, _, _, _, where), reads in reversed(statements):
        if kind != "expect":
            continue
        if name not in checked and (name in taken or name not in read):
            why = "the name is taken" if name in taken else "no later expect uses it"
            raise TemplateError(
                f"'{name}' is not declared as out, inout or scratch, and {why}. "
                f"{suggest(name, checked)}",
                where,
            )
        read.update(reads)


def _check_maps(plan: Plan) -> None:
    buffers = plan.names(*BUFFER_ROLES)
    for _, name, (buffer,), _, _, where in plan.of("tensor_map"):
        if TENSOR_MAPS not in plan.language.features:
            raise TemplateError(f"{only_in(TENSOR_MAPS)} Pass the buffer itself.", where)
        if buffer not in buffers:
            raise TemplateError(f"'{buffer}' is no buffer. {suggest(buffer, buffers)}", where)
        if name in plan.names("arg"):
            raise TemplateError(f"Another arg gives '{name}' a value that is no tensor map.", where)


def _check_reads(plan: Plan, statements: list[Statement]) -> None:
    values = {*plan.names(*_VALUE_KINDS, "arg"), *plan.constants, *LIMITS}
    earlier, expected = set(plan.constants), set[str]()
    for directive, reads in statements:
        in_condition = expression(directive.condition).names if directive.condition else {}
        allowed = set(values)
        if directive.kind in ("size", "option"):
            allowed = earlier.copy()
            earlier.add(directive.name)
        elif directive.kind == "expect":
            allowed |= {*plan.names("in", "inout"), *expected}
            expected.add(directive.name)
        elif directive.kind == "launch":
            passed = {text for key, text in directive.settings.items() if key not in GEOMETRY}
            allowed |= passed & set(plan.names(*PASSED))
        for name, where in reads.items():
            in_python = directive.kind in ("expect", "init") and name not in in_condition
            if name in allowed or (in_python and name in PYTHON_NAMES):
                continue
            if name in values:
                reason = (
                    f"A {directive.kind} may depend only on earlier sizes and options, "
                    f"not on '{name}'."
                )
            elif directive.kind == "expect" and name in plan.names("out", "scratch", "expect"):
                word = "output" if name in plan.names("out") else "name"
                reason = f"The {word} '{name}' has no value here. Put its own expect first."
            elif name in plan.names(*BUFFER_ROLES):
                reason = f"The buffer '{name}' has no value here."
            elif name in plan.names("tensor_map"):
                reason = f"The tensor map '{name}' has no value here. Only a kernel can take it."
            elif in_python:
                usable = allowed - {*LIMITS, *plan.names("tune")}
                reason = f"Unknown name '{name}'. {_python_hint(directive.kind, name, usable)}"
            else:
                reason = f"Unknown name '{name}'. {suggest(name, allowed)}"
            raise TemplateError(reason, where)


def _python_hint(kind: str, name: str, usable: set[str]) -> str:
    import numpy

    if name in numpy.__all__ and len(name) > 1:
        return f"Did you mean 'np.{name}'?"
    if (hint := suggest(name, usable)).startswith("Did"):
        return hint
    option = "expect" if kind == "expect" else "inputs"
    return (
        f"{hint} The only module here is np. To use others, or a notebook's variables, "
        f"give a function as --{option} or {option}=."
    )


def _check_placeholders(plan: Plan, bare: str) -> set[str]:
    known = plan.names(*_VALUE_KINDS)
    found: dict[str, Location] = {}
    for number, line in enumerate(bare.split("\n"), 1):
        for match in PLACEHOLDER.finditer(line):
            found.setdefault(match[1], plan.locate(number, match.start() + 1))
    for directive in plan.of("flags"):
        found |= dict.fromkeys(PLACEHOLDER.findall(" ".join(directive.values)), directive.where)
    for name, where in found.items():
        if name not in known:
            raise TemplateError(f"Nothing gives @{name}@ a value. {suggest(name, known)}", where)
    return set(found)


def _check_dependencies(plan: Plan, statements: list[Statement]) -> None:
    knobs, outputs = plan.names("tune"), plan.names("out", "inout")
    #: What the `expect` of each name reads, through earlier ones too.
    behind: dict[str, set[str]] = {}
    for directive, reads in statements:
        reached = plan.reached(reads)
        if directive.kind == "expect":
            reached = reached.union(*(behind.get(name, ()) for name in reads))
            behind.setdefault(directive.name, set()).update(reached)
        if directive in plan.definitions.get(directive.name, []) and directive.name in reached:
            raise TemplateError(
                f"'{directive.name}' is defined in terms of itself.", directive.where
            )
        used = [knob for knob in knobs if knob in reached]
        if (
            directive.kind == "tune"
            and used
            and knobs.index(used[-1]) >= knobs.index(directive.name)
        ):
            reason = f"A knob's condition may read only earlier knobs, not {used[-1]}."
            raise TemplateError(reason, directive.where)
        if directive.kind == "init" and _only_zeroed(plan, directive.name):
            continue
        if directive.kind == "expect" and directive.name not in outputs:
            continue
        if used and directive.kind in ("in", "out", "inout", "expect", "init", "tolerance"):
            raise TemplateError(
                f"This depends on the knob {used[0]}, but all configurations must solve the same "
                f"problem. Make {used[0]} an option, or use a scratch buffer.",
                directive.where,
            )


def _unused_knobs(
    plan: Plan, statements: list[Statement], mentioned: set[str]
) -> tuple[Diagnostic, ...]:
    effective = ("launch", "arg", "tensor_map", "scratch", "flags", "type", "init")
    roots = [name for s in statements if s.directive.kind in effective for name in s.reads]
    used = plan.reached([*roots, *mentioned])
    warnings = []
    for name, directive in {d.name: d for d in plan.of("tune") if d.name not in used}.items():
        hint = suggest(name, mentioned - set(plan.names("tune")))
        message = f"The knob {name} is never used. {hint if hint.startswith('Did') else ''}"
        warnings.append(Diagnostic("warning", directive.where, message.strip()))
    return tuple(warnings)
