"""The device's part of some files as one module: kernels, and all that they name."""

import ast
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ....runtime.errors import Location, TemplateError
from .evaluation import Evaluator, attribute, resolved
from .values import Constant, Function, Kernel, Module, Outside, Unknown

_HEAD = "from __future__ import annotations", "import triton", "import triton.language as tl"
_KEPT_KEYWORDS = "do_not_specialize", "do_not_specialize_on_alignment", "noinline", "debug"
_PACKAGES = "triton", "math"
#: The texts that take the places of some expressions.
Edits = dict[ast.expr, str]


def _literal(value: object) -> str:
    if isinstance(value, Constant):
        return f"tl.constexpr({_literal(value.value)})"
    if isinstance(value, (tuple, list)):
        items = "".join(f"{_literal(item)}, " for item in value)
        return f"({items})" if isinstance(value, tuple) else f"[{items}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or isinstance(value, (int, float, str)):
        return repr(value)
    if isinstance(value, Outside) and value.path.startswith("triton."):
        return value.path
    if isinstance(value, Outside):
        raise Unknown(f"it is {value.path}, whose file isn't beside it or in an include folder")
    if isinstance(value, Function):
        raise Unknown("it is a function without @triton.jit")
    raise Unknown("it is neither a constant nor a @triton.jit function")


def _free_names(node: ast.FunctionDef) -> Iterator[ast.Name]:
    inner = [part for statement in node.body for part in ast.walk(statement)]
    own = {part.arg for part in ast.walk(node) if isinstance(part, ast.arg)}
    own |= {p.id for p in inner if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
    yield from (part for part in inner if isinstance(part, ast.Name) and part.id not in own)


def _in_branches(node: ast.FunctionDef) -> set[ast.AST]:
    """What a configuration may never reach."""
    branches = (part for part in ast.walk(node) if isinstance(part, (ast.If, ast.IfExp)))
    return {part for each in branches for part in {*ast.walk(each)} - {*ast.walk(each.test)}}


def _readable_defaults(kernel: Kernel, edits: Edits, is_launched: bool) -> Iterator[ast.Name]:
    """The names in them. Any other default of a launched kernel is blanked: a launch gives it."""
    node, module = kernel.node, kernel.module
    defaults = filter(None, (*node.args.defaults, *node.args.kw_defaults))
    for default in sorted(defaults, key=module.locate, reverse=True):
        try:
            if not isinstance(value := Evaluator(module).value(default, kernel.names), Kernel):
                _literal(value)
        except Unknown as unknown:
            if not is_launched or default.lineno != default.end_lineno:
                reason = f"This default can't be read without running the file: {unknown.reason}."
                raise TemplateError(reason, module.locate(default)) from None
            edits[default] = "None"
        else:
            yield from (part for part in ast.walk(default) if isinstance(part, ast.Name))


def _readable_annotations(kernel: Kernel, edits: Edits) -> None:
    """Triton looks up their names, so each is spelt with `tl`, or blanked if it isn't Triton's."""
    for node in ast.walk(kernel.node):
        if not isinstance(node, (ast.arg, ast.AnnAssign)) or not (note := node.annotation):
            continue
        named = {part.id for part in ast.walk(note) if isinstance(part, ast.Name)}
        if named & kernel.names.keys() <= {"tl", "triton"}:
            continue
        edits[note] = "tl.constexpr" if "constexpr" in ast.unparse(note) else "..."
        with suppress(Unknown):
            value = Evaluator(kernel.module).value(note, kernel.names)
            if isinstance(value, Outside) and value.path.startswith("triton.language."):
                edits[note] = f"tl.{value.path.rpartition('.')[2]}"


def _edited(kernel: Kernel, edits: Edits) -> list[str]:
    """Its lines. What follows an edit keeps its line, and its column where there is room."""
    node = kernel.node
    lines = kernel.module.file.text.encode().split(b"\n")
    for part in sorted(edits, key=kernel.module.locate, reverse=True):
        first, last = part.lineno - 1, (part.end_lineno or part.lineno) - 1
        before, after = lines[first][: part.col_offset], lines[last][part.end_col_offset :]
        new = [before + edits[part].encode(), *[b""] * (last - first)]
        new[-1] = new[-1].ljust(part.end_col_offset or 0) + after
        lines[first : last + 1] = [*(line + b"\\" for line in new[:-1]), new[-1]]
    return [line.decode() for line in lines[node.lineno - 1 : node.end_lineno]]


class Excerpt:
    def __init__(self, start: Location) -> None:
        self.lines = [f"{line}\n" for line in _HEAD]
        self.origins = [(number + 1, start.file, start.line) for number in range(len(_HEAD))]
        self.warnings: list[tuple[Location, str]] = []
        self._meanings: dict[str, object] = {"triton": "triton", "tl": "triton.language"}

    def _emit(self, where: Location, *lines: str) -> None:
        self.origins.append((len(self.lines) + 1, where.file, where.line))
        self.lines += [f"{line}\n" for line in lines]

    def _is_new(self, name: str, meaning: object, where: Location) -> bool:
        if name in self._meanings and self._meanings[name] != meaning:
            reason = f"'{name}' stands for two things in the files that these kernels use."
            raise TemplateError(f"{reason} Rename one of them.", where)
        is_new, self._meanings[name] = name not in self._meanings, meaning
        return is_new

    def add(self, kernel: Kernel, is_launched: bool = True, is_sure: bool = True) -> None:
        """After what it names. What can't be read is left out, unless it is sure to be needed."""
        node, module = kernel.node, kernel.module
        if not self._is_new(node.name, ast.dump(node), module.locate(node)):
            return
        edits: Edits = {}
        _readable_annotations(kernel, edits)
        blanked = {part for note in edits for part in ast.walk(note)}
        owners = {n.value: n for n in ast.walk(node) if isinstance(n, ast.Attribute)}
        named = [*_free_names(node), *_readable_defaults(kernel, edits, is_launched)]
        doubtful = _in_branches(node)
        for name in (name for name in named if name.id in kernel.names and name not in blanked):
            is_needed = is_sure and name not in doubtful
            try:
                value, called = resolved(kernel.names[name.id]), name.id
                whole: ast.expr = name
                while isinstance(value, Module) and (member := owners.get(whole)):
                    value, called = attribute(value, member.attr), f"{called}_{member.attr}"
                    whole = member
                edits |= {whole: called} if whole is not name else {}
                where = module.places.get(name.id, module.locate(name))
                self._define(called, value, where, is_needed)
            except Unknown as unknown:
                reason = f"{node.name} uses '{name.id}', which can't be read without running "
                reason += f"the file: {unknown}."
                if is_needed:
                    raise TemplateError(reason, module.locate(name)) from None
                self.warnings.append((module.locate(name), f"{reason} This branch won't build."))
            if doubt := module.guessed.pop(name.id, None):
                said = f"'{name.id}' is taken from the first branch of an `if`, since {doubt}."
                self.warnings.append((module.places[name.id], said))
        kept = (f"{k}={v!r}" for k, v in kernel.keywords.items() if k in _KEPT_KEYWORDS)
        keywords = ", ".join(kept)
        self._emit(
            module.locate(node), f"@triton.{kernel.decorator}" + f"({keywords})" * bool(keywords)
        )
        indent = re.compile(rf"^[ \t]{{0,{node.col_offset}}}")
        self._emit(module.locate(node), *(indent.sub("", line) for line in _edited(kernel, edits)))

    def _define(self, name: str, value: Any, where: Location, is_sure: bool) -> None:
        if isinstance(value, Kernel):
            self.add(value, False, is_sure)
            if name != value.node.name and self._is_new(name, value.node.name, where):
                self._emit(where, f"{name} = {value.node.name}")
        elif isinstance(value, Outside) and value.path.partition(".")[0] in _PACKAGES:
            package, _, last = value.path.rpartition(".")
            if self._is_new(name, value.path, where):
                self._emit(where, f"from {package} " * bool(package) + f"import {last} as {name}")
        elif self._is_new(name, text := _literal(value), where):
            self._emit(where, f"{name} = {text}")
