"""The `expect` lines whose left side is a function of what the kernels wrote."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.errors import InputError, TemplateError
from ...runtime.plan import Directive, Scope
from . import python
from .inputs import Spec, as_array
from .numbers import is_inexact, part_type


def function_lines(scope: Scope) -> dict[str, Directive]:
    """Those that apply, by their names."""
    lines = (line for line in scope.plan.of("expect") if line.settings)
    return {line.name: line for line in lines if scope.holds(line)}


def left_reads(line: Directive) -> list[str]:
    return line.settings.get("reads", "").split()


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


def left_value(line: Directive, scope: Scope, given: Mapping[str, Any]) -> NDArray[Any]:
    """Raises `InputError` if these results give it none, as an index out of range does."""
    try:
        value = python.evaluate(line._replace(values=(line.name,)), scope, given)
    except TemplateError as error:
        raise InputError(error.reason.removeprefix("expect ").rstrip(".")) from None
    return as_array(line.name, value)


def comparable(
    name: str, value: NDArray[Any], expected: NDArray[Any], is_uniform: bool
) -> NDArray[Any]:
    """In the shape and type of `expected`. A number that stands for all meets the worst."""
    with np.errstate(all="ignore"):
        if is_uniform and not value.size:
            return expected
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
