"""What the header needs to learn a CUDA kernel's parameters as the runtime does."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from ... import runtime
from ...runtime.plan import PLACEHOLDER, Plan
from .declarations import Code, Declarations, function, pieces, row
from .spelling import literal

_FOLDER = Path(runtime.__file__).parent / "cuda"


@cache
def _signature() -> Any:
    """`runtime.cuda.signature`, whose package can't be imported without NVIDIA's bindings."""
    spec = spec_from_file_location(f"{runtime.__name__}.cuda.signature", _FOLDER / "signature.py")
    assert spec is not None
    assert spec.loader is not None
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def _spellings(code: str, kernel: str) -> Iterator[str]:
    """Each way in which the text names the kernel's parameters."""
    for items in _signature()._parameter_lists(code, kernel):
        alone = f"{kernel}({','.join(items)}) {{"
        macros = "".join(f"#define {name}\n" for name in re.findall(r"#\s*define\s+(\w+)", code))
        if (written := _signature().written(macros + alone, kernel, len(items))) is not None:
            yield ", ".join(f"{name}={literal(type_name)}" for name, type_name in written)


def prototypes(plan: Plan) -> Iterator[Code]:
    if plan.backend == "opencl":
        return
    code = PLACEHOLDER.sub(r"\1", plan.code)
    kernels = _signature().defined_kernels(code)
    for launch in plan.of("launch"):
        if launch.name:
            kernels.setdefault(launch.name.split("::")[-1], bool(launch.values))
    for kernel, is_template in sorted(kernels.items(), key=lambda pair: pair[1]):
        for parameters in dict.fromkeys(_spellings(code, kernel)) or [None]:
            yield row(kernel, is_template, parameters)


def support() -> str:
    """The functions that c/cuda.h calls for the runtime's own texts and tables."""
    texts = {"probe": _signature().PROBE, "math": (_FOLDER / "include/math.h").read_text("utf-8")}
    parts = []
    for name, text in texts.items():
        c = Declarations()
        parts.append(function(f"const char *const *wbi_cu_{name}", c, c.texts(name, pieces(text))))
    c = Declarations()
    *types, last = (row("", name, scalar, 0, n, 0) for name, scalar, n in _signature()._TYPES)
    table = c.table("wbi_parameter", "types", types, last)
    return "\n".join([*parts, function("const wbi_parameter *wbi_cu_types", c, table)])
