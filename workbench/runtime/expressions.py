"""The one evaluator for directive expressions.

An expression is Python arithmetic that may also use C's `&&`, `||` and `!`. It is parsed, held
against an allow-list and only then compiled, so that the text of a stored plan can do nothing
but compute a number. `**`, `<<` and `*` are replaced by bounded forms, because they are the
operators with which a short text can exhaust time or memory.
"""

import ast
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from operator import index
from typing import Any

from .errors import InputError

MAX_LENGTH = 4000
MAX_BITS = 256


class ExpressionError(InputError):
    """An expression is malformed or has no value. `offset` indexes its text."""

    def __init__(self, reason: str, offset: int = 0) -> None:
        super().__init__(reason)
        self.offset = offset


def cdiv(a: Any, b: Any) -> Any:
    """`a / b`, rounded up."""
    return -(-a // b)


def next_power_of_2(n: int) -> int:
    """The least that is no smaller than `n`."""
    return 1 << max(index(n) - 1, 0).bit_length()


def _bound(bits: float) -> None:
    if bits > MAX_BITS:
        raise OverflowError(f"the result would need more than {MAX_BITS} bits")


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        _bound((base.bit_length() - 1) * exponent)
    power = base**exponent
    if type(power) is int:
        _bound(power.bit_length())
    return power


def shift(value: Any, count: Any) -> Any:
    _bound(count + int(value).bit_length())
    return value << count


def _times(a: Any, b: Any) -> Any:
    if isinstance(a, (str, tuple)) or isinstance(b, (str, tuple)):
        raise TypeError("only numbers can be multiplied")
    product = a * b
    if type(product) is int:
        _bound(product.bit_length())
    return product


def _remainder(a: Any, b: Any) -> Any:
    if isinstance(a, str):
        raise TypeError("a word has no remainder")
    return a % b


FUNCTIONS = {"cdiv": cdiv, "min": min, "max": max, "abs": abs, "next_power_of_2": next_power_of_2}
_BOUNDED = {ast.Pow: _power, ast.LShift: shift, ast.Mult: _times, ast.Mod: _remainder}
# No identifier contains a space, so a user's name can never shadow these.
_GLOBALS = {
    "__builtins__": {},
    **{f" {name}": function for name, function in FUNCTIONS.items()},
    **{f" {op.__name__}": function for op, function in _BOUNDED.items()},
}
_ALLOWED = (
    *(ast.Expression, ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.IfExp, ast.Compare, ast.Tuple),
    *(ast.Name, ast.Load, ast.boolop, ast.operator, ast.unaryop, ast.cmpop),
)
_C_OPERATOR = re.compile(r"""("[^"]*"|'[^']*')|&&|\|\||!(?!=)""")


def in_place_of(**functions: Any) -> dict[str, Any]:
    """Entries with which a scope replaces some of `FUNCTIONS`, or `LShift` for `<<`."""
    return {f" {name}": function for name, function in functions.items()}


def to_python(text: str) -> tuple[str, list[int]]:
    """Respell C's operators. Also returns, for each new character, its offset in `text`.

    `!` becomes `~`, which binds as tightly as `!` does in C (Python's `not` does not).
    """
    pieces: list[str] = []
    offsets: list[int] = []
    position = 0
    for match in _C_OPERATOR.finditer(text):
        if match[1]:
            continue
        word = {"&&": " and ", "||": " or ", "!": "~"}[match[0]]
        pieces += [text[position : match.start()], word]
        offsets += [*range(position, match.start()), *[match.start()] * len(word)]
        position = match.end()
    return "".join(pieces) + text[position:], [*offsets, *range(position, len(text) + 1)]


class _Checker(ast.NodeTransformer):
    def __init__(self, text: str, offsets: list[int]) -> None:
        self.text = text
        self.offsets = offsets
        self.names: dict[str, int] = {}

    def offset(self, node: ast.AST) -> int:
        return self.offsets[min(getattr(node, "col_offset", 0), len(self.offsets) - 1)]

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Compare) and {ast.Is, ast.IsNot} & set(map(type, node.ops)):
            raise ExpressionError("compare with == or !=, not with 'is'", self.offset(node))
        if not isinstance(node, _ALLOWED) or isinstance(node, ast.MatMult):
            raise ExpressionError(
                f"only arithmetic, comparisons and {', '.join(FUNCTIONS)} are allowed here",
                self.offset(node),
            )
        return super().generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, int) and node.value.bit_length() > MAX_BITS:
            raise ExpressionError(f"a number may have at most {MAX_BITS} bits", self.offset(node))
        return (
            node if isinstance(node.value, (int, float, complex, str)) else self.generic_visit(node)
        )

    def visit_Name(self, node: ast.Name) -> ast.AST:
        self.names.setdefault(node.id, self.offset(node))
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if self.text[self.offset(node)] == "!":
            node.op = ast.Not()
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if type(node.op) not in _BOUNDED:
            return node
        return _call(type(node.op).__name__, [node.left, node.right])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not isinstance(node.func, ast.Name) or node.func.id not in FUNCTIONS or node.keywords:
            return self.generic_visit(node)
        return _call(node.func.id, [self.visit(argument) for argument in node.args])


def _call(name: str, arguments: list[ast.expr]) -> ast.Call:
    return ast.Call(ast.Name(f" {name}", ast.Load()), arguments, [])


def _malformed(text: str, offset: int) -> ExpressionError:
    hint = "; write a ? b : c as b if a else c" if "?" in text else ""
    # A dash for a minus, or a space without width, is hard to see in a quotation.
    if odd := re.search(r"[^\w\t -~]", text):
        name = unicodedata.name(odd[0], "a control character").lower()
        hint, offset = f"; it has U+{ord(odd[0]):04X} ({name})", odd.start()
    shown = text if len(text) <= 120 else f"{text[:120]}…"
    return ExpressionError(f"'{shown}' is not an expression{hint}", offset)


class Expression:
    """A checked expression. `names` maps each name it reads to where it first stands."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ExpressionError(f"an expression may have at most {MAX_LENGTH} characters")
        self.text = text = text.strip()
        python, offsets = to_python(text)
        # The tree counts columns in bytes of UTF-8, and a SyntaxError in characters.
        widths = (len(character.encode(errors="replace")) for character in f"{python} ")
        by_byte = [at for at, width in zip(offsets, widths, strict=True) for _ in range(width)]
        checker = _Checker(text, by_byte)
        try:
            tree = checker.visit(ast.parse(python, mode="eval"))
            self.is_tuple = isinstance(tree.body, ast.Tuple)
            self._code = compile(ast.fix_missing_locations(tree), "<directive>", "eval")
        except SyntaxError as error:
            offset = offsets[min(max((error.offset or 1) - 1, 0), len(offsets) - 1)]
            raise _malformed(text, offset) from None
        except ExpressionError:
            raise
        except ValueError:  # a NUL, or half of a surrogate pair
            raise _malformed(text, 0) from None
        except (RecursionError, MemoryError):
            raise ExpressionError("the expression is nested too deeply") from None
        self.names = checker.names

    def __call__(self, scope: Mapping[str, Any]) -> Any:
        try:
            value = eval(self._code, _GLOBALS, scope)
        except InputError:
            raise
        except NameError as error:
            raise ExpressionError(f"'{error.name}' has no value here") from None
        except (ArithmeticError, TypeError, ValueError) as error:
            raise ExpressionError(f"can't evaluate '{self.text}': {error}") from None
        except RecursionError:
            raise ExpressionError("too many names are defined in terms of each other") from None
        # Each of a row of `let`s can double a tuple or a word by adding it to itself.
        if type(value) in (tuple, str) and len(value) > MAX_LENGTH:
            raise ExpressionError(f"'{self.text}' gives more than {MAX_LENGTH} items")
        return value


@lru_cache(maxsize=4096)
def expression(text: str) -> Expression:
    """The compiled form of `text`, shared between callers."""
    return Expression(text)
