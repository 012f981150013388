"""From a binding and a compiled signature to the calls that a back end launches.

The tuner and the production runtime both launch what `link` returns.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .backend import Call, Compiled, LocalMemory, Parameter
from .binding import Binding, Launch
from .errors import InputError, TemplateError, suggest

Types = dict[str, np.dtype[Any]]


class Executable(NamedTuple):
    """One configuration at one point, lacking only the memory of its buffers."""

    binding: Binding
    compiled: Compiled
    calls: list[Call]
    types: Types
    #: Bytes of device memory for each scratch buffer.
    scratch: dict[str, int]
    #: Buffers that kernels take as a table of pointers, one to each slice of the first axis.
    tables: frozenset[str]

    @property
    def local_bytes(self) -> int:
        """The most local memory that a launch may need."""
        own = self.compiled.resources.get("local_bytes", 0)
        return own + max(call.local_bytes for call in self.calls)


def link(binding: Binding, compiled: Compiled) -> Executable:
    """Match the directives to the kernels' parameters."""
    types = _buffer_types(binding, compiled)
    calls = _calls(binding, compiled, types)
    scratch = _scratch_bytes(binding, compiled, types)
    return Executable(binding, compiled, calls, types, scratch, _tables(binding, compiled))


def numpy_type(name: str) -> np.dtype[Any]:
    """The dtype called `name` by NumPy or by ml_dtypes (bfloat16, float8_e4m3fn, …)."""
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        extended: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return extended
    return np.dtype(name)


def _kernel_name(launch: Launch, compiled: Compiled) -> str:
    names = list(compiled.kernels)
    if launch.kernel in names:
        return launch.kernel
    if launch.kernel:
        reason = f"The source has no kernel '{launch.kernel}'. {suggest(launch.kernel, names)}"
    elif len(names) == 1:
        return names[0]
    elif names:
        reason = (
            f"Say which kernel to launch, as in 'launch {names[0]}: …'. Found: {', '.join(names)}."
        )
    else:
        reason = "The source has no kernel to launch."
    raise TemplateError(reason, launch.where)


def _element(parameter: Parameter, binding: Binding, launch: Launch) -> np.dtype[Any]:
    if name := binding.types.get(parameter.type_name) or parameter.scalar:
        return numpy_type(name)
    raise TemplateError(
        f"The compiler can't tell what '{parameter.name}' ({parameter.type_name}) holds. "
        f"Add, for example: #pragma wb type {parameter.type_name} = float32",
        launch.where,
    )


def _pointers(binding: Binding, compiled: Compiled) -> list[tuple[str, Parameter, Launch]]:
    return [
        (launch.buffers.get(parameter.name, parameter.name), parameter, launch)
        for launch in binding.launches
        for parameter in compiled.kernels[_kernel_name(launch, compiled)]
        if parameter.space != "value"
    ]


def _buffer_types(binding: Binding, compiled: Compiled) -> Types:
    """The element type of each buffer that a launch uses or whose type is stated."""
    types = {
        name: numpy_type(b.stated_type) for name, b in binding.buffers.items() if b.stated_type
    }
    for name, parameter, launch in _pointers(binding, compiled):
        if name in binding.absent:
            continue
        if name not in binding.buffers:
            role = "scratch" if parameter.space == "local" else "in" if parameter.const else "out"
            raise TemplateError(
                f"The kernel's parameter '{name}' has no buffer. "
                f"Add, for example: #pragma wb {role} {name}[n]",
                launch.where,
            )
        buffer = binding.buffers[name]
        if parameter.space == "local" and buffer.role != "scratch":
            raise TemplateError(f"'{name}' is local memory: declare it as scratch.", buffer.where)
        if name not in types:
            types[name] = _element(parameter, binding, launch)
    for name, buffer in binding.buffers.items():
        if name not in types and buffer.role != "scratch":
            known = [pointer[0] for pointer in _pointers(binding, compiled)]
            reason = f"No launched kernel takes a buffer '{name}'. {suggest(name, known)}"
            raise TemplateError(reason, buffer.where)
    return types


def _tables(binding: Binding, compiled: Compiled) -> frozenset[str]:
    used = [pointer for pointer in _pointers(binding, compiled) if pointer[0] in binding.buffers]
    tables = frozenset(name for name, parameter, _ in used if parameter.space == "table")
    for name, parameter, _ in used:
        role, shape, _, where = binding.buffers[name]
        if name in tables and (parameter.space != "table" or role == "scratch" or len(shape) < 2):
            raise TemplateError(
                f"A kernel takes '{name}' as a table of pointers, so all must, and it must be "
                f"declared in, out or inout with the table's length first: {name}[count, …].",
                where,
            )
    return tables


def _scratch_bytes(binding: Binding, compiled: Compiled, types: Types) -> dict[str, int]:
    """The size of each scratch buffer that needs device memory."""
    return {
        name: math.prod(binding.buffers[name].shape) * types[name].itemsize
        for name, parameter, _ in _pointers(binding, compiled)
        if name in types and binding.buffers[name].role == "scratch" and parameter.space != "local"
    }


def _scalar(parameter: Parameter, value: Any, dtype: np.dtype[Any]) -> bytes:
    """The bytes of a by-value argument. A value that would change on the way is refused."""
    lanes = parameter.lanes
    if dtype.kind == "c":
        lanes = max(lanes // 2, 1)
    if parameter.nbytes:
        lanes, rest = divmod(parameter.nbytes, dtype.itemsize)
        if rest:
            raise InputError(
                f"The argument {parameter.name} has {parameter.nbytes} bytes, which is no whole "
                f"number of {dtype}. Correct the type directive for {parameter.type_name}."
            )
    items = (
        list(value)
        if isinstance(value, (tuple, list, np.ndarray)) and np.ndim(value)
        else [value] * lanes
    )
    problem = (
        f"The argument {parameter.name} = {value!r} doesn't fit its type, {parameter.type_name}"
    )
    if len(items) != lanes or any(isinstance(item, str) for item in items):
        raise InputError(f"{problem}.")
    try:
        if dtype.kind != "c" and any(np.iscomplexobj(item) for item in items):
            raise ValueError
        if dtype.kind in "iu":
            if any(item != int(item) for item in items):
                raise ValueError
            items = [int(item) for item in items]
        # In OpenCL, a three-lane vector is as large as one of four.
        padding = [0] * (lanes == 3 and not parameter.nbytes)
        with np.errstate(over="raise"):
            return np.array(items + padding, dtype).tobytes()
    except (ArithmeticError, TypeError, ValueError):
        raise InputError(f"{problem} ({dtype}).") from None


def _calls(binding: Binding, compiled: Compiled, types: Types) -> list[Call]:
    def argument(parameter: Parameter, launch: Launch) -> Any:
        if parameter.space == "value":
            value = launch.scalars.get(parameter.name, binding.scalars.get(parameter.name))
            if value is None:
                raise TemplateError(
                    f"The kernel's parameter '{parameter.name}' has no value. "
                    f"Add: #pragma wb arg {parameter.name} = …",
                    launch.where,
                )
            return _scalar(parameter, value, _element(parameter, binding, launch))
        name = launch.buffers.get(parameter.name, parameter.name)
        if name in binding.absent:
            return None
        if parameter.space == "local":
            return LocalMemory(math.prod(binding.buffers[name].shape) * types[name].itemsize)
        return name

    result = []
    for launch in binding.launches:
        kernel = _kernel_name(launch, compiled)
        names = [parameter.name for parameter in compiled.kernels[kernel]]
        for name in (*launch.buffers, *launch.scalars):
            if name not in names:
                hint = suggest(name, [*names, "local", "block"])
                raise TemplateError(f"{kernel} has no parameter '{name}'. {hint}", launch.where)
        arguments = tuple(argument(parameter, launch) for parameter in compiled.kernels[kernel])
        result.append(
            Call(kernel, launch.global_size, launch.local_size, arguments, launch.shared_bytes)
        )
    return result
