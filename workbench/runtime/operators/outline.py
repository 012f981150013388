"""What the directives say of a kernel's arrays, before any call."""

from collections.abc import Iterable
from itertools import product

from ..devices import LIMITS
from ..expressions import expression
from ..plan import Directive, Plan, Scope

ARRAYS = ("in", "inout", "out")


def names_read(plan: Plan, texts: Iterable[str]) -> set[str]:
    return plan.reached(name for text in texts if text for name in expression(text).names)


def follows_winner(plan: Plan, text: str) -> bool:
    """Whether it reads a knob or a limit of the device."""
    limits = {*LIMITS, "compute_capability"} - {*plan.names("size", "option"), *plan.definitions}
    return not names_read(plan, [text]).isdisjoint({*plan.names("tune"), *limits})


def declarations(plan: Plan, name: str) -> list[Directive]:
    return [line for line in plan.of(*ARRAYS) if line.name == name]


def roles(plan: Plan, name: str) -> set[str]:
    """All that an array may have in one call or another, and "" if it may be absent."""
    lines, options = declarations(plan, name), plan.listed("option")
    read = [names_read(plan, [line.condition]) for line in lines]
    options = {option: options[option] for option in options if any(option in r for r in read)}
    free, found = plan.names("size", "arg"), set()
    for values in product(*options.values()):
        scope = Scope(plan, dict(zip(options, values, strict=True)))
        for line, names in zip(reversed(lines), reversed(read), strict=True):
            if not names.isdisjoint(free) or follows_winner(plan, line.condition):
                found.add(line.kind)
            elif scope.holds(line):
                found.add(line.kind)
                break
        else:
            found.add("")
    return found


def outline(plan: Plan, with_scalars: bool) -> object:
    """Equal for plans whose calls take and return the same, but for the types.

    A compiled backward pass holds the default values of scalars, so it needs `with_scalars`.
    """
    lines = plan.of(*ARRAYS, *["arg"] * with_scalars)
    derived = [d for d in plan.of("size") if expression(d.values[0]).names]
    read = names_read(plan, (t for d in (*lines, *derived) for t in (*d.values, d.condition)))
    defining = [line for name in sorted(read) for line in plan.definitions.get(name, ())]
    return (
        [(d.kind, d.name, d.values, d.condition) for d in (*lines, *derived, *defining)],
        [(d.name, d.values[0], d.condition) for d in plan.of("option")],
        [plan.names(kind) for kind in ("size", "arg")],
        {name: value for name, value in plan.constants.items() if name in read},
        [follows_winner(plan, text) for d in plan.of(*ARRAYS) for text in d.values],
    )
