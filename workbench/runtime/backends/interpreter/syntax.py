"""Python's own operators, with the meaning that Triton's compiler gives them.

Left to Python, `a and b` of two masks would be just `b`, and `max(a, b)` would be just `b` too.
"""

import ast
import builtins
import sys
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from ...languages.protocols import CODE_NAME
from .mending import interpreter, scalar, tl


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
    steps = builtins.range(*given)
    is_wide = any(getattr(bound, "dtype", None) in (tl.int64, tl.uint64) for bound in given)
    kind = tl.int64 if is_wide or max(abs(steps.start), abs(steps.stop)) >= 2**31 else tl.int32
    return (scalar(value, kind) for value in steps)


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), [*arguments], [])


class _Operators(ast.NodeTransformer):
    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        nothing = ast.arguments([], [], None, [], [], None, [])
        operands = (ast.Lambda(nothing, self.visit(value)) for value in node.values)
        is_or = ast.Constant(isinstance(node.op, ast.Or))
        return ast.copy_location(_call("wb_joined", is_or, *operands), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return ast.copy_location(_call("wb_negated", self.visit(node.operand)), node)


class _Both:
    def visit(self, tree: ast.AST) -> Any:
        return interpreter.ASTTransformer().visit(_Operators().visit(tree))


def adopt(names: dict[str, Any]) -> None:
    """Make a loaded module's kernels ready. Their text is there only until the next load."""
    own = {"range": _counting, "wb_joined": _joined, "wb_negated": _negated}
    own |= {"min": _extreme(min, "minimum"), "max": _extreme(max, "maximum")}
    names |= own | names
    tl.range, tl.tensor.__bool__ = _counting, _truth
    for value in [*names.values()]:
        if isinstance(value, interpreter.InterpretedFunction) and value.fn.__globals__ is names:
            value.rewriter.ast_transformer = _Both()
            value.rewrite()
