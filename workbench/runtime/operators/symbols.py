"""Evaluating directives on torch's symbolic sizes, so that one compiled graph serves them all."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import torch

from ..errors import TemplateError
from ..expressions import FUNCTIONS, cdiv, expression, in_place_of, shift
from ..plan import Directive, Plan, Scope
from ..values import is_symbolic


def is_surely(claim: Any) -> bool:
    """Whether it holds whatever the symbols stand for. Asking puts no condition on the graph."""
    if not is_symbolic(claim):
        return bool(claim)
    from torch.fx.experimental.symbolic_shapes import statically_known_true  # it loads SymPy

    return bool(statically_known_true(claim))


def _extreme(name: str, of_two: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Python's own would hold the graph to the side that is the smaller one now."""

    def function(*values: Any) -> Any:
        plain: Any = FUNCTIONS[name]
        return reduce(of_two, values) if any(map(is_symbolic, values)) else plain(*values)

    return function


def _cdiv(a: Any, b: Any) -> Any:
    """Without negative numbers, torch can tell that the result is a size."""
    is_whole = all(isinstance(number, (int, torch.SymInt)) for number in (a, b))
    return (a + b - 1) // b if is_whole and is_surely(b > 0) else cdiv(a, b)


def _shift(value: Any, count: Any) -> Any:
    return value * shift(1, count) if is_symbolic(value) else shift(value, count)


_FUNCTIONS = in_place_of(
    LShift=_shift,
    cdiv=_cdiv,
    min=_extreme("min", torch.sym_min),
    max=_extreme("max", torch.sym_max),
)


class SymbolicScope(Scope):
    """An operator that torch's symbols lack is given their present values, which fixes them."""

    def __init__(self, plan: Plan, *layers: Mapping[str, Any]) -> None:
        super().__init__(plan, _FUNCTIONS, *layers)

    def value(self, directive: Directive, text: str | None = None) -> Any:
        try:
            return super().value(directive, text)
        except TemplateError:
            read = self.plan.reached(expression(text or directive.values[0]).names)
            fixed = {n: int(self[n]) for n in read if isinstance(self.get(n), torch.SymInt)}
            if not fixed:
                raise
            return Scope(self.plan, self, fixed).value(directive, text)
