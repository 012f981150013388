"""Stand-ins for the functions that a file's constants and configurations call.

Questions about the card are answered as an H100 would, and the environment is empty.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ....runtime.expressions import cdiv, next_power_of_2
from ....runtime.structs import numpy_type
from .values import Constant, Formula, Function, Kernel, Outside, Record, Unknown, text_of

MOST_ITEMS = 100_000
CONFIG_OPTIONS = {"num_warps": 4, "num_stages": 3, "num_ctas": 1, "maxnreg": None}
METHODS = {
    *("append", "extend", "insert", "pop", "remove", "copy", "index", "count", "sort", "reverse"),
    *("get", "items", "keys", "values", "update", "setdefault", "add"),
    *("lower", "upper", "strip", "split", "startswith", "endswith"),
}


def bounded(items: Iterable[Any]) -> list[Any]:
    if len(found := list(itertools.islice(items, MOST_ITEMS + 1))) > MOST_ITEMS:
        raise Unknown(f"it has more than {MOST_ITEMS:,} items")
    return found


def _listing(function: Callable[..., Iterable[Any]]) -> Callable[..., list[Any]]:
    return lambda *given, **keywords: bounded(function(*given, **keywords))


def _or_formula(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*given: Any, **keywords: Any) -> Any:
        if keywords or not any(isinstance(value, Formula) for value in given):
            return function(*given, **keywords)
        return Formula(f"{name}({', '.join(map(text_of, given))})")

    return call


def _float_limits(kind: Outside) -> Record:
    import ml_dtypes  # which takes most of a second

    limits = ml_dtypes.finfo(numpy_type(kind.path.rpartition(".")[2]))  # type: ignore[no-untyped-call]
    return Record("finfo", {n: float(getattr(limits, n)) for n in ("min", "max", "eps", "tiny")})


def _config(kwargs: dict[str, Any], *given: Any, **keywords: Any) -> Record:
    usual = {**CONFIG_OPTIONS, "pre_hook": None, "ir_override": None}
    fields = usual | dict(zip(usual, given, strict=False)) | keywords
    return Record("Config", {"kwargs": dict(kwargs), **fields})


def _marker(decorator: str) -> Callable[..., Any]:
    def mark(fn: Any = None, **keywords: Any) -> Any:
        if fn is None:
            return functools.partial(mark, **keywords)
        if not isinstance(fn, Function) or not hasattr(fn.node, "name"):
            raise Unknown(f"triton.{decorator} is not given a plain function")
        node: Any = fn.node
        return Kernel(node, fn.module, fn.names, decorator, keywords)

    return mark


def _unwrapping(function: Any = None, **_: Any) -> Any:
    return function if isinstance(function, Function) else lambda function: function


def _is_instance(value: object, kind: object) -> bool:
    if not (isinstance(kind, Outside) and kind.path.endswith(".TensorDescriptor")):
        raise Unknown("it asks for a value's class")
    return isinstance(value, Record) and value.kind == "TensorDescriptor"


def wrapped(kernel: object, **changes: Any) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise Unknown("what it wraps is no @triton.jit function")
    return replace(kernel, **changes)


BUILT_INS: dict[str, Any] = {
    **{f.__name__: f for f in (len, list, tuple, dict, set, sorted, sum, any, all, round)},
    **{f.__name__: f for f in (int, float, str, divmod)},
    **{f.__name__: _listing(f) for f in (range, zip, enumerate, filter, map, reversed)},
    **{f.__name__: _or_formula(f.__name__, f) for f in (min, max, abs)},
    "bool": lambda x: Formula(f"({x.text} != 0)") if isinstance(x, Formula) else bool(x),
    "isinstance": _is_instance,
    "print": lambda *_, **__: None,
}
_TARGET = {"backend": "cuda", "arch": 90, "warp_size": 32}
_CARD = {"name": "NVIDIA H100", "major": 9, "minor": 0, "warp_size": 32}
_CARD |= {"multi_processor_count": 132}
_MATH = "log", "log2", "log10", "exp", "sqrt", "pow", "ceil", "floor", "gcd", "lcm", "prod"
#: By dotted name.
VALUES: dict[str, Any] = {
    "torch.version.hip": None,
    "torch.version.cuda": "13.0",
    "typing.TYPE_CHECKING": False,
    **{f"{p}.{n}": getattr(math, n) for p in ("math", "numpy") for n in ("pi", "e", "inf")},
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("triton.Config", "triton.runtime.Config"), _config),
    "triton.runtime.autotuner.Config": _config,
    **dict.fromkeys(("triton.jit", "triton.runtime.jit", "triton.runtime.jit.jit"), _marker("jit")),
    "triton.constexpr_function": _marker("constexpr_function"),
    **dict.fromkeys(("triton.language.constexpr", "triton.language.core.constexpr"), Constant),
    "triton.cdiv": _or_formula("cdiv", cdiv),
    "triton.next_power_of_2": _or_formula("next_power_of_2", next_power_of_2),
    "triton.runtime.driver.active.get_current_target": lambda: Record("GPUTarget", {**_TARGET}),
    "torch.cuda.get_device_capability": lambda *_: (9, 0),
    "torch.cuda.get_device_name": lambda *_: _CARD["name"],
    "torch.cuda.get_device_properties": lambda *_: Record("Properties", {**_CARD}),
    "torch.cuda.current_device": lambda: 0,
    "torch.cuda.is_available": lambda: True,
    **dict.fromkeys(("os.getenv", "os.environ.get"), lambda _, default=None: default),
    "itertools.product": _listing(itertools.product),
    "itertools.chain": _listing(itertools.chain),
    "functools.partial": functools.partial,
    **dict.fromkeys(("functools.cache", "functools.lru_cache"), _unwrapping),
    **{f"{package}.{n}": getattr(math, n) for package in ("math", "numpy") for n in _MATH},
    "torch.finfo": _float_limits,
    **{f"operator.{n}": getattr(operator, n) for n in ("lt", "le", "gt", "ge", "eq")},
}
