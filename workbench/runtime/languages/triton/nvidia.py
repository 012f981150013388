"""Triton's kernels built ahead of time, in the form that the CUDA queue launches."""

import io
import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...backends.protocols import Compiled, Entry
from ...errors import BuildError
from ...structs import numpy_type
from ...tensor_maps import MAP_BYTES
from ..protocols import Build
from .frontend import compile_instance
from .instances import ALIGNMENT, DESCRIPTOR, Instance
from .signatures import NUMPY_TYPES

_WARP = 32
#: Attributes in a cubin's `.nv.info` sections, and the format whose values have a length.
_PARAMETER, _LARGE_PARAMETER, _REGISTERS, _STACK, _SIZED = 0x17, 0x45, 0x2F, 0x11, 4
_SWIZZLES = (0, 32, 64, 128)


def _attributes(cubin: bytes, section: str) -> Iterator[tuple[int, bytes]]:
    from elftools.elf.elffile import ELFFile

    found = ELFFile(io.BytesIO(cubin)).get_section_by_name(section)
    data, at = found.data() if found else b"", 0
    while at < len(data):
        form, attribute, length = struct.unpack_from("<BBH", data, at)
        length *= form == _SIZED
        yield attribute, data[at + 4 : at + 4 + length]
        at += 4 + length


def parameter_bytes(cubin: bytes, symbol: str) -> list[int]:
    """The size of each parameter, as the binary tells the driver."""
    sizes = {}
    for attribute, value in _attributes(cubin, f".nv.info.{symbol}"):
        if attribute in (_PARAMETER, _LARGE_PARAMETER):
            _, ordinal, _, packed = struct.unpack("<IHHI", value)
            sizes[ordinal] = packed >> 18 if attribute == _PARAMETER else packed & 0xFFFF
    return [sizes[ordinal] for ordinal in sorted(sizes)]


def _most(cubin: bytes, wanted: int) -> int:
    found = (value for attribute, value in _attributes(cubin, ".nv.info") if attribute == wanted)
    return max((int(struct.unpack("<II", value)[1]) for value in found), default=0)


def _passed(instance: Instance, has_maps: bool) -> Iterator[tuple[str, int]]:
    """As `Entry.passed` names them, each with its bytes. Older cards get descriptors in parts."""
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


def _entry(instance: Instance, built: Any, start: int) -> Entry:
    about, cubin = built.metadata, built.asm["cubin"]
    maps = getattr(about, "tensordesc_meta", None) or []
    passed = [*_passed(instance, bool(maps))]
    refusal = ""
    if (theirs := parameter_bytes(cubin, about.name)) != [nbytes for _, nbytes in passed]:
        refusal = f"this Triton gave it parameters of {theirs} bytes, which were not foreseen"
    elif about.profile_scratch_size or about.global_scratch_align > 256:
        refusal = "it needs scratch memory of a kind that only Triton's own launch provides"
    elif any(each["fp4_padded"] or each.get("is_im2col") for each in maps):
        refusal = "it has a descriptor for padded FP4 or for im2col"
    elif maps and re.search(r"cp\.reduce\.async\.bulk\.tensor", built.asm["ptx"]):
        refusal = "it reduces through a host descriptor. Make that with tl.make_tensor_descriptor"
    if refusal:
        raise BuildError(f"error: {instance.function} can't be launched: {refusal}.")
    names = (name for name, kind in instance.types.items() if kind.startswith(DESCRIPTOR))
    return Entry(
        span=[start, start + len(cubin)],
        threads=_WARP * about.num_warps,
        shared_bytes=about.shared,
        cluster=about.num_ctas,
        cooperative=bool(about.launch_cooperative_grid),
        scratch_bytes=about.global_scratch_size,
        alignment=ALIGNMENT,
        registers=_most(cubin, _REGISTERS),
        stack_bytes=_most(cubin, _STACK),
        passed=[[*pair] for pair in passed],
        boxes={
            name: [[*each["block_size"]], _SWIZZLES[each["swizzle"]]]
            for name, each in zip(names, maps, strict=False)
        },
    )


def compile_for(build: Build, capability: int) -> Compiled:
    binary, assembly, intermediate = b"", "", ""
    kernels, symbols, entries = {}, {}, {}
    for instance in map(Instance.from_json, build.kernels):
        built, name = compile_instance(build.source, instance, capability), instance.kernel
        kernels[name], symbols[name] = instance.parameters(), built.metadata.name
        entries[name] = _entry(instance, built, len(binary))
        binary += built.asm["cubin"]
        assembly += built.asm["ptx"]
        intermediate += built.asm["ttgir"]
    resources = {
        "registers": max((entry.registers for entry in entries.values()), default=0),
        "local_bytes": 0,  # all its shared memory is dynamic
        "spills": max((entry.stack_bytes for entry in entries.values()), default=0),
    }
    rest = assembly, symbols, (), entries, intermediate
    return Compiled(build, binary, kernels, {}, "", resources, *rest)
