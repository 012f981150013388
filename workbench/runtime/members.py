"""Structs that an `arg` fills field by field, which may hold the addresses of buffers."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .backends.protocols import Addressed, Compiled, Parameter
from .binding import BoundPlan, Fields
from .comments import without_comments
from .errors import InputError, TemplateError
from .packing import packed
from .structs import struct_type


def members_of(parameter: Parameter) -> dict[str, tuple[int, Parameter]]:
    """Each field that was asked about, with its offset, as if it were a parameter."""
    rows = json.loads(parameter.members or "[]")
    return {row[1]: (row[0], Parameter(*row[1:])) for row in rows}


def scalar_fields(parameter: Parameter, fields: Fields) -> Iterator[tuple[str, np.dtype[Any]]]:
    """The names that stand alone as a field's value, with that field's type."""
    for path, text in fields.texts.items():
        if parameter.layout:
            dtype = struct_type(parameter.layout)
            for name in path.split("."):
                dtype = dtype[name].base
            yield text, dtype


def _nested(scalars: dict[str, Any]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    for path, value in scalars.items():
        *outer, last = path.split(".")
        level = whole
        for name in outer:
            level = level.setdefault(name, {})
        level[last] = value
    return whole


def _check_given(parameter: Parameter, fields: Fields, compiled: Compiled) -> None:
    """A field that is left out is zero, as in C. One that the kernel plainly reads is a slip."""
    code = without_comments(compiled.build.source)
    others = re.findall(rf"\b{re.escape(parameter.type_name)}\s*(?:const\s*)?&\s*(\w+)", code)
    names = "|".join({parameter.name, *others})
    for owner, read in re.findall(
        rf"(?<![\w.>])({names})((?:\.\w+)++)(?!\s*(?:\(|<[\w:, ]+>\s*\(|=[^=]))", code
    ):
        is_given = (
            f"{read}.".startswith(f".{p}.") or f".{p}".startswith(f"{read}.") for p in fields.texts
        )
        if not any(is_given) and not read.endswith(".template"):
            raise TemplateError(
                f"The source reads {owner}{read}, which has no value. Add "
                f"{read.split('.')[-1]}=… to the dict.",
                fields.where,
            )


def filled(
    parameter: Parameter,
    fields: Fields,
    bound: BoundPlan,
    compiled: Compiled,
    element: Callable[[Parameter], np.dtype[Any]],
) -> bytes | Addressed:
    """The argument. `element` tells the type of a field's numbers."""
    if not parameter.members:
        for path in fields.buffers:
            raise TemplateError(
                f"{parameter.name}.{path} can't hold a buffer's address. Only a pointer in a C++ "
                "struct can, so pass the buffer as a parameter.",
                fields.where,
            )
        return packed(parameter, _nested(fields.scalars), element(parameter))
    _check_given(parameter, fields, compiled)
    data, addresses = bytearray(parameter.nbytes), []
    for path, (offset, member) in members_of(parameter).items():
        if path not in fields.texts:
            continue
        named = member._replace(name=f"{parameter.name}.{path}")
        is_pointer, buffer = member.space != "value", fields.buffers.get(path)
        if is_pointer != bool(buffer) and (buffer or fields.scalars[path] != 0):
            wanted = "a buffer's name, or 0" if is_pointer else "a number"
            raise InputError(f"{named.name} takes {wanted}, and not {fields.texts[path]}.")
        if not is_pointer:
            value = packed(named, fields.scalars[path], element(named))
            data[offset : offset + len(value)] = value
        elif buffer and buffer not in bound.absent:
            addresses.append((offset, buffer))
    return Addressed(bytes(data), tuple(addresses))
