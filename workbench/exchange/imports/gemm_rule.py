"""CLBlast's table of where indirect GEMM begins, as crossover rules for the built-in `gemm`."""

from collections.abc import Iterable
from itertools import product

from ...runtime.devices import Device
from ...runtime.plan import Plan
from ...runtime.values import Values
from ...store.entries import Section
from ...store.rules import Rule
from ..clblast.families import GEMM_TYPES, SWITCH, SWITCH_POWERS


def switches(sections: Iterable[Section]) -> list[tuple[str, Device, int]]:
    """Each row of such a table: the element type, the device, and the threshold for m n k."""
    found = []
    for name, point, device, best, _ in sections:
        precision, value = point.options.get("PRECISION"), best and best.config.get(SWITCH)
        if name in SWITCH_POWERS and precision in GEMM_TYPES and isinstance(value, int):
            found.append((GEMM_TYPES[int(precision)], device, value ** SWITCH_POWERS[name]))
    return found


def gemm_rules(
    plan: Plan, rows: list[tuple[str, Device, int]]
) -> list[tuple[Values, Device, Rule]]:
    """The table doesn't tell transposes apart, so a row holds for all other options."""
    others = {d.name: d.values for d in plan.of("option") if d.name != "T"}
    sides: tuple[Values, Values] = {"ROUTE": "direct"}, {"ROUTE": "indirect"}
    return [
        (
            {"T": element, **dict(zip(others, values, strict=True))},
            device,
            Rule("m * n * k", float(threshold), *sides),
        )
        for element, device, threshold in rows
        for values in product(*others.values())
    ]
