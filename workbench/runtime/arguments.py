"""From a binding and a compiled signature to the calls that a driver launches.

The tuner and the production runtime both launch what `link` returns.
"""

import math
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .abilities import check_abilities
from .backends.protocols import Call, Compiled, Entry, LocalMemory, Memory, Parameter, Queue
from .binding import COOPERATION, BoundPlan, Launch
from .entries import arranged, with_scratch
from .errors import TemplateError, suggest
from .languages.protocols import CLUSTERS
from .members import filled, members_of, scalar_fields
from .packing import packed
from .registry import only_in
from .structs import aliased, numpy_type, struct_type
from .tensor_maps import MAP_BYTES, TensorMap, with_elements

Types = dict[str, np.dtype[Any]]


class Executable(NamedTuple):
    """One configuration at one point, lacking only the memory of its buffers."""

    bound: BoundPlan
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

    def nbytes(self, name: str) -> int:
        """On the device."""
        return _nbytes(self.bound, self.types, name)

    def enqueue(self, queue: Queue, program: Any, memory: Mapping[str, Memory]) -> None:
        """Queue one run. `program` is what that queue made of `compiled`."""
        for call in self.calls:
            queue.launch(program, call, memory)


def _nbytes(bound: BoundPlan, types: Types, name: str) -> int:
    return math.prod(bound.stored_shape(name)) * types[name].itemsize


def link(bound: BoundPlan, compiled: Compiled) -> Executable:
    """Match the directives to the kernels' parameters."""
    bound = with_scratch(bound, compiled)
    maps = _passed_maps(bound, compiled)
    types = _buffer_types(bound, compiled, maps)
    calls = _calls(bound, compiled, types)
    scratch = _scratch_bytes(bound, compiled, types, maps)
    tables = _tables(bound, compiled, maps)
    if zeroed := _zeroed_bytes(bound, types, scratch, tables):
        calls[0] = calls[0]._replace(zeroed=zeroed)
    return Executable(bound, compiled, calls, types, scratch, tables)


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


def _element(parameter: Parameter, bound: BoundPlan, launch: Launch) -> np.dtype[Any]:
    if name := bound.types.get(parameter.type_name.removeprefix("struct ")):
        return numpy_type(name)
    if bound.types and (parameter.lanes == 2 or not parameter.scalar):
        # A name that stands for one of several types, all of which have been stated alike.
        meant = {*map(bound.types.get, aliased(bound.build.source, parameter.type_name))}
        if len(meant) == 1 and (name := meant.pop()):
            return numpy_type(name)
    if name := parameter.scalar:
        return numpy_type(name)
    if parameter.layout:
        return struct_type(parameter.layout)
    raise TemplateError(
        f"The compiler can't tell what '{parameter.name}' ({parameter.type_name}) holds. A struct "
        "may have numbers, vectors, arrays and structs as fields, but no pointer, union, "
        "bit-field, base class or #if. In C++, an arg can fill any struct by its fields' names: "
        "dict(x=x, n=n). To pass it as plain numbers, add, for example: "
        f"#pragma wb type {parameter.type_name.removeprefix('struct ')} = float32",
        launch.where,
    )


def _parameters(bound: BoundPlan, compiled: Compiled) -> Iterator[tuple[str, Parameter, Launch]]:
    """Each launch's parameters, with the name of the buffer or tensor map that would feed each.

    The named fields of a struct, and the variables that inputs fill, count as parameters.
    """
    for launch in bound.launches:
        for parameter in compiled.kernels[_kernel_name(launch, compiled)]:
            name = launch.buffers.get(parameter.name, parameter.name)
            if fields := bound.structs.get(name):
                for path, (_, member) in members_of(parameter).items():
                    text = fields.texts.get(path, "")
                    if path in fields.buffers if member.space != "value" else text.isidentifier():
                        yield text, member._replace(name=text), launch
            if not parameter.members:
                yield name, parameter, launch
    for _, described, _ in compiled.variables:
        if described.name in bound.buffers and described.name in compiled.build.filled:
            yield described.name, described, bound.launches[0]


def pointers(bound: BoundPlan, compiled: Compiled) -> list[tuple[str, Parameter, Launch]]:
    """The same for the pointers alone."""
    return [found for found in _parameters(bound, compiled) if found[1].space != "value"]


def _takes_map(name: str, parameter: Parameter, bound: BoundPlan, launch: Launch) -> bool:
    return name in bound.maps and parameter.name not in launch.scalars


def _passed_maps(bound: BoundPlan, compiled: Compiled) -> list[TensorMap]:
    """Those that some launch takes. Only a `CUtensorMap` takes one, and it takes nothing else."""
    found = []
    for name, parameter, launch in _parameters(bound, compiled):
        own, is_value = parameter.name, parameter.space == "value"
        if _takes_map(name, parameter, bound, launch):
            if not is_value or parameter.nbytes != MAP_BYTES:
                raise TemplateError(
                    f"'{name}' is a tensor map, which is passed by value. Declare the "
                    f"parameter as: const __grid_constant__ CUtensorMap {own}",
                    launch.where,
                )
            found.append(bound.maps[name])
        elif is_value and parameter.is_tensor_map and "CUtensorMap" not in bound.types:
            raise TemplateError(
                f"The kernel's parameter '{own}' has no tensor map. Add, for example: "
                f"#pragma wb arg {own} = tensor_map(A, box=(64, 64), swizzle=128)",
                launch.where,
            )
    return [described for described in found if described]


def scalar_types(executable: Executable) -> Types:
    """The element type of each by-value parameter that takes the scalar of its own name."""
    bound = executable.bound
    found: Types = {}
    for name, parameter, launch in _parameters(bound, executable.compiled):
        if name in bound.structs:
            found |= dict(scalar_fields(parameter, bound.structs[name]))
        elif parameter.space == "value" and name not in (*launch.scalars, *bound.maps):
            found[parameter.name] = _element(parameter, bound, launch)
    return found


def _refuse_images(bound: BoundPlan, compiled: Compiled) -> None:
    for _, parameter, launch in _parameters(bound, compiled):
        if re.fullmatch(r"image[123]d\w*_t|sampler_t", parameter.type_name):
            raise TemplateError(
                f"'{parameter.name}' has the type {parameter.type_name}, but images and "
                "samplers can't be parameters. Pass the pixels as a __global buffer.",
                launch.where,
            )


def _buffer_types(bound: BoundPlan, compiled: Compiled, maps: list[TensorMap]) -> Types:
    """The element type of each buffer that a launch uses or whose type is stated."""
    _refuse_images(bound, compiled)
    types = {name: numpy_type(b.stated_type) for name, b in bound.buffers.items() if b.stated_type}
    for name, parameter, launch in pointers(bound, compiled):
        if name in bound.absent:
            continue
        if name not in bound.buffers:
            role = "scratch" if parameter.space == "local" else "in" if parameter.const else "out"
            raise TemplateError(
                f"The kernel's parameter '{name}' has no buffer. "
                f"Add, for example: #pragma wb {role} {name}[n]",
                launch.where,
            )
        buffer = bound.buffers[name]
        if parameter.space == "local" and buffer.role != "scratch":
            raise TemplateError(f"'{name}' is local memory: declare it as scratch.", buffer.where)
        if name not in types:
            types[name] = _element(parameter, bound, launch)
    for name in (described.buffer for described in maps if described.buffer not in types):
        raise TemplateError(
            f"Kernels take '{name}' only through a tensor map, which doesn't tell its type. "
            f"State it, as in: {bound.buffers[name].role} {name}[…]: float16",
            bound.buffers[name].where,
        )
    for name, buffer in bound.buffers.items():
        if name not in types and buffer.role != "scratch":
            known = [pointer[0] for pointer in pointers(bound, compiled)]
            reason = f"No launched kernel takes a buffer '{name}'. {suggest(name, known)}"
            if re.search(rf"\b__constant__\b[^;(]*\b{name}\b", compiled.build.source):
                reason = f"'{name}' is a __constant__ variable, so it can only be declared in."
            raise TemplateError(reason, buffer.where)
    return types


def _tables(bound: BoundPlan, compiled: Compiled, maps: list[TensorMap]) -> frozenset[str]:
    used = [pointer for pointer in pointers(bound, compiled) if pointer[0] in bound.buffers]
    tables = frozenset(name for name, parameter, _ in used if parameter.space == "table")
    for name, parameter, _ in used:
        role, shape, _, where = bound.buffers[name]
        if name in tables and name in bound.layouts:
            raise TemplateError(f"'{name}' is a table of pointers, so it can't be prepared.", where)
        if name in tables and (parameter.space != "table" or role == "scratch" or len(shape) < 2):
            raise TemplateError(
                f"A kernel takes '{name}' as a table of pointers, so all must, and it must be "
                f"declared in, out or inout with the table's length first: {name}[count, …].",
                where,
            )
    for described in (described for described in maps if described.buffer in tables):
        raise TemplateError(
            f"A kernel takes '{described.buffer}' as a table of pointers, but a tensor map needs "
            "one piece of memory. Give the kernel a plain pointer.",
            described.where,
        )
    return tables


def _scratch_bytes(
    bound: BoundPlan, compiled: Compiled, types: Types, maps: list[TensorMap]
) -> dict[str, int]:
    """The size of each scratch buffer that needs device memory."""
    used = [name for name, taker, _ in pointers(bound, compiled) if taker.space != "local"]
    return {
        name: bound.buffers[name].nbytes(types[name])
        for name in (*used, *(described.buffer for described in maps), Entry.SCRATCH)
        if name in types and bound.buffers[name].role == "scratch"
    }


def _zeroed_bytes(
    bound: BoundPlan, types: Types, scratch: dict[str, int], tables: frozenset[str]
) -> tuple[tuple[str, int], ...]:
    found = []
    for name in bound.zeroed:
        role, _, _, where = buffer = bound.buffers[name]
        if name in tables or (role == "scratch" and name not in scratch):
            if name not in types:  # no launch of this configuration takes it
                continue
            kind = "a table of pointers" if name in tables else "local memory"
            raise TemplateError(f"'{name}' is {kind}, which only a kernel can set to 0.", where)
        found.append((name, buffer.nbytes(types[name])))
    return tuple(found)


def _variables(
    bound: BoundPlan, compiled: Compiled, types: Types, kernel: str, launch: Launch
) -> Iterator[tuple[str, str, int]]:
    for symbol, described, _ in (each for each in compiled.variables if kernel in each.readers):
        name, room = described.name, described.nbytes
        if name not in compiled.build.filled or name not in bound.buffers:
            raise TemplateError(
                f"{kernel} reads the __constant__ variable '{name}', which nothing fills. "
                f"Declare it as an input, with its shape: #pragma wb in {name}[…]",
                launch.where,
            )
        if (nbytes := _nbytes(bound, types, name)) > room:
            reason = f"'{name}' has {nbytes:,} bytes here, but its __constant__ variable {room:,}."
            raise TemplateError(reason, bound.buffers[name].where)
        yield symbol, name, nbytes


def _calls(bound: BoundPlan, compiled: Compiled, types: Types) -> list[Call]:
    def argument(parameter: Parameter, launch: Launch) -> Any:
        name = launch.buffers.get(parameter.name, parameter.name)
        if parameter.space == "value" and (fields := bound.structs.get(name)):
            element = partial(_element, bound=bound, launch=launch)
            return filled(parameter, fields, bound, compiled, element)
        if parameter.members == "[]":
            return bytes(parameter.nbytes)
        if _takes_map(name, parameter, bound, launch):
            if (described := bound.maps[name]) is None:
                return bytes(MAP_BYTES)
            return with_elements(described, types[described.buffer].itemsize)
        if parameter.space == "value":
            value = launch.scalars.get(parameter.name, bound.scalars.get(parameter.name))
            if value is None:
                raise TemplateError(
                    f"The kernel's parameter '{parameter.name}' has no value. "
                    f"Add: #pragma wb arg {parameter.name} = …",
                    launch.where,
                )
            return packed(parameter, value, _element(parameter, bound, launch))
        if name in bound.absent:
            return None
        if parameter.space == "local":
            return LocalMemory(bound.buffers[name].nbytes(types[name]))
        return name

    result = []
    for launch in bound.launches:
        kernel = _kernel_name(launch, compiled)
        names = [parameter.name for parameter in compiled.kernels[kernel]]
        for name in (*launch.buffers, *launch.scalars):
            if name not in names and not launch.has_programs:
                hint = suggest(name, [*names, "local", "block", *COOPERATION])
                if name in COOPERATION:
                    hint = only_in(CLUSTERS)
                raise TemplateError(f"{kernel} has no parameter '{name}'. {hint}", launch.where)
        arguments = tuple(argument(parameter, launch) for parameter in compiled.kernels[kernel])
        call = Call(
            kernel,
            launch.global_size,
            launch.local_size,
            arguments,
            launch.shared_bytes,
            cluster=launch.cluster,
            cooperative=kernel in compiled.cooperative
            if launch.cooperative is None
            else launch.cooperative,
            variables=tuple(_variables(bound, compiled, types, kernel, launch)),
        )
        if compiled.entries:
            call = arranged(call, compiled)
        if not launch.has_programs:
            check_abilities(launch, call, compiled)
        result.append(call)
    return result
