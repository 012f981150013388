"""A launch plan as C tables."""

import re
from collections.abc import Iterator

from ...runtime.binding import GEOMETRY, cooperation
from ...runtime.comments import without_comments
from ...runtime.errors import InputError
from ...runtime.expressions import ExpressionError
from ...runtime.plan import BUFFER_ROLES, Directive, Plan
from ...runtime.registry import OWN_LANGUAGES
from ...runtime.suitability import formulas
from .cuda import prototypes
from .declarations import Code, Declarations, pieces, row
from .routes import launchable
from .spelling import bracket, listing, literal, translate

#: The header's C is frozen at these. Anything newer is refused, and never skipped or guessed at.
BACKENDS = ("opencl", "cuda")
_LANGUAGES = ("", *BACKENDS)
_DIRECTIVES = (
    *("size", "option", "tune", "let", "arg", "require", "type", "init", "flags", "launch"),
    *("in", "out", "inout", "scratch"),
    # These mean nothing to a launch.
    *("expect", "baseline", "import", "tolerance", "allow", "flops", "bytes", "cost"),
)


def _directives(plan: Plan) -> Iterator[Code]:
    def line(kind: str, d: Directive, value: str = "", text: str = "") -> Code:
        return row(Code(f"WBI_{kind.upper()}"), d.name, value, translate(d.condition), text)

    for name, value in sorted(plan.constants.items()):
        yield row(Code("WBI_CONSTANT"), name, literal(value), "", "")
    for d in plan.directives:
        if d.kind in ("option", "tune"):
            yield line(d.kind, d, bracket(",", *map(literal, d.values)))
        elif d.kind in BUFFER_ROLES:
            shape = bracket(",", *map(translate, d.values))
            yield line(d.kind, d, shape, d.settings.get("type", ""))
        elif d.kind == "init" and d.name in plan.names("out", "scratch"):
            yield line(d.kind, d, text="0" * (d.values[0] == "0"))
        elif d.kind in ("flags", "type"):
            yield from (line(d.kind, d, text=word) for word in d.values)
        elif d.kind in ("size", "let", "arg", "require"):
            lends_name = d.kind != "arg" or d in plan.definitions.get(d.name, ())
            text = d.values[0] * (d.kind == "require")
            yield line(d.kind if lends_name else "arg_only", d, translate(d.values[0]), text)


def _step(plan: Plan, d: Directive) -> Code:
    stated = {key: d.settings.get(key, "") for key in GEOMETRY}
    own = {key: text for key, text in d.settings.items() if key not in GEOMETRY}
    shared = own.pop("shared", "") if plan.backend != "opencl" else ""
    renamed = {key: text for key, text in own.items() if text in plan.names(*BUFFER_ROLES)}
    return row(
        d.name,
        translate(d.condition),
        bracket(",", *map(translate, d.values)) if d.values else "",
        *map(translate, (stated["global"], stated["grid"], stated["local"] or stated["block"])),
        translate(shared),
        " ".join(f"{key} {translate(own[key])}" for key in sorted(own.keys() - renamed.keys())),
        listing(renamed),
    )


def _waits_for_grid(code: str) -> bool:
    """The runtime sees this in the build, and then launches cooperatively."""
    code = without_comments(code)
    named = re.findall(r"(\w+)\s*=\s*[\w:]*this_grid\b|\bgrid_group\b[\s&]*(\w+)", code)
    grid = "|".join([r"this_grid\s*\(\)", *map("".join, named)])
    barrier = rf"\b(?:{grid})\s*\.\s*(?:sync|barrier_wait)\b|\bsync\s*\([\s\w:]*\b(?:{grid})\s*\)"
    return bool(re.search(barrier, code))


def other_format(is_own: bool) -> str:
    """For a language or a driver that the header lacks. A bundle holds only our own."""
    if is_own:
        return "Export it with --format bundle"
    return "Export it with --format sqlite and install its plug-in where it is to run"


def _refuse_unknown(name: str, plan: Plan) -> None:
    if plan.backend not in _LANGUAGES:
        raise InputError(
            f"{name} is {plan.language.title}, which the C header can't build. "
            f"{other_format(plan.backend in OWN_LANGUAGES)}. "
            "Name each other kernel to get its header."
        )
    used = [(d.kind, d.where) for d in plan.directives if d.kind not in _DIRECTIVES]
    used += [(key, d.where) for d in plan.of("launch") for key in cooperation(plan, d)]
    used += [
        ("nested template arguments", d.where) for d in plan.of("launch") if "@" in str(d.values)
    ]
    if re.search(r"\b__constant__\b", plan.code):
        declared = " ".join(re.findall(r"\b__constant__\b[^;=()]*", plan.code))
        filled = (d for d in plan.of("in") if re.search(rf"\b{d.name}\b", declared))
        used += [("a __constant__ variable", d.where) for d in filled]
    if _waits_for_grid(plan.code):
        used += [("a barrier across the grid", d.where) for d in plan.of("launch")]
    for word, where in used:
        raise InputError(
            f"{name} uses {word} ({where}), which the C header can't launch. Export it with "
            "--format bundle, and name each other kernel to get its header."
        )


def _formula(text: str) -> str:
    try:
        return translate(text)
    except ExpressionError:  # it is too long, for the runtime too
        return ""


def declare_source(c: Declarations, name: str, plan: Plan, source_hash: str) -> Code:
    _refuse_unknown(name, plan := launchable(plan))
    tag = source_hash[:8]
    steps = [_step(plan, d) for d in plan.of("launch")]
    parts = (
        c.table(
            "wbi_directive",
            f"directives {tag}",
            _directives(plan),
            row(0, *[None] * 4),
            "kind, name, value, condition, text",
        ),
        c.table(
            "wbi_step",
            f"launches {tag}",
            steps,
            row(*[None] * 9),
            "kernel, condition, template arguments, global, grid, local, shared, scalars, buffers",
        ),
        c.table("wbi_prototype", f"prototypes {tag}", prototypes(plan), row(None, 0, None)),
        c.texts(f"macros {tag}", plan.macros),
        c.texts(f"code {tag}", pieces(plan.code)) if plan.code else None,
        *map(_formula, formulas(plan)),
    )
    return c.one("wbi_source", f"source {tag}", row(source_hash, plan.backend, *parts))
