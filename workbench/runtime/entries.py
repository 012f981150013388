"""Launches of kernels whose compiler, and not the template, chose the block and the arguments."""

import math
from typing import Any

from .backends.protocols import Call, Compiled, Entry
from .binding import BoundPlan, Buffer
from .tensor_maps import TensorMap, with_elements


def with_scratch(bound: BoundPlan, compiled: Compiled) -> BoundPlan:
    """With a buffer for the working memory that the compiler asks for, if it does."""
    entries = [(compiled.entries.get(launch.kernel), launch) for launch in bound.launches]
    needs = (e.scratch_bytes * e.cluster * math.prod(own.global_size) for e, own in entries if e)
    if not (nbytes := max(needs, default=0)):
        return bound
    scratch = Buffer("scratch", (nbytes,), "uint8", bound.launches[0].where)
    return bound._replace(buffers=bound.buffers | {Entry.SCRATCH: scratch})


def arranged(call: Call, compiled: Compiled) -> Call:
    """From a grid of programs, and one argument for each parameter, to what the binary takes."""
    entry, parameters = compiled.entries[call.kernel], compiled.kernels[call.kernel]
    given = {p.name: argument for p, argument in zip(parameters, call.arguments, strict=True)}

    def argument(source: str, nbytes: int) -> Any:
        if source == Entry.SCRATCH and entry.scratch_bytes:
            return source
        name, *part = source.split(" ")
        if not isinstance(value := given.get(name, bytes(nbytes)), TensorMap):
            return value
        if not part:
            box, swizzle = entry.boxes[name]
            return with_elements(value._replace(box=tuple(box), swizzle=swizzle), value.itemsize)
        if part == ["base"]:
            return value.buffer
        numbers = value.shape if part[0] == "extent" else value.strides
        return numbers[int(part[1])].to_bytes(nbytes, "little")

    first, *rest = call.global_size
    return call._replace(
        global_size=(first * entry.cluster * entry.threads, *rest),
        local_size=(entry.threads, *[1] * len(rest)),
        arguments=tuple(argument(*pair) for pair in entry.passed),
        shared_bytes=entry.shared_bytes,
        cluster=(entry.cluster,) if entry.cluster > 1 else (),
        cooperative=entry.cooperative,
    )
