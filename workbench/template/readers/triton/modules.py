"""The top level of a Python file, and of the files beside it that it imports."""

import ast
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ....runtime.errors import InputError, Location, TemplateError
from ...text import read_text
from ..source import File
from .evaluation import Evaluator, attribute, resolved
from .values import Deferred, Module, Outside, Unknown

_MOST_FILES = 200
#: Many projects hand Triton on through a module of their own, which guards its import.
_HANDED_ON = {
    "triton": "triton",
    "tl": "triton.language",
    **dict.fromkeys(("libdevice", "tldevice"), "triton.language.extra.libdevice"),
}


def parsed(file: File) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(file.text, file.name, "exec", dont_inherit=True)  # for a stray `return`
            return ast.parse(file.text)
    except SyntaxError as error:
        line = file.first_line + (error.lineno or 1) - 1
        where = Location(file.name, line, max(error.offset or 1, 1))
        raise TemplateError(f"This is not valid Python: {error.msg}.", where) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise TemplateError(f"This can't be read as Python: {error}.", file.locate(0)) from None


def _bound_by(statement: ast.AST) -> Iterator[str]:
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        yield statement.name
    elif isinstance(statement, ast.alias):
        yield statement.asname or statement.name.partition(".")[0]
    elif isinstance(statement, ast.Name) and isinstance(statement.ctx, ast.Store):
        yield statement.id
    elif not isinstance(statement, ast.comprehension):
        for child in ast.iter_child_nodes(statement):
            yield from _bound_by(child)


class Modules:
    def __init__(self, search: Sequence[Path]) -> None:
        self.search = [*search]
        self._read: dict[Path, Module] = {}

    def read(self, file: File) -> Module:
        module = Module(file, {"__name__": Path(file.name).stem})
        self._read[(file.folder / Path(file.name).name).resolve()] = module
        self._run(parsed(file).body, module)
        return module

    def load(self, path: Path, name: str) -> Module:
        if known := self._read.get(path.resolve()):
            return known
        return self.read(File(name, read_text(path), path.parent))

    def _run(self, body: Sequence[ast.stmt], module: Module) -> None:
        for statement in body:
            evaluator = Evaluator(module)
            if isinstance(statement, ast.If):
                self._branch(statement, evaluator)
                continue
            if isinstance(statement, ast.Try):
                self._run([*statement.body, *statement.orelse, *statement.finalbody], module)
                continue
            bound = [*_bound_by(statement)]
            module.places |= dict.fromkeys(bound, module.locate(statement))
            try:
                if isinstance(statement, (ast.Import, ast.ImportFrom)):
                    self._import(statement, module)
                elif isinstance(statement, ast.ClassDef):
                    raise Unknown("it is a class", module.locate(statement))
                else:
                    evaluator.run(statement, module.names)
            except Unknown as unknown:  # it may also have changed any list that it names
                named = {n.id for n in ast.walk(statement) if isinstance(n, ast.Name)}
                if not isinstance(statement, (ast.Assign, ast.AnnAssign, ast.ClassDef)):
                    bound += [n for n in named if isinstance(module.names.get(n), (list, dict))]
                module.names |= dict.fromkeys(bound, unknown)

    def _branch(self, statement: ast.If, evaluator: Evaluator) -> None:
        """Such an `if` mostly asks whether Triton is new enough, so in doubt it holds."""
        module = evaluator.module
        try:
            test = ast.copy_location(ast.UnaryOp(ast.Not(), statement.test), statement)
            fails = evaluator.value(test, module.names)
        except Unknown as unknown:
            fails = False
            if statement.orelse:
                module.guessed |= dict.fromkeys(_bound_by(statement), unknown)
        self._run(statement.orelse if fails else statement.body, module)

    def _import(self, statement: ast.Import | ast.ImportFrom, module: Module) -> None:
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                path = alias.name if alias.asname else alias.name.partition(".")[0]
                find = partial(self._package, module, path, alias.name)
                module.names[alias.asname or path] = Deferred(find)
                continue
            place = module, statement.module or "", statement.level
            if alias.name != "*":
                follow = partial(self._member, *place, alias.name)
                module.names[alias.asname or alias.name] = Deferred(follow)
            elif isinstance(other := self._find(*place), Module):
                module.names |= {n: v for n, v in other.names.items() if not n.startswith("_")}

    def _package(self, module: Module, path: str, whole: str) -> Module | Outside:
        """`import a.b` gives `a`, which then has `b`."""
        if isinstance(found := self._find(module, path, 0), Module) and path != whole:
            name = whole.removeprefix(f"{path}.").partition(".")[0]
            found.names[name] = Deferred(partial(self._package, module, f"{path}.{name}", whole))
        return found

    def _member(self, module: Module, path: str, level: int, name: str) -> Any:
        if name in _HANDED_ON and path.partition(".")[0] != "triton":
            return Outside(_HANDED_ON[name])
        if isinstance(inner := self._find(module, f"{path}.{name}".lstrip("."), level), Module):
            return inner
        owner = self._find(module, path, level)
        if isinstance(owner, Module) and name not in owner.names:
            raise Unknown(f"{owner.file.name} defines no {name}")
        return resolved(attribute(owner, name))

    def _find(self, module: Module, path: str, level: int) -> Module | Outside:
        """Beside the file, in its own package, in an include folder or in an installed package."""
        parts, folder = [*filter(None, path.split("."))], module.file.folder.resolve()
        upward = [folder, *folder.parents]
        if level:
            roots = upward[level - 1 : level]
        elif parts[0] == "triton" or (parts[0] == "torch" and "triton" not in path):
            roots = []
        else:
            roots = [folder, *(f.parent for f in upward if f.name == parts[0]), *self.search]
            if parts[1:] and parts[0] not in sys.stdlib_module_names:
                roots += map(Path, sys.path)
        for root in roots:
            base = root.joinpath(*parts)
            for file in (base / "__init__.py", *[base.with_name(f"{base.name}.py")] * bool(parts)):
                if os.path.isfile(file):
                    if len(self._read) > _MOST_FILES:
                        raise Unknown(f"it takes more than {_MOST_FILES} files to tell")
                    try:
                        return self.load(
                            file, min(os.path.relpath(file, folder), str(file), key=len)
                        )
                    except InputError as error:
                        raise Unknown(str(error)) from None
        return Outside("." * level + path)
