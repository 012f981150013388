"""The parts of directives that are written as Python: references, re-layouts and structs."""

import ast
import re
from collections.abc import Iterator

from ..runtime.errors import Location
from .readers.source import Span

#: NumPy's names for the steps of a `prepare`, and torch's.
_STEPS = {
    **dict.fromkeys(("reshape", "view"), "reshape"),
    **dict.fromkeys(("transpose", "permute"), "transpose"),
    **dict.fromkeys(("swapaxes", "moveaxis", "pad"), ""),
}
_FLATTENING = ("ravel", "flatten")
_COPYING = ("copy", "contiguous", "ascontiguousarray")


def tree_of(span: Span) -> ast.expr:
    try:
        return ast.parse(span.text, mode="eval").body
    except SyntaxError as error:
        hint = " To continue a line, end it in \\." if "never closed" in error.msg else ""
        raise span.error(
            f"This is not Python: {error.msg}.{hint}", max((error.offset or 1) - 1, 0)
        ) from None
    except (RecursionError, MemoryError):
        raise span.error("The expression is nested too deeply.") from None


def names_in(span: Span) -> dict[str, Location]:
    """Those that it reads and doesn't bind itself, each with a place where it stands."""
    nodes = list(ast.walk(tree_of(span)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    found: dict[str, Location] = {}
    for node in (node for node in names if node.id not in own):
        found.setdefault(node.id, span.locate(node.col_offset))
    return found


def function_and_value(body: Span) -> tuple[Span, Span] | None:
    """The two sides of `f(y) = …`. None if the left one is a plain name, or there is none."""
    for equals in re.finditer(r"(?<![=!<>:])=(?!=)(?=\s*\S)", body.text):
        left = body.cut(0, equals.start())
        if sum(map(left.text.count, "([{")) == sum(map(left.text.count, ")]}")):
            is_function = not isinstance(tree_of(left), (ast.Name, ast.Tuple))
            return (left, body.cut(equals.end())) if is_function else None
    return None


def _part(span: Span, first: ast.expr, last: ast.expr) -> Span:
    return span.cut(first.col_offset, last.end_col_offset)


def steps_of(span: Span, buffer: str) -> Iterator[tuple[str, Span]]:
    """Each step of a re-layout with its arguments, the last step first."""
    node = tree_of(span)
    while not (isinstance(node, ast.Name) and node.id == buffer):
        here = _part(span, node, node)
        if isinstance(node, ast.Attribute) and node.attr == "T":
            yield "transpose", here._replace(text="()")
            node = node.value
            continue
        function = node.func if isinstance(node, ast.Call) else None
        if not isinstance(node, ast.Call) or not isinstance(function, ast.Attribute):
            raise here.error(_only_steps(buffer))
        name, inner, arguments = function.attr, function.value, node.args
        if isinstance(inner, ast.Name) and inner.id in ("np", "numpy") and arguments:
            inner, *arguments = arguments
        arguments = [each for each in arguments if ast.unparse(each) != "'constant'"]
        for keyword in (k for k in node.keywords if ast.unparse(k) != "mode='constant'"):
            if keyword.arg not in ("axes", "shape", "pad_width"):
                raise here.error(f"'{keyword.arg}' can't be given here. {_only_steps(buffer)}")
            arguments = [*arguments, keyword.value]
        if name in _STEPS:
            given = _part(span, arguments[0], arguments[-1]) if arguments else here.cut(0, 0)
            text = given.text.replace("[", "(").replace("]", ",)") or "()"
            yield _STEPS[name] or name, given._replace(text=text)
        elif name in _FLATTENING and not arguments:
            yield "reshape", here._replace(text="-1")
        elif name not in _COPYING or arguments:
            raise here.error(_only_steps(buffer))
        node = inner


def _only_steps(buffer: str) -> str:
    return (
        f"A prepare may only reshape, transpose and pad {buffer} with zeros, so that production "
        f"can do it too: .reshape(…), .transpose(…), .swapaxes(…), .T and np.pad({buffer}, …)."
    )
