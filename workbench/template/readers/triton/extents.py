"""The sizes that a kernel makes the sides of its blocks, which Triton wants as powers of two.

Without a `require` that says so, the wide check would try odd values, at which nothing builds.
"""

import ast
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ....runtime.errors import Location
from ....runtime.expressions import expression
from ....runtime.plan import Directive
from .evaluation import Evaluator
from .values import Formula, Kernel, Outside, Unknown, text_of

#: For functions of `triton.language`, the place and the name of the parameter with the sides.
_SHAPES = {
    **dict.fromkeys(("zeros", "full"), (0, "shape")),
    "make_block_ptr": (4, "block_shape"),
    "make_tensor_descriptor": (3, "block_shape"),
}
_MOST_DEPTH = 8
_NOT_CONSTANT = Unknown("it is no constant")


def _reached(body: Sequence[ast.stmt]) -> Iterator[ast.AST]:
    """In order, what every build compiles. That includes what follows a `return` in an `if`."""
    for statement in body:
        if isinstance(statement, ast.For) and "static_range" not in ast.unparse(statement.iter):
            yield from _reached(statement.body)
        elif not any(isinstance(n, (ast.For, ast.If, ast.IfExp)) for n in ast.walk(statement)):
            yield from ast.walk(statement)


def _sides(kernel: Kernel, given: Mapping[str, Any], depth: int) -> Iterator[tuple[Any, Location]]:
    nodes = [*ast.walk(kernel.node)]
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    parameters = {n.arg for n in nodes if isinstance(n, ast.arg)}
    own = {**dict.fromkeys(parameters, _NOT_CONSTANT), **given}
    own |= dict.fromkeys(stored, _NOT_CONSTANT)
    names = ChainMap(own, kernel.names)

    def value(node: ast.expr) -> Any:
        with suppress(Unknown):
            return Evaluator(kernel.module).value(node, names)
        return _NOT_CONSTANT

    for node in _reached(kernel.node.body):
        if isinstance(node, ast.AnnAssign) and node.value:
            own[ast.unparse(node.target)] = value(node.value)
        if not isinstance(node, ast.Call):
            continue
        callee, keywords = value(node.func), {k.arg or "": k.value for k in node.keywords}
        if isinstance(callee, Kernel) and callee.decorator == "jit" and depth < _MOST_DEPTH:
            passed = dict(zip((p.arg for p in callee.node.args.args), node.args, strict=False))
            inner = {name: value(part) for name, part in (passed | keywords).items()}
            yield from _sides(callee, inner, depth + 1)
        elif isinstance(callee, Outside) and callee.path.startswith("triton.language."):
            name, where = callee.path.rpartition(".")[2], kernel.module.locate(node)
            if name == "arange" and len(node.args) == 2 and value(node.args[0]) == 0:
                yield value(node.args[1]), where
            elif name in _SHAPES:
                place, keyword = _SHAPES[name]
                shape = keywords.get(keyword, next(iter(node.args[place:]), None))
                yield from ((value(side), where) for side in getattr(shape, "elts", ()))


def _follows_sizes(text: str, directives: Sequence[Directive]) -> bool:
    """What goes through `next_power_of_2` needs no rule."""
    if "next_power_of_2" in text:
        return False
    read = expression(text).names
    others = [d for d in directives if d.name not in read]
    return any(
        d.kind == "size" or (d.kind in ("let", "arg") and _follows_sizes(d.values[0], others))
        for d in directives
        if d.name in read
    )


def requirements(
    kernel: Kernel, texts: Mapping[str, str], launch: Directive, directives: Sequence[Directive]
) -> Iterator[Directive]:
    """`texts` has the expression that feeds each `tl.constexpr` parameter."""
    given = {name: Formula(t if t.isidentifier() else f"({t})") for name, t in texts.items()}
    found: dict[str, Location] = {}
    for side, where in _sides(kernel, given, 0):
        if isinstance(side, Formula) and _follows_sizes(side.text, directives):
            found.setdefault(text_of(side), where)
    for text, where in found.items():
        rule = f"{text} == next_power_of_2({text})"
        yield Directive("require", "", (rule,), {}, launch.condition, where)
