"""Values, lists and expressions as the header's C reads them."""

import ast
import math
import re
from collections.abc import Mapping
from typing import Any

from ...runtime.errors import InputError
from ...runtime.expressions import expression, to_python

#: `WBI_MOST_BITS` in c/integers.h.
_MOST_BITS = 512
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.UAdd: "+",
    ast.USub: "-",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Invert: "~",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not-in",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
}


def literal(value: Any) -> str:
    if isinstance(value, str):
        if "\0" in value:
            raise InputError(f"A C string can't hold the word {value!r}. Leave out its NUL.")
        return "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"
    if isinstance(value, complex):
        return f"{literal(value.imag)}j"
    if isinstance(value, float):
        return repr(value).replace("inf", "1e999") if math.isinf(value) else repr(value)
    if not isinstance(value, int) or value.bit_length() > _MOST_BITS:
        raise InputError(f"A header holds words and numbers of {_MOST_BITS} bits, not {value!r}.")
    return str(int(value))


def listing(values: Mapping[str, Any]) -> str:
    """`a=1, b=word`, by name."""

    def bare(value: Any) -> str:
        return value if isinstance(value, str) and value.isidentifier() else literal(value)

    return ", ".join(f"{bare(name)}={bare(values[name])}" for name in sorted(values))


def bracket(*parts: str) -> str:
    return f"({' '.join(parts)})"


def _operator(node: ast.AST) -> str:
    return _OPERATORS[type(node)]


def translate(text: str) -> str:
    """An expression with each operator first: `cdiv(n, 4) * 4` is `(* (cdiv n 4) 4)`."""
    if not text:
        return ""
    text = expression(text).text  # which also holds it against the allow-list
    python, offsets = to_python(text)

    def visit(node: ast.expr) -> str:
        match node:
            case ast.Constant(value):
                return literal(value)
            case ast.Name(name):
                return name
            case ast.UnaryOp(op, operand):
                start = len(python.encode()[: node.col_offset].decode())
                return bracket(
                    "not" if text[offsets[start]] == "!" else _operator(op), visit(operand)
                )
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return bracket(_operator(op), visit(left), visit(right))
            case ast.Compare(left, ops, rest):
                links = (f"{_operator(o)} {visit(n)}" for o, n in zip(ops, rest, strict=True))
                return bracket("chain", visit(left), *links)
            case ast.BoolOp(op, values):
                return bracket(_operator(op), *map(visit, values))
            case ast.IfExp(test, body, otherwise):
                return bracket("if", *map(visit, (test, body, otherwise)))
            case ast.Call(ast.Name("next_power_of_2")):
                raise InputError(
                    f"The C header has no next_power_of_2, which '{text}' calls. "
                    "Export it with --format bundle."
                )
            case ast.Call(ast.Name(name), arguments):
                return bracket(name, *map(visit, arguments))
        assert isinstance(node, ast.Tuple)
        return bracket(",", *map(visit, node.elts))

    return visit(ast.parse(python, mode="eval").body)
