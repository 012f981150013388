"""Running matrix instructions on a card, to see whether it agrees with `workbench.matrix`.

Every register is filled with small whole numbers, whose sums are exact in every type. The layouts
say which matrices the registers then hold, and so which bits must come back in each lane.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import workbench as wb

from .. import matrix
from ..matrix.architectures import known_as
from ..runtime.devices import Device
from ..runtime.structs import numpy_type

_DTYPES = {
    "fp32": "float32",
    "tf32": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp8": "float8_e4m3fn",
    "bf8": "float8_e5m2",
    "int8": "int8",
    "int32": "int32",
}
#: The type of a and b in <workbench/mfma.h>, by their elements' type and their registers.
_MFMA_OPERANDS = {
    ("fp32", 1): "float",
    ("fp16", 2): "wb_u16x4",
    ("bf16", 1): "wb_u16x2",
    ("bf16", 2): "wb_u16x4",
}
#: The most registers that an operand takes.
_ROOM = 32
_KERNEL = """
#pragma wb in given[{cases}, {room}, {lanes}]
#pragma wb inout result[{cases}, {room}, {lanes}]
#pragma wb launch grid = {cases}, block = {lanes}
#include <workbench/mfma.h>
#include <workbench/mma.h>
#define LOAD(name, type, from, first, count) union {{ type value; uint word[count]; }} name; \\
    for (int r = 0; r < count; ++r) name.word[r] = from[mine + (first + r) * {lanes}];
#define STORE(count) for (int r = 0; r < count; ++r) result[mine + r * {lanes}] = d.word[r];
__kernel WB_GROUP({lanes}) void layouts(__global const uint *given, __global uint *result) {{
    WB_WAVE(wave, {lanes});
    const uint mine = get_group_id(0) * {room} * {lanes} + get_local_id(0);
    switch (get_group_id(0)) {{
{body}
    }}
}}
"""


class Case(NamedTuple):
    """One execution of one instruction."""

    instruction: matrix.Instruction
    modifiers: Mapping[str, int]
    #: The C types of a, b and d, each a union's `value`, and a statement that updates d.
    types: tuple[str, ...]
    statement: str
    #: For A, B and D: the `lane`, `register` and `bit_lo` of each element, under the modifiers.
    layouts: Sequence[Any]

    def __str__(self) -> str:
        shown = (f"{name}:{value}" for name, value in self.modifiers.items() if value)
        return " ".join((self.instruction.name, *shown))


def _registers(instruction: matrix.Instruction) -> list[int]:
    return [instruction.layout(name).registers for name in "ABD"]


def _layouts(instruction: matrix.Instruction, **modifiers: int) -> list[matrix.Layout]:
    return [instruction.layout(name, **modifiers) for name in "ABD"]


def mfma_case(instruction: matrix.Instruction, cbsz: int = 0, abid: int = 0, blgp: int = 0) -> Case:
    """A call through <workbench/mfma.h>."""
    a, _, d = _registers(instruction)
    operand = _MFMA_OPERANDS[instruction.a_type, a]
    name = str(instruction.builtin).replace("__builtin_amdgcn_", "wb_")
    call = f"d.value = {name}(a.value, b.value, d.value, {cbsz}, {abid}, {blgp}, wave);"
    modifiers = {"cbsz": cbsz, "abid": abid, "blgp": blgp}
    types = operand, operand, f"wb_f32x{d}"
    return Case(instruction, modifiers, types, call, _layouts(instruction, **modifiers))


def _mfma_cases(target: str) -> Iterator[Case]:
    """The header's instructions that the target has, with every value of every modifier."""
    for each in matrix.instructions(target):
        if each.sparse or (each.a_type, _registers(each)[0]) not in _MFMA_OPERANDS:
            continue
        sizes, patterns = each.modifiers.get("cbsz", (0,)), each.modifiers.get("blgp", (0,))
        broadcasts = [(cbsz, abid) for cbsz in sizes for abid in range(2**cbsz)]
        count = max(len(broadcasts), len(patterns))
        for _, (cbsz, abid), blgp in zip(range(count), cycle(broadcasts), cycle(patterns)):
            yield mfma_case(each, cbsz, abid, blgp)


def _mma_cases(target: str) -> Iterator[Case]:
    """Each mma.sync that the card has, written out as PTX."""
    for each in matrix.instructions(target):
        a, b, d = _registers(each)
        numbers = iter(range(d + a + b))
        sums, *factors = (", ".join(f"%{next(numbers)}" for _ in range(n)) for n in (d, a, b))
        operands = ", ".join(f"{{{listed}}}" for listed in (sums, *factors, sums))
        written = ", ".join(f'"+r"(d.word[{r}])' for r in range(d))
        read = ", ".join(f'"r"({x}.word[{r}])' for x, n in (("a", a), ("b", b)) for r in range(n))
        statement = f'asm volatile("{each.name} {operands};" : {written} : {read});'
        yield Case(each, {}, ("uint",) * 3, statement, _layouts(each))


def native_cases(device: Device) -> list[Case]:
    """What there is to check on a device. Nothing, unless it has MFMA or mma.sync."""
    if (family := known_as(device.architecture)) is None or family.name.startswith("rdna"):
        return []
    return list((_mma_cases if family.name == "nvidia" else _mfma_cases)(device.architecture))


def template(cases: Sequence[Case]) -> wb.Template:
    """A work-group of one wave for each case. `result` holds C, and `given` A and then B."""
    lines = []
    for index, case in enumerate(cases):
        a, _, d = counts = _registers(case.instruction)
        operands = zip("ab", case.types, (0, a), counts, strict=False)
        loads = " ".join("LOAD({}, {}, given, {}, {})".format(*operand) for operand in operands)
        loads += f" LOAD(d, {case.types[2]}, result, 0, {d})"
        lines.append(f"    case {index}: {{ {loads} {case.statement} STORE({d}) return; }}")
    lanes, body = cases[0].instruction.wave, "\n".join(lines)
    return wb.parse(_KERNEL.format(cases=len(cases), room=_ROOM, lanes=lanes, body=body))


def _words(case: Case, rng: np.random.Generator) -> NDArray[np.uint32]:
    """Random registers for A and B, those for C, and what D's must then be: [3, register, lane]."""
    one = case.instruction
    elements = one.a_type, one.b_type, one.d_type
    files, matrices = [], []
    for element, count, layout in zip(elements, _registers(one), case.layouts, strict=True):
        dtype = numpy_type(_DTYPES[element])
        values = rng.choice([-4, -3, -2, -1, 1, 2, 3, 4], (count, one.wave, 4 // dtype.itemsize))
        place = layout.register, layout.lane, layout.bit_lo // (8 * dtype.itemsize)
        files.append(values.astype(dtype))
        matrices.append(values[place])
    result = files[2].copy()
    result[place] = matrices[0] @ matrices[1] + matrices[2]
    words = np.zeros((3, _ROOM, one.wave), np.uint32)
    for into, file in zip(words, (np.concatenate(files[:2]), files[2], result), strict=True):
        into[: len(file)] = file.view(np.uint32)[..., 0]
    return words


def run(cases: Sequence[Case], device: Device) -> wb.Trial:
    """A trial that is `ok` only if every lane of every case has the expected bits."""
    rng = np.random.default_rng(0)
    given, before, after = np.stack([_words(case, rng) for case in cases], axis=1)
    inputs = {"given": given, "result": before}
    return template(cases).at(device=device, inputs=inputs, expect=lambda: after, cache="hot").run()


def first_failure(cases: Sequence[Case], device: Device) -> str | None:
    """Which case fails and how, found by halving; None if all pass."""
    if (trial := run(cases, device)).ok:
        return None
    if len(cases) == 1:
        return f"{cases[0]}: {trial.outcome()}"
    half = len(cases) // 2
    found = first_failure(cases[:half], device) or first_failure(cases[half:], device)
    return found or trial.outcome()
