"""Every setting of a template's placeholders that a tuned problem could come to need.

Options and sizes stay as they were tuned. Knobs take all the values that the constraints allow. A
derived constant follows from those, unless it reads a size that the file doesn't state and has few
possible values, such as `cdiv(k, BK) % 2`: then it takes each, since other sizes will need them.
"""

import ast
import itertools
import math
from collections.abc import Collection, Iterator
from typing import Any

from ...runtime.binding import scope_of
from ...runtime.errors import InputError
from ...runtime.expressions import expression, to_python
from ...runtime.plan import Plan, Scope
from ...template.space import Space, space_of
from ..records import Record, values_of

_MOST_SETTINGS = 100_000
_MOST_REMAINDERS = 16


def _reads(plan: Plan, name: str, stop: Collection[str] = ()) -> set[str]:
    """`name`, and all that its value depends on."""
    found = {name}
    for directive in () if name in stop else plan.definitions.get(name, ()):
        for text in filter(None, (directive.condition, *directive.values)):
            for other in expression(text).names:
                found |= _reads(plan, other, stop)
    return found


def _outcomes(plan: Plan, node: ast.expr) -> list[Any] | None:
    """The values that an expression can have, if its form tells."""
    match node:
        case ast.Constant(value):
            return [value]
        case ast.Compare() | ast.UnaryOp(ast.Not()):
            return [0, 1]
        case ast.BinOp(_, ast.Mod(), ast.Constant(int(count))) if 0 < count <= _MOST_REMAINDERS:
            return list(range(count))
        case ast.IfExp(_, body, otherwise):
            return _joined([_outcomes(plan, body), _outcomes(plan, otherwise)])
        case ast.BoolOp(_, operands):
            return _joined([_outcomes(plan, operand) for operand in operands])
        case ast.Name(name) if name in plan.definitions:
            return _possible(plan, name)
        case ast.Name(name) if name in plan.constants:
            return [plan.constants[name]]
    return None


def _joined(parts: list[list[Any] | None]) -> list[Any] | None:
    if None in parts:
        return None
    return list(dict.fromkeys(value for part in parts for value in part or ()))


def _possible(plan: Plan, name: str) -> list[Any] | None:
    texts = (to_python(d.values[0].strip())[0] for d in plan.definitions[name])
    return _joined([_outcomes(plan, ast.parse(text, mode="eval").body) for text in texts])


def combinations(winner: Record, names: Collection[str], done: set[object]) -> Iterator[Scope]:
    """Scopes at the winner's problem and device that differ in what `names` depend on.

    `done` collects the settings that were given, so that other winners need not repeat them.
    """
    if (plan := winner.plan) is None:  # nothing says what else it could have been
        yield values_of(winner)
        return
    unstated = set(plan.names("size")) - set(names)
    free = {
        name: values
        for name in names
        if name in plan.definitions
        and _reads(plan, name) & unstated
        and (values := _possible(plan, name))
    }
    read = {other for name in names for other in _reads(plan, name, free)}
    base = scope_of(plan, winner.device.limits, *winner.point)
    given = dict(base)
    space = space_of(base)
    knobs = {name: values for name, values in space.knobs.items() if name in read}
    if (count := math.prod(map(len, [*knobs.values(), *free.values()]))) > _MOST_SETTINGS:
        raise InputError(
            f"{', '.join([*knobs, *free])} have {count:,} combinations. Fix some with --set."
        )
    context = (winner.source_hash, *((name, given.get(name)) for name in sorted(read)))
    for setting in itertools.product(*knobs.values()):
        if (context, setting) in done:
            continue
        fixed = {name: (value,) for name, value in zip(knobs, setting, strict=True)}
        narrowed = Space(space.knobs | fixed, space._constraints, winner.config)
        if (config := narrowed.nearest_to_default()) is not None:
            done.add((context, setting))
            for outcome in itertools.product(*free.values()):
                yield Scope(plan, base, config, dict(zip(free, outcome, strict=True)))
