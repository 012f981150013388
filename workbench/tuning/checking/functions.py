"""The `expect` lines whose left side is a function of what the kernels wrote."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError, TemplateError
from ...runtime.plan import Directive, Scope
from . import python
from .fields import Arrays
from .inputs import Spec, as_array
from .numbers import float_info, is_inexact, part_type
from .tolerance import magnitude

_SHAKE = 2.0**-36


def function_lines(scope: Scope) -> dict[str, Directive]:
    """Those that apply, by their names."""
    lines = (line for line in scope.plan.of("expect") if line.settings)
    return {line.name: line for line in lines if scope.holds(line)}


def result_spec(value: Any, types: list[np.dtype[Any]]) -> Spec:
    """What a function's value is held as. `types` are those of its buffers, the results first."""
    array = as_array("The expected value", value)
    floats = [dtype for dtype in types if is_inexact(dtype)]
    if floats:
        dtype = floats[0] if array.dtype.kind == "c" else part_type(floats[0])
        dtype = np.result_type(dtype, np.complex64) if array.dtype.kind == "c" else dtype
    elif is_inexact(array.dtype):
        dtype = np.result_type(array.dtype, np.float64)
    else:
        dtype = np.dtype(np.uint64 if np.dtype(np.uint64) in types else np.int64)
    return Spec("out", array.shape or (1,), dtype)


def _as_index(value: Any) -> Any:
    if (places := np.asarray(value)).dtype.kind == "i" and np.any(places < 0):
        raise IndexError(f"an output holds the index {places.min()}. If it may, clip it first")
    return value


class _IndexGuard(ast.NodeTransformer):
    """NumPy counts a negative index from the end, so -1 would pass for the last place."""

    def __init__(self, results: Collection[str]) -> None:
        self._results = results

    def _guarded(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Tuple):
            return ast.Tuple([*map(self._guarded, node.elts)], ast.Load())
        names = (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
        if isinstance(node, ast.Slice) or not any(name in self._results for name in names):
            return node
        return ast.Call(ast.Name("_as_index", ast.Load()), [node], [])

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        node.slice = self._guarded(node.slice)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if re.fullmatch(r"(?:np|numpy)\.take(?:_along_axis)?", ast.unparse(node.func)):
            node.args[1:2] = map(self._guarded, node.args[1:2])
        return node


def left_value(
    line: Directive, scope: Scope, given: Mapping[str, Any], results: Collection[str]
) -> NDArray[Any]:
    """Raises `InputError` if the `results` give it none, as an index out of range does."""
    text = ast.unparse(_IndexGuard(results).visit(ast.parse(line.name, mode="eval")))
    try:
        value = python.evaluate(
            line._replace(values=(text,)), scope, {**given, "_as_index": _as_index}
        )
    except TemplateError as error:
        raise InputError(error.reason.removeprefix("expect ").rstrip(".")) from None
    return as_array(line.name, value)


def rounding_reach(
    function: Callable[[Arrays], NDArray[Any]],
    results: Arrays,
    types: Mapping[str, np.dtype[Any]],
    span: tuple[float, float],
) -> NDArray[np.float64]:
    """How far the results' own rounding may move a function whose terms cancel, as in a residual.

    It is 0 where they don't, since the expected value's tolerance then covers that. Each result
    counts with a size within `span`, so that huge wrong ones don't excuse themselves.
    """
    rng, value = np.random.default_rng(0), function(results)
    widths = {name: float_info(types[name]) for name in results if is_inexact(types[name])}
    slope, sizes = (
        np.zeros(value.shape),
        {
            name: magnitude(results[name]).reshape(results[name].shape).clip(*span)
            for name in widths
        },
    )
    for _ in range(4 * bool(widths and is_inexact(value.dtype))):
        shaken = {n: results[n] + _SHAKE * rng.normal(scale=size) for n, size in sizes.items()}
        if (other := function(results | shaken)).shape == value.shape:
            slope = np.fmax(slope, np.abs(other - value) / _SHAKE)
    units = (float(info.eps) * (16 if info.bits >= 32 else 1.5) for info in widths.values())
    is_smooth = slope < max((size.sum() for size in sizes.values()), default=0) * 64
    return np.where(is_smooth & (slope > 8 * np.abs(value)), slope * max(units, default=0), 0)


def comparable(
    name: str, value: NDArray[Any], expected: NDArray[Any], is_uniform: bool
) -> NDArray[Any]:
    """In the shape and type of `expected`. A number that stands for all meets the worst."""
    with np.errstate(all="ignore"):
        if is_uniform:
            value = value.flat[np.abs(np.subtract(value, expected.item(), dtype=complex)).argmax()]
        elif np.squeeze(value).shape != np.squeeze(expected).shape:
            raise InputError(f"{name} has shape {value.shape}, expected {expected.shape}")
        if np.iscomplexobj(value) and expected.dtype.kind != "c":
            raise InputError(f"{name} is complex, but its expected value is not. Add 0j to that")
        converted = np.asarray(value).astype(expected.dtype, order="C")
        if not is_inexact(expected.dtype) and np.any(converted != value):
            raise InputError(f"{name} is not a whole number, but its expected value is")
    return converted.reshape(expected.shape)
