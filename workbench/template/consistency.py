"""A template's directives, checked against each other and against the source."""

from collections.abc import Collection

from ..runtime.binding import GEOMETRY, PASSED
from ..runtime.devices import LIMITS
from ..runtime.errors import Location, TemplateError, suggest
from ..runtime.expressions import expression
from ..runtime.languages.protocols import TEMPLATES, TENSOR_MAPS
from ..runtime.plan import BUFFER_ROLES, PLACEHOLDER, Directive, Plan
from ..runtime.registry import only_in
from .diagnostics import Diagnostic
from .directives import PYTHON_NAMES, Statement
from .readers.source import Source

VALUE_KINDS = ("size", "option", "tune", "let")
#: The buffers that can have an `expect`.
_CHECKED = ("out", "inout", "scratch")
_MODULES = ("np", "numpy", "reference")
#: Those that only a baseline sees.
_LIBRARIES = ("cupy", "cp")
_WORDS = {
    "tune": "knob",
    "let": "derived constant",
    "tensor_map": "tensor map",
    "import": "module",
    **dict.fromkeys(BUFFER_ROLES, "buffer"),
}


def checked(plan: Plan, source: Source, statements: list[Statement]) -> tuple[Diagnostic, ...]:
    """Raises at the first fault, and returns the warnings."""
    mentioned = source.mentioned()
    _check_declarations(plan, source, mentioned, statements)
    for launch in plan.of("launch"):
        if launch.values and TEMPLATES not in plan.language.features:
            raise TemplateError(f"{only_in(TEMPLATES)} Use macros.", launch.where)
    _check_maps(plan)
    _check_slices(plan)
    _check_named_values(plan, statements)
    _check_functions(plan)
    _check_reads(plan, statements, source.macros)
    placeholders = _check_placeholders(plan, source.bare)
    _check_dependencies(plan, statements)
    left_out = (Diagnostic("warning", *warning) for warning in source.warnings)
    return (*left_out, *_unused_knobs(plan, statements, mentioned | placeholders))


def _check_slices(plan: Plan) -> None:
    for line in plan.sliced():
        if line.kind == "out":
            raise TemplateError(
                f"The gaps between the rows of '{line.name}' belong to the caller. Declare it "
                "inout on this line, and let its expect keep them as they were.",
                line.where,
            )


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
        if kind in (*VALUE_KINDS, *PASSED, "import"):
            owner = owners.setdefault(name, directive)
            if (other := _WORDS.get(owner.kind, owner.kind)) != word:
                raise TemplateError(
                    f"'{name}' is already declared at {owner.where} ({other}).", where
                )
        if kind not in ("require", "launch", "flags", "allow", "start") and not directive.condition:
            first = unconditional.setdefault((word, name), directive)
            if first is not directive:
                what = f"{word} {name}".strip()
                raise TemplateError(f"The {what} is given twice; see {first.where}.", where)
        if kind in ("tune", "option", "let"):
            for macro in source.macros.get(name, [])[:1]:
                if macro.when == "always" and macro.where != where:
                    reason = f"This header needs its own {name}. Give the {word} another name."
                    raise TemplateError(reason, macro.where)
        if kind in ("arg", "tensor_map", "struct") and name not in mentioned | read:
            raise TemplateError(
                f"No kernel has a parameter '{name}'. {suggest(name, mentioned)}", where
            )
        roles = {"tolerance": _CHECKED, "init": BUFFER_ROLES, "prepare": ("in",)}
        if kind == "init" and _only_zeroed(plan, name) and directive.values[0] != "0":
            raise TemplateError(
                f"'{name}' is no input, so it can start only at 0, written as init {name} = 0. "
                "For other values declare it inout, or fill it in an earlier launch.",
                where,
            )
        if kind in roles and name and name not in (names := plan.names(*roles[kind])):
            *some, last = roles[kind]
            reason = f"'{name}' is not declared as {', '.join(some)}{' or ' * bool(some)}{last}."
            raise TemplateError(f"{reason} {suggest(name, names)}", where)


def _check_named_values(plan: Plan, statements: list[Statement]) -> None:
    """An `expect` of what is no buffer names a value for later ones. Unused, it is a slip."""
    checked, read = plan.names(*_CHECKED), set[str]()
    taken = {*plan.names(*VALUE_KINDS, *PASSED, "arg", "import"), *LIMITS, *_MODULES}
    for line, reads in reversed(statements):
        kind, name, _, settings, _, where = line
        if kind != "expect":
            continue
        if not settings and name not in checked and (name in taken or name not in read):
            why = "the name is taken" if name in taken else "no later expect uses it"
            raise TemplateError(
                f"'{name}' is not declared as out, inout or scratch, and {why}. "
                f"{suggest(name, checked)}",
                where,
            )
        read.update(reads, line.left_reads)


def _check_functions(plan: Plan) -> None:
    """The left sides of those `expect` lines that compare a function of an output."""
    results, named = plan.names(*_CHECKED), set[str]()
    known = {*plan.names(*VALUE_KINDS, *BUFFER_ROLES, "arg", "import"), *plan.constants}
    for line in plan.of("expect"):
        name, reads, where = line.name, line.left_reads, line.where
        for unknown in (n for n in reads if n not in {*known, *named, *PYTHON_NAMES}):
            raise TemplateError(f"Unknown name '{unknown}'. {suggest(unknown, known)}", where)
        if line.settings and not {*reads} & {*results}:
            raise TemplateError(
                f"The left side, {name[1:-1]}, reads no out, inout or scratch buffer, so it "
                "would check nothing. Put what the kernel writes on the left.",
                where,
            )
        named.add(name)


def _check_maps(plan: Plan) -> None:
    buffers = plan.names(*BUFFER_ROLES)
    for struct in plan.of("struct"):
        if struct.name in plan.names("arg"):
            reason = f"Another arg gives '{struct.name}' a value without naming its fields."
            raise TemplateError(reason, struct.where)
    for _, name, (buffer, *_), _, _, where in plan.of("tensor_map"):
        if TENSOR_MAPS not in plan.language.features:
            raise TemplateError(f"{only_in(TENSOR_MAPS)} Pass the buffer itself.", where)
        if buffer not in buffers:
            raise TemplateError(f"'{buffer}' is no buffer. {suggest(buffer, buffers)}", where)
        if name in plan.names("arg"):
            raise TemplateError(f"Another arg gives '{name}' a value that is no tensor map.", where)


def _in_condition(directive: Directive) -> list[str]:
    return [*expression(directive.condition).names] if directive.condition else []


def _check_reads(plan: Plan, statements: list[Statement], macros: Collection[str]) -> None:
    values = {*plan.names(*VALUE_KINDS, "arg"), *plan.constants, *LIMITS}
    earlier, expected = set(plan.constants), set[str]()
    for directive, reads in statements:
        in_condition = _in_condition(directive)
        allowed = set(values)
        if directive.kind in ("size", "option"):
            allowed = earlier.copy()
            earlier.add(directive.name)
        elif directive.kind == "expect":
            allowed |= {*plan.names("in", "inout"), *expected}
            expected.add(directive.name)
        elif directive.kind == "baseline":
            allowed |= {*plan.names("in", "inout", "out"), *_LIBRARIES} - {*in_condition}
        elif directive.kind == "launch":
            passed = {text for key, text in directive.settings.items() if key not in GEOMETRY}
            allowed |= passed & set(plan.names(*PASSED))
        elif directive.kind == "struct":
            allowed |= {*directive.settings.values()} & {*plan.names(*BUFFER_ROLES)}
        for name, where in reads.items():
            in_python = (
                directive.kind in ("expect", "init", "baseline") and name not in in_condition
            )
            if name in allowed or (in_python and name in {*PYTHON_NAMES, *plan.names("import")}):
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
            elif name in plan.names("struct"):
                reason = (
                    f"The struct '{name}' has no value here. Give the field an arg of its own, "
                    f"and read that: arg scale = 1.5, {name} = dict(scale=scale)"
                )
            elif name in macros:
                reason = (
                    f"Unknown name '{name}'. The source's macro of that name can be read only if "
                    "it has one definition, of plain arithmetic. Write its value as a let."
                )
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
    option = {"init": "inputs", "baseline": "baselines"}.get(kind, kind)
    return (
        f"{hint} Only np, torch, F and reference are known here, so #pragma wb import any other "
        f"module through a file of your own. To use a notebook's variables, give a function as "
        f"{option}= in Python, or as --{option} after %%gpukernel."
    )


def _check_placeholders(plan: Plan, bare: str) -> set[str]:
    known = plan.names(*VALUE_KINDS)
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
    #: Their shapes may follow a knob, as those of partial sums do.
    summarised = {n for d in plan.of("expect") for n in d.left_reads}
    summarised -= {*plan.names("expect")}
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
        if directive.kind == "expect" and directive.name not in outputs and not directive.settings:
            continue
        if directive.kind == "out" and directive.name in summarised:
            used = [k for k in used if k in plan.reached(_in_condition(directive))]
        if used and directive.kind == "baseline":
            reason = (
                "A baseline is timed once for all configurations, "
                f"so it can't read the knob {used[0]}."
            )
            raise TemplateError(reason, directive.where)
        if used and directive.kind in ("in", "out", "inout", "expect", "init", "tolerance"):
            name = directive.name
            summed = f" For partial sums, add: #pragma wb expect {name}.sum() = …"
            raise TemplateError(
                f"This depends on the knob {used[0]}, but all configurations must solve the same "
                f"problem. Make {used[0]} an option, or use a scratch buffer."
                + summed
                * (directive.kind == "out"),
                directive.where,
            )


def _unused_knobs(
    plan: Plan, statements: list[Statement], mentioned: set[str]
) -> tuple[Diagnostic, ...]:
    effective = ("launch", "arg", *PASSED, "flags", "type", "init", "prepare")
    roots = [name for s in statements if s.directive.kind in effective for name in s.reads]
    used = plan.reached([*roots, *mentioned])
    warnings = []
    for name, directive in {d.name: d for d in plan.of("tune") if d.name not in used}.items():
        hint = suggest(name, mentioned - set(plan.names("tune")))
        message = f"The knob {name} is never used. {hint if hint.startswith('Did') else ''}"
        warnings.append(Diagnostic("warning", directive.where, message.strip()))
    return tuple(warnings)
