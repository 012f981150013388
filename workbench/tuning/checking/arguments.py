"""The scalar arguments that `expect` reads: their values as a kernel gets them, and other ones."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ...runtime.arguments import Executable, scalar_types
from ...runtime.errors import TemplateError
from ...runtime.plan import Scope
from . import python
from .expectation import CheckSettings, lines_for
from .functions import function_lines
from .numbers import is_inexact


def _read_by_expect(scope: Scope, checks: CheckSettings) -> set[str]:
    """Directly, or through a `let` or another `arg`."""
    outputs = [*scope.named("out", "inout")]
    targets = [*outputs, *function_lines(scope)]
    expect = checks.expect  # a compiled module has no truth value
    directives = [] if expect is not None and len(outputs) == 1 else lines_for(scope, targets)
    todo = [name for d in directives for name in (*python.names_read(d), *d.left_reads)]
    for name, parameter in python.parameters_of((lambda: 0) if expect is None else expect).items():
        todo += scope.plan.definitions if parameter.kind is parameter.VAR_KEYWORD else [name]
    return scope.plan.reached(todo)


def _as_passed(value: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(value, tuple) and dtype.names and len(value) == len(dtype.names):
        return tuple(_as_passed(v, dtype[n].base) for v, n in zip(value, dtype.names, strict=True))
    if isinstance(value, tuple):
        return tuple(_as_passed(item, dtype) for item in value)
    if not isinstance(value, (float, complex)) or not is_inexact(dtype):
        return value
    rounded = np.array(value).astype(dtype)
    return complex(rounded) if isinstance(value, complex) else float(rounded.real)


def scalars_as_passed(scope: Scope, checks: CheckSettings, candidate: Executable) -> dict[str, Any]:
    """Rounded to the types of the kernels' parameters."""
    found, read = {}, _read_by_expect(scope, checks)
    for name, dtype in scalar_types(candidate).items():
        if name in read and name in scope.plan.definitions:
            with suppress(TemplateError, KeyError):  # it follows a knob, or doesn't apply
                found[name] = _as_passed(scope[name], dtype)
    return found


def moved(value: Any, dtype: np.dtype[Any], factor: float) -> Any:
    if isinstance(value, tuple) and dtype.names and len(value) == len(dtype.names):
        types = (dtype[name].base for name in dtype.names)
        return tuple(moved(v, t, factor) for v, t in zip(value, types, strict=True))
    if isinstance(value, tuple):
        return tuple(moved(item, dtype, factor + at / 16) for at, item in enumerate(value))
    if not is_inexact(dtype) or isinstance(value, str):
        return value
    return (value or 1) * factor * (1 + 0.5j if dtype.kind == "c" else 1)


def follows_problem(scope: Scope, name: str) -> bool:
    """Whether an argument follows from a size, a knob or the device, as a stride does."""
    plan = scope.plan
    return bool(plan.reached([name]) - {*plan.definitions, *plan.constants, *plan.names("option")})


def other_values(
    scope: Scope, scalars: Mapping[str, Any], candidate: Executable
) -> Iterator[dict[str, Any]]:
    """Each scalar moved alone, and then all floats together. They may fail a `require`.

    An integer that follows from the sizes is a stride or a length, and can't take just any value.
    """
    types, together = scalar_types(candidate), {}
    switches: list[dict[str, Any]] = []
    for number, (name, value) in enumerate(scalars.items()):
        dtype = types[name]
        if is_inexact(dtype) or isinstance(value, tuple):
            others = [moved(value, dtype, factor) for factor in (0.375, 2.75, -1.25)]
            others += [] if isinstance(value, tuple) else [0.0, 1.0, *[1.75] * (abs(value) < 0.4)]
            together[name] = moved(value, dtype, 0.75 - number / 16 % 0.5)
        elif isinstance(value, int) and not follows_problem(scope, name):
            others = [value + 1, value - 1, 2 * value + 1] if value > 1 else [1 - value, value + 2]
            switches.append({name: others[0]})
        else:
            continue
        yield from ({name: other} for other in dict.fromkeys(others) if other != value)
    if len(together) > 1:
        yield together
    if together:  # an integer may be the switch without which a float does nothing
        yield from (switch | together for switch in switches)
