"""MFMA intrinsics, as calls that carry our own tables of layouts."""

import re
from functools import cache

import numpy as np

from ..matrix import Instruction, instructions
from ..runtime.errors import InputError
from .ir import leading_type

_FORMATS = "fp32 xf32 fp64 fp16 bf16 int8 int32 fp8 bf8 amd_fp8 amd_bf8".split()  # noqa: SIM905


@cache
def builtins_of(chip: str) -> dict[str, Instruction]:
    """By their `plain` names."""
    return {plain(each.builtin or ""): each for each in instructions(chip)}


def plain(name: str) -> str:
    """Equal for a builtin and its intrinsic."""
    return re.sub(r"^.*?amdgcn|[._]", "", name)


def definition(name: str, instruction: Instruction, arguments: list[str]) -> str:
    """A function of a site, A, B and C. Raises `InputError` for what isn't emulated."""
    if len(instruction.matrices) > 3:
        raise InputError("Sparse and scaled products are left out.")
    given = (int(argument.split()[-1]) for argument in arguments[3:])
    modifiers = dict(zip(("cbsz", "abid", "blgp"), given, strict=True))
    if instruction.a_type == "fp64" and modifiers["blgp"]:
        raise InputError("Negating by blgp is left out.")
    types = instruction.a_type, instruction.b_type, instruction.d_type
    numbers = [instruction.blocks, instruction.m, instruction.n, instruction.k]
    numbers += map(_FORMATS.index, types)
    for matrix in "ABD":
        layout = instruction.layout(matrix, **modifiers)
        slots = (32 * layout.register + layout.bit_lo) // layout.bits
        numbers += np.ravel(256 * layout.lane + slots).tolist()
    a, b, c = map(leading_type, arguments[:3])
    kept = "".join(
        f"  %{x}.at = alloca {kind}\n  store {kind} %{x}, ptr %{x}.at\n"
        f"  %{x}.field = getelementptr ptr, ptr %all, i32 {index}\n"
        f"  store ptr %{x}.at, ptr %{x}.field\n"
        for index, (x, kind) in enumerate(zip("abc", (a, b, c), strict=True))
    )
    table = f"[{len(numbers)} x i32] [{', '.join(f'i32 {number}' for number in numbers)}]"
    return (
        f"@{name}.table = internal constant {table}\n"
        f"define internal {c} @{name}(i32 %site, {a} %a, {b} %b, {c} %c) noinline {{\n"
        f"  %all = alloca [3 x ptr]\n{kept}"
        f"  call void @wb_product(i32 %site, ptr @{name}.table, ptr %all)\n"
        f"  %d = load {c}, ptr %c.at\n  ret {c} %d\n}}"
    )
