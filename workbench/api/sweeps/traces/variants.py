"""The forms that a template's buffers take under its options."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, permutations, product
from typing import NamedTuple

from ....runtime.errors import InputError, TemplateError
from ....runtime.expressions import expression
from ....runtime.plan import Directive, Plan, Point, Scope
from ....runtime.values import Values
from .element_types import BufferTypes
from .operands import Shape

ROLES = ("in", "inout", "out")
_MOST_VARIANTS = 1024


class Factor(NamedTuple):
    buffer: str
    #: Whether it is stored as the transpose of [m, k] or [k, n].
    is_turned: bool


class Variant(NamedTuple):
    #: The template's own, or one in which `x[rows * cols]` has become `x[rows, cols]`.
    plan: Plan
    options: Values
    #: Equal for variants that differ only in types.
    geometry: object
    #: The `in` and `inout` buffers in order, and the `out` ones, each with its number of axes.
    inputs: dict[str, int]
    outputs: dict[str, int]
    types: dict[str, str | None]
    #: The left and the right matrix, if its buffers have the shapes of a matrix product.
    factors: tuple[Factor, Factor] | None


def read_by(plan: Plan, texts: Iterable[str]) -> set[str]:
    return plan.reached(name for text in texts if text for name in expression(text).names)


def declared_at(plan: Plan, point: Point) -> tuple[Scope, dict[str, Directive]]:
    """The buffers at the knobs' defaults, but for any whose condition needs a device."""
    scope = Scope(plan, *point, {knob: values[0] for knob, values in plan.listed("tune").items()})
    found = {}
    for line in plan.of(*ROLES):
        with suppress(TemplateError):
            if scope.holds(line):
                found[line.name] = line
    return scope, {name: found[name] for name in plan.names(*ROLES) if name in found}


def shapes_of(plan: Plan, point: Point) -> dict[str, Shape]:
    """Those that need no device."""
    scope, declared = declared_at(plan, point)
    found = {}
    for name, line in declared.items():
        with suppress(TemplateError):
            found[name] = tuple(scope.value(line, text) for text in line.values)
    return found


def _factors(plan: Plan, point: Point, lines: dict[str, Directive]) -> tuple[Factor, Factor] | None:
    """With every size different, equal extents show which axes belong together."""
    apart: Values = {name: 128 * (101 + 2 * n) for n, name in enumerate(point.sizes)}
    shapes = shapes_of(plan, Point(point.options, apart))
    read = [name for name in shapes if lines.get(name) and lines[name].kind == "in"]
    results = [shapes[name] for name in shapes if name not in read]
    for result, (left, right) in product(results, permutations(read, 2)):
        for turn_left, turn_right in product((False, True), repeat=2):
            a = shapes[left][:-3:-1] if turn_left else shapes[left][-2:]
            b = shapes[right][:-3:-1] if turn_right else shapes[right][-2:]
            axes = (*a, *b[1:])
            is_product = len(a) == 2 and b[:1] == a[1:] and result[-len(b) :] == (a[0], *b[1:])
            rank = len(shapes[left]) - 2 + len(b)
            if is_product and len({*axes}) == len(axes) and len(result) == rank:
                return Factor(left, turn_left), Factor(right, turn_right)
    return None


def _plans(plan: Plan) -> Iterator[Plan]:
    def unflattened(line: Directive) -> Directive:
        is_flat = line.kind in ROLES and len(line.values) == 1
        names = re.split(r"\s*\*\s*", line.values[0].strip()) if is_flat else []
        is_product = names and {*names} <= {*plan.names("size")}
        return line._replace(values=tuple(names)) if is_product else line

    yield plan
    if (directives := tuple(map(unflattened, plan.directives))) != plan.directives:
        yield plan._replace(directives=directives)


def variants_of(template: Plan, given: Values) -> list[Variant]:
    """One for each setting of the options that choose buffers or types, the default first.

    Where a type is `given`, the buffers' types are left open.
    """
    types, listed = BufferTypes(template), template.listed("option")
    lines = template.of(*ROLES)
    choosing = read_by(template, (line.condition for line in lines))
    shaping = choosing | read_by(template, (text for line in lines for text in line.values))
    typing = read_by(template, (d.condition for d in template.of("type"))) | {*types.options}
    free = {n: listed[n] for n in listed if n in choosing | typing and n not in given}
    combinations = islice(product(*free.values()), _MOST_VARIANTS)
    settings = [dict(zip(free, values, strict=True)) for values in combinations]
    settings.sort(key=lambda own: sum(value != free[name][0] for name, value in own.items()))
    found = []
    for plan, own in product(_plans(template), settings):
        try:
            point = plan.point(given | own)
        except InputError:  # an option that applies only under another
            defaults = {name for name, value in own.items() if value == free[name][0]}
            own = {name: value for name, value in own.items() if name not in defaults}
            try:
                point = plan.point(given | own)
            except InputError:
                continue
        scope, declared = declared_at(plan, point)
        held: dict[str, str | None] = {}
        with suppress(TemplateError):
            held = (
                {}
                if typing & given.keys()
                else {n: types.of(scope, d) for n, d in declared.items()}
            )
        found.append(
            Variant(
                plan,
                given | own,
                (plan is template, *(item for item in own.items() if item[0] in shaping)),
                {name: len(d.values) for name, d in declared.items() if d.kind != "out"},
                {name: len(d.values) for name, d in declared.items() if d.kind == "out"},
                held,
                _factors(plan, point, declared),
            )
        )
    return found
