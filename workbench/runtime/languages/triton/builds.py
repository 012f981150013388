"""Triton's kernels built ahead of time, in the form that a stream launches."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...backends.protocols import Compiled, Entry
from ...errors import BuildError
from ...structs import numpy_type
from ...tensor_maps import MAP_BYTES
from ..protocols import Build
from . import cubin
from .frontend import AMD, compile_instance
from .instances import ALIGNMENT, DESCRIPTOR, Instance
from .signatures import NUMPY_TYPES

_SWIZZLES = (0, 32, 64, 128)


def _passed(instance: Instance, has_maps: bool) -> Iterator[tuple[str, int]]:
    """As `Entry.passed` names them, each with its bytes. Without maps, descriptors go in parts."""
    from triton.tools.tensor_descriptor import TensorDescriptor

    flags = 1 + ("round_f32_to_tf32" in TensorDescriptor.__dataclass_fields__)
    for name, kind in instance.types.items():
        if kind.startswith(DESCRIPTOR):
            axes = range(kind.count(",") + 1)
            strides = [(f"{name} stride {axis}", 8) for axis in axes]
            if has_maps:
                yield name, MAP_BYTES
            else:
                yield f"{name} base", 8
                yield from (*((f"{name} extent {axis}", 8) for axis in axes), *strides)
                yield from [("", 1)] * flags
            yield from (*((f"{name} extent {axis}", 4) for axis in axes), *strides)
        elif name not in instance.constants:
            element = np.dtype("u8") if kind.startswith("*") else numpy_type(NUMPY_TYPES[kind])
            yield name, element.itemsize
    yield from ((Entry.SCRATCH, 8), ("", 8))  # the second is for a profiler


def _described(built: Any) -> tuple[list[int], int, int]:
    """By the binary itself: the size of each parameter, and a thread's registers and stack."""
    if built.metadata.target.backend != AMD:
        return cubin.parameter_bytes(built.kernel, built.metadata.name), *cubin.usage(built.kernel)
    from ...backends.hip import code_object

    kernel = code_object.kernels(built.kernel)[built.metadata.name]
    return kernel.parameter_bytes, kernel.registers, kernel.stack_bytes


def _entry(instance: Instance, built: Any, start: int) -> Entry:
    about, (theirs, registers, stack_bytes) = built.metadata, _described(built)
    maps = getattr(about, "tensordesc_meta", None) or []
    passed = [*_passed(instance, bool(maps))]
    refusal = ""
    if theirs != [nbytes for _, nbytes in passed]:
        refusal = f"this Triton gave it parameters of {theirs} bytes, which were not foreseen"
    elif about.profile_scratch_size or getattr(about, "global_scratch_align", 0) > 256:
        refusal = "it needs scratch memory of a kind that only Triton's own launch provides"
    elif any(each["fp4_padded"] or each.get("is_im2col") for each in maps):
        refusal = "it has a descriptor for padded FP4 or for im2col"
    elif maps and re.search(r"cp\.reduce\.async\.bulk\.tensor", built.asm["ptx"]):
        refusal = "it reduces through a host descriptor. Make that with tl.make_tensor_descriptor"
    if refusal:
        raise BuildError(f"error: {instance.function} can't be launched: {refusal}.")
    names = (name for name, kind in instance.types.items() if kind.startswith(DESCRIPTOR))
    return Entry(
        span=[start, start + len(built.kernel)],
        threads=about.target.warp_size * about.num_warps,
        shared_bytes=about.shared,
        cluster=about.num_ctas,
        cooperative=bool(about.launch_cooperative_grid),
        scratch_bytes=getattr(about, "global_scratch_size", 0),
        alignment=ALIGNMENT,
        registers=registers,
        stack_bytes=stack_bytes,
        passed=[[*pair] for pair in passed],
        boxes={
            name: [[*each["block_size"]], _SWIZZLES[each["swizzle"]]]
            for name, each in zip(names, maps, strict=False)
        },
    )


def compile_for(build: Build, architecture: int | str) -> Compiled:
    """For a compute capability such as 90, or a name such as gfx942."""
    binary, assembly, intermediate = b"", "", ""
    kernels, symbols, entries = {}, {}, {}
    for instance in map(Instance.from_json, build.kernels):
        built, name = compile_instance(build.source, instance, architecture), instance.kernel
        kernels[name], symbols[name] = instance.parameters(), built.metadata.name
        entries[name] = _entry(instance, built, len(binary))
        binary += built.kernel
        assembly += built.asm["ptx" if isinstance(architecture, int) else "amdgcn"]
        intermediate += built.asm["ttgir"]
    resources = {
        "registers": max((entry.registers for entry in entries.values()), default=0),
        "local_bytes": 0,  # all its shared memory is dynamic
        "spills": max((entry.stack_bytes for entry in entries.values()), default=0),
    }
    rest = assembly, symbols, (), entries, intermediate
    return Compiled(build, binary, kernels, {}, "", resources, *rest)
