"""Python's own operators, with the meaning that Triton's compiler gives them.

Left to Python, `a and b` of two masks would be just `b`, and `max(a, b)` would be just `b` too.
"""

import ast
import sys
from collections.abc import Callable, Collection, Iterator
from functools import reduce
from typing import Any, NamedTuple

from ...languages.protocols import CODE_NAME
from .mending import interpreter, scalar, tl

_BINARY = "add sub mul truediv floordiv mod and or xor lshift rshift lt le gt ge eq ne"


class NotScalar(Exception):
    """A kernel has branched on a whole block."""


def _truth(tensor: Any) -> bool:
    """Triton's own code asks a block only to learn that there is one."""
    if tensor.handle.data.size == 1:
        return bool(tensor.handle.data.item())
    if sys._getframe(1).f_code.co_filename == CODE_NAME:
        raise NotScalar
    return True


def _joined(is_or: bool, *operands: Callable[[], Any]) -> Any:
    """A constant may settle it, and then the rest is not evaluated."""
    tensors, value = [], None
    for value in (operand() for operand in operands):
        if isinstance(value, tl.tensor):
            tensors.append(value)
        elif bool(value) == is_or:
            return value
    joint = tl.tensor.logical_or if is_or else tl.tensor.logical_and
    return reduce(joint, tensors) if tensors else value


def _negated(value: Any) -> Any:
    return value.__not__() if isinstance(value, tl.tensor) else not value


def _extreme(own: Callable[..., Any], name: str) -> Callable[..., Any]:
    def choose(*given: Any, **keywords: Any) -> Any:
        if len(given) > 1 and any(isinstance(value, tl.tensor) for value in given):
            return reduce(lambda a, b: getattr(tl, name)(a, b, **keywords), given)
        return own(*given, **keywords)

    return choose


def _counting(*bounds: Any, step: Any = None, **_: Any) -> Iterator[Any]:
    """`range`, whose counter is a tensor as it is on a card."""
    given = [bound for bound in (*bounds[:3], step) if bound is not None]
    given = [0, *given] if len(bounds) == 1 else given
    steps = range(*given)
    is_wide = any(getattr(bound, "dtype", None) in (tl.int64, tl.uint64) for bound in given)
    kind = tl.int64 if is_wide or max(abs(steps.start), abs(steps.stop)) >= 2**31 else tl.int32
    return (scalar(value, kind) for value in steps)


def _value(owner: Any) -> Any:
    """The compiler holds each constant in a `tl.constexpr`, where Python has the bare value."""
    return getattr(owner, "value", owner)


def _assigned(value: Any) -> Any:
    """A number that is assigned becomes a tensor, also where a tuple is unpacked."""
    if isinstance(value, tuple):
        return tuple(map(_assigned, value))
    return interpreter.interpreter_semantic.to_tensor(value, False)


def _yielding(operator: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """For a constant on the left of a tensor, whose own operator must then do the work."""
    return lambda self, other: (
        NotImplemented if isinstance(other, tl.tensor) else operator(self, other)
    )


for _name in _BINARY.split():
    setattr(tl.constexpr, f"__{_name}__", _yielding(getattr(tl.constexpr, f"__{_name}__")))


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), [*arguments], [])


class _Operators(ast.NodeTransformer):
    """`hidden` has the names that don't stand for Python's own functions."""

    def __init__(self, hidden: Collection[str]) -> None:
        self._hidden = hidden

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node.func:
            case ast.Name("range" | "min" | "max" as name) if name not in self._hidden:
                node.func = ast.copy_location(ast.Name(f"wb_{name}", ast.Load()), node)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr != "value":
            return self.generic_visit(node)
        return ast.copy_location(_call("wb_value", self.visit(node.value)), node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if isinstance(node.targets[0], ast.Tuple):
            node.value = ast.copy_location(_call("wb_assigned", node.value), node)
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value and "constexpr" not in ast.unparse(node.annotation):
            node.value = ast.copy_location(_call("wb_assigned", node.value), node)
        return self.generic_visit(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        nothing = ast.arguments([], [], None, [], [], None, [])
        operands = (ast.Lambda(nothing, self.visit(value)) for value in node.values)
        is_or = ast.Constant(isinstance(node.op, ast.Or))
        return ast.copy_location(_call("wb_joined", is_or, *operands), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return ast.copy_location(_call("wb_negated", self.visit(node.operand)), node)


class _Both(NamedTuple):
    hidden: Collection[str]

    def visit(self, tree: ast.AST) -> Any:
        return interpreter.ASTTransformer().visit(_Operators(self.hidden).visit(tree))


def _first_def(lines: list[str]) -> int:
    """Triton takes the last such line, which may be in a docstring."""
    return next(number for number, line in enumerate(lines, 1) if line.startswith("def "))


def adopt(names: dict[str, Any]) -> None:
    """Make a loaded module's kernels ready. Their text is there only until the next load."""
    transformer = _Both({*names})
    names |= {"wb_range": _counting, "wb_joined": _joined, "wb_negated": _negated}
    names |= {"wb_min": _extreme(min, "minimum"), "wb_max": _extreme(max, "maximum")}
    names |= {"wb_value": _value, "wb_assigned": _assigned}
    tl.range, tl.tensor.__bool__ = _counting, _truth
    for value in [*names.values()]:
        if isinstance(value, interpreter.InterpretedFunction) and value.fn.__globals__ is names:
            value.rewriter.ast_transformer, value.rewriter._find_def = transformer, _first_def
            value.rewrite()


def may_wait(source: str, kernel: str) -> bool:
    """Whether it, or what it calls, uses an atomic's result or may spin on a load."""
    named = {
        node.name if isinstance(node, ast.FunctionDef) else ast.unparse(node.targets[0]): node
        for node in ast.parse(source).body
        if isinstance(node, (ast.FunctionDef, ast.Assign))
    }
    nodes = [*ast.walk(named.pop(kernel))]
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in named:
            nodes += ast.walk(named.pop(node.id))
    dropped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    calls = (node for node in nodes if isinstance(node, ast.Call) and node not in dropped)
    return any(isinstance(node, ast.While) for node in nodes) or any(
        "atomic_" in ast.unparse(call.func) for call in calls
    )
