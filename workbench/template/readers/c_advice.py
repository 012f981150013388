"""What to add to a compiler's error when the cause lies in the template, which it never sees."""

import re
import unicodedata

from ...runtime.plan import Plan
from .c_headers import NOT_FOUND

_UNDECLARED = re.compile(r"""(?:undeclared identifier|unknown builtin|identifier) ['"](\w+)['"]""")
_CUDA_NAMES = ("threadIdx", "blockIdx", "blockDim", "gridDim", "__syncthreads", "__shared__")


def _undeclared(name: str, plan: Plan) -> str:
    if name.startswith("__builtin_amdgcn_mfma"):
        return "To run it on any device, include <workbench/mfma.h> and call wb_mfma_… instead."
    if name == "CUtensorMap":
        return "It comes with #include <cuda.h>, on NVIDIA's GPUs."
    if name in plan.macros:
        return (
            f"This file has its own use for {name}, so the knob is no macro in it. Write @{name}@."
        )
    if name in plan.names("size"):
        return f"A size is no macro: add a parameter 'int {name}', or write @{name}@."
    if name in plan.names("arg", "tensor_map", "in", "out", "inout", "scratch"):
        return f"A directive only fills a parameter: add '{name}' to the kernel's."
    if name in _CUDA_NAMES and plan.backend == "opencl":
        return "This is built as OpenCL, since no kernel is declared __global__."
    if lacking := re.findall(rf"(?m)^{NOT_FOUND}(.*)", plan.code):
        return f"If it is from {' or '.join(lacking[:3])}, add: #pragma wb include FOLDER"
    if re.fullmatch(r"[A-Z][A-Z\d_]+", name) and not plan.of("tune"):
        return f"If it is a knob, add: #pragma wb tune {name} = …"
    return ""


def advice(message: str, plan: Plan, line: str, column: int) -> str:
    """A sentence, or nothing. `line` is the code at fault, and `column` counts from 1."""
    before, rest = line[: column - 1], line[column - 1 :].lstrip()
    if match := _UNDECLARED.search(message):
        return _undeclared(match[1], plan)
    if rest.startswith("%%gpukernel"):
        return "%%gpukernel belongs only on a cell's first line."
    if rest and not rest[0].isascii() and not rest[0].isalpha():
        name = unicodedata.name(rest[0], "a control character").lower()
        return f"The character here is U+{ord(rest[0]):04X} ({name})."
    word = re.split(r"\W", rest)[0]
    is_declared = re.search(r"\b(?:u?(?:int|long|short|char)|float|double|size_t)\s+$", before)
    if is_declared and word in plan.macros:
        return f"{word} is a macro already, from its directive, so don't declare it."
    return ""
