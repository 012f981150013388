"""Which array library a piece of the user's code names, told without running it."""

import dis
import inspect
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

#: Libraries that serve both kinds of array name both, so their functions are not looked into.
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_MOST_DEPTH, _MOST_ITEMS = 12, 64
_UNKNOWN = object()
#: Stands for what is no argument of the code, but has no value until that runs.
_UNSEEN = ModuleType("")


@dataclass
class Mentions:
    torch: bool = False
    numpy: bool = False
    cupy: bool = False
    #: The attributes that it takes of values unknown here, such as its arrays.
    words: set[str] = field(default_factory=set)
    #: The names of its keyword arguments, among other texts.
    keywords: set[str] = field(default_factory=set)
    #: The names of the torch functions that it refers to.
    functions: set[str] = field(default_factory=set)


def _packages(value: object) -> set[str]:
    if isinstance(value, ModuleType):
        return {value.__name__.partition(".")[0]}
    owners = (value if isinstance(value, type) else type(value)).__mro__
    names = (getattr(one, "__module__", "") for one in (*owners, *[value] * callable(value)))
    return {str(name).partition(".")[0] for name in names}


def is_torchs(value: object) -> bool:
    """Whether it is one of torch's modules or functions, or of a class that comes from there."""
    value = value.func if isinstance(value, partial) else value
    return "torch" in _packages(value.__self__ if isinstance(value, MethodType) else value)


@lru_cache(256)
def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    found = dis.get_instructions(code)
    return [(step.opname, step.argval) for step in found if step.opname != "EXTENDED_ARG"]


def _variables(function: FunctionType) -> dict[str, Any]:
    """Those that it has before it is called."""
    code, found = function.__code__, dict(function.__kwdefaults__ or {})
    last = reversed(code.co_varnames[: code.co_argcount])
    found.update(zip(last, reversed(function.__defaults__ or ()), strict=False))
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is still empty
            found[name] = cell.cell_contents
    return found


class _Reader:
    def __init__(self) -> None:
        self.found = Mentions()
        self._seen: set[object] = set()

    def value(self, value: Any, depth: int, owner: object = _UNKNOWN) -> None:
        if depth > _MOST_DEPTH:
            return
        packages = _packages(value)
        if "torch" in packages:
            self.found.torch = True
            self.found.functions.add(str(getattr(value, "__name__", "")))
        self.found.numpy |= "numpy" in packages
        self.found.cupy |= "cupy" in packages
        if isinstance(value, MethodType):
            self.found.torch |= is_torchs(value)
            self.value(value.__func__, depth + 1, value.__self__)
        elif isinstance(value, staticmethod):
            self.value(value.__func__, depth + 1)
        elif isinstance(value, FunctionType):
            if "workbench" not in packages:
                self._function(value, depth + 1, owner)
        elif isinstance(value, partial):
            self.value((value.func, *value.args, *value.keywords.values()), depth + 1)
        elif isinstance(value, (tuple, list, dict)) and len(value) <= _MOST_ITEMS:
            for item in [*(value.values() if isinstance(value, dict) else value)]:
                self.value(item, depth + 1)
        elif callable(value) and not isinstance(value, type):
            for name in ("forward", "__call__", "__wrapped__"):
                if isinstance(method := inspect.getattr_static(value, name, None), FunctionType):
                    self.value(method, depth + 1, _UNKNOWN if name == "__wrapped__" else value)

    def _function(self, function: FunctionType, depth: int, owner: object) -> None:
        if (key := (function, id(owner))) in self._seen:
            return
        self._seen.add(key)
        self.value(vars(function).get("__wrapped__"), depth, owner)
        code = function.__code__
        if code.co_filename.startswith(_INSTALLED) or "-packages" in code.co_filename:
            return
        if str(function.__globals__.get("__name__")).startswith("torch."):  # wherever it lies
            return
        with suppress(NameError):  # from Python 3.14 on, they are evaluated here
            hints = {str(hint) for hint in function.__annotations__.values()}
            self.found.torch |= any("torch.Tensor" in hint or hint == "Tensor" for hint in hints)
        own = _variables(function)
        if owner is not _UNKNOWN and code.co_argcount:
            own[code.co_varnames[0]] = owner
        self.code(code, function.__globals__, own, depth)

    def code(
        self, code: CodeType, outer: Mapping[str, Any], own: dict[str, Any], depth: int
    ) -> None:
        """It follows each name through its attributes, as in `module.helper` or `self.norm`."""
        held: Any = _UNKNOWN
        for operation, name in _instructions(code):
            before, held = held, _UNKNOWN
            if operation in ("LOAD_GLOBAL", "LOAD_NAME"):
                held = outer.get(name, _UNKNOWN)
            elif operation.startswith(("LOAD_FAST", "LOAD_DEREF")):
                held = own.get(name[-1] if isinstance(name, tuple) else name, _UNKNOWN)
            elif operation in ("LOAD_ATTR", "LOAD_METHOD"):
                if before is _UNKNOWN or isinstance(before, np.ndarray):
                    self.found.words.add(name)
                elif before is _UNSEEN:
                    self.found.functions.add(name)
                    held = _UNSEEN
                else:
                    held = inspect.getattr_static(before, name, _UNSEEN)
            elif operation == "IMPORT_NAME":
                self.value(ModuleType(name), depth)
                held = _UNSEEN
            elif operation in ("STORE_FAST", "STORE_DEREF") and before is _UNSEEN:
                own[name] = before
            if held is not _UNKNOWN:
                is_method = operation in ("LOAD_ATTR", "LOAD_METHOD") and not (
                    isinstance(before, (ModuleType, type))
                )
                self.value(held, depth, before if is_method else _UNKNOWN)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                inherited = {name: own[name] for name in constant.co_freevars if name in own}
                self.code(constant, outer, inherited, depth)
            elif isinstance(constant, tuple):
                self.found.keywords.update(word for word in constant if isinstance(word, str))


def mentions_of(source: object, names: Mapping[str, Any] | None = None) -> Mentions:
    """Of a function, or of a directive's code with its `names`. The user's helpers count too."""
    reader = _Reader()
    if isinstance(source, CodeType):
        reader.code(source, names or {}, {}, 0)
    else:
        reader.value(source, 0)
    return reader.found
