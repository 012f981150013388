"""What the header needs to learn a CUDA kernel's parameters as the runtime does."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...runtime.backends.cuda import signature
from ...runtime.plan import PLACEHOLDER, Plan
from .declarations import Code, Declarations, function, pieces, row
from .spelling import literal

_FOLDER = Path(signature.__file__).parent


def _spellings(code: str, kernel: str) -> Iterator[str]:
    """Each way in which the text names the kernel's parameters."""
    for items in signature.parameter_lists(code, kernel):
        alone = f"{kernel}({','.join(items)}) {{"
        macros = "".join(f"#define {name}\n" for name in re.findall(r"#\s*define\s+(\w+)", code))
        if (written := signature.written(macros + alone, kernel, len(items))) is not None:
            yield ", ".join(f"{name}={literal(type_name)}" for name, type_name in written)


def prototypes(plan: Plan) -> Iterator[Code]:
    if plan.backend == "opencl":
        return
    code = PLACEHOLDER.sub(r"\1", plan.code)
    kernels = signature.defined_kernels(code)
    for launch in plan.of("launch"):
        if launch.name:
            kernels.setdefault(launch.name.split("::")[-1], bool(launch.values))
    for kernel, is_template in sorted(kernels.items(), key=lambda pair: pair[1]):
        for parameters in dict.fromkeys(_spellings(code, kernel)) or [None]:
            yield row(kernel, is_template, parameters)


def support() -> str:
    """The functions that c/cuda.h calls for the runtime's own texts and tables."""
    texts = {"probe": signature.PROBE, "math": (_FOLDER / "include/math.h").read_text("utf-8")}
    parts = []
    for name, text in texts.items():
        c = Declarations()
        parts.append(function(f"const char *const *wbi_cu_{name}", c, c.texts(name, pieces(text))))
    c = Declarations()
    *types, last = (row("", name, scalar, 0, n, 0) for name, scalar, n in signature.TYPES)
    table = c.table("wbi_parameter", "types", types, last)
    return "\n".join([*parts, function("const wbi_parameter *wbi_cu_types", c, table)])
