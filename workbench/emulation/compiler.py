"""Building CUDA C++ or HIP for the CPU.

Clang compiles the source as a card's, with our own headers, and inlines it. That IR is then
rewritten for the host. CUDA goes through the same front end as HIP, under CUDA's macros.
"""

import json
import re
from collections.abc import Sequence
from functools import cache

from ..inspection import nvidia
from ..inspection.amd.chips import CHIPS
from ..inspection.amd.library import HEADERS
from ..runtime.backends.cuda import describing, signature, variables
from ..runtime.backends.hip import clang
from ..runtime.backends.protocols import Compiled, Typedefs
from ..runtime.devices import Device
from ..runtime.errors import BuildError
from ..runtime.languages.protocols import CODE_NAME, Build
from . import toolchain
from .ir import Module
from .retargeting import retargeted
from .sites import refusal

_FLAGS = (
    *("-xhip", "-std=c++17", "--cuda-device-only", "-nogpuinc", "-nogpulib", "-nostdinc"),
    *("-Iinclude", f"-I{HEADERS}", f"-I{clang.HEADERS}", "-include", "device.h"),
    *("-S", "-emit-llvm", "-O1"),
    *("-fno-discard-value-names", "-fno-unroll-loops", "-fno-strict-aliasing", "-fwrapv"),
    *("-mllvm", "-inline-threshold=1000000", "-gline-tables-only", "-fno-threadsafe-statics"),
    *("-Wno-c++11-narrowing", "-Wno-register", "-Wno-pass-failed", "-Wno-unknown-pragmas"),
    "-ftrivial-auto-var-init=pattern",  # a float that was never set is NaN
)
_UNOPTIMISED = ("-Xclang", "-disable-llvm-passes")
_OF_AMD = ("__HIP__", "__HIPCC__", "__HIP_DEVICE_COMPILE__", "__AMDGCN__", "__AMDGPU__")
_AS_CUDA = (
    *("--offload-arch=gfx942", "-D__CUDACC__", "-D__CUDACC_RTC__", "-D__CUDA_ARCH__=900"),
    *("-D__CUDACC_VER_MAJOR__=13", "-D__CUDACC_VER_MINOR__=0"),
    *(f"-U{name}" for name in (*_OF_AMD, "__gfx942__", "__GFX9__")),
)
#: The headers that device.h stands for, each with the short names that only it brings.
_HEADERS = {
    r"cuda_fp16\.h": "typedef __half half; typedef __half2 half2;",
    r"cuda_bf16\.h": "typedef __nv_bfloat16 nv_bfloat16; typedef __nv_bfloat162 nv_bfloat162;",
    r"(?:cuda_fp8|mma)\.h": "typedef __half half; typedef __half2 half2;",
    r"(?:math|math_constants|vector_\w+|cuda_runtime_api|cuda_pipeline\w*|sm_\w+)\.h": "",
    r"cooperative_groups(?:/reduce|/scan)?\.h|cuda/std/(?!atomic|complex|tuple).*": "",
    r"cub/(?:\w+/(?:\w+_(?:reduce|scan)|thread_operators)|util_\w+)\.cuh|cuda/functional": "",
}
#: As long as `return`, so that columns stay. A barrier doesn't wait for a thread that took one.
_RETURN = "WB_END"
#: The assembly in `wb_sum` of <workbench/portable.h>, and the same in as many lines of C.
_OWN_SHUFFLE = (
    'asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"\n'
    '                     : "=f"(other_) : "f"(value_), "r"(step_));',
    "other_ = __shfl_xor_sync(~0u, value_, step_);\n",
)
_LACKING = re.compile(
    r"'([^']+)' file not found|(?:identifier|type name) '(__\w+)'|is not emulated: (.*)"
)


@cache
def _probe() -> str:
    same = [(name.replace("struct __half", "__half"), name) for name, _, _ in signature.TYPES[1:]]
    return clang.probe([*same, ("__bf16", "struct __nv_bfloat16")])


class _Source:
    def __init__(self, build: Build, target: str) -> None:
        self._text = re.sub(r"\breturn(?=\s*;)", _RETURN, clang.with_reachable_constants(build))
        self._text = (
            clang.ported(self._text) if target in CHIPS else self._text.replace(*_OWN_SHUFFLE)
        )
        for pattern, line in _HEADERS.items():
            self._text = re.sub(rf"(?m)^#include <(?:{pattern})>", line, self._text)
        own = (flag.replace("--std", "-std") for flag in build.flags)
        self._flags = [*_FLAGS, *([f"--offload-arch={target}"] if target in CHIPS else _AS_CUDA)]
        self._flags += [flag for flag in own if re.match(r"-[DU]|-std=c\+\+2", flag)]

    def compile(self, names: Sequence[str], *flags: str) -> tuple[Module, dict[str, str], str]:
        """The module, the symbol of each of these names, and the log."""
        text = _probe() + self._text + clang.naming(names)
        try:
            ir, log = toolchain.clang(text, *self._flags, *flags)
        except BuildError as error:
            if not self._gives_way(str(error)):
                raise BuildError(str(error).replace(_RETURN, "return")) from None
            return self.compile(names, *flags)
        module = Module(ir.decode(errors="replace"))
        symbols = (
            re.findall(r"@([\w$.]+)", module.variables[f"wb_name{n}"]) for n in range(len(names))
        )
        found = {name: symbol[0] for name, symbol in zip(names, symbols, strict=True)}
        return module, found, log.replace(_RETURN, "return")

    def _gives_way(self, log: str) -> bool:
        """Whether the source clashes with our headers in a way that the next build avoids."""
        if clang.needs_marks(log, self._text) and "-DWB_MARKED" not in self._flags:
            self._flags.append("-DWB_MARKED")  # clang can't otherwise take a kernel's prototype
            return True
        added = clang.renamings(log, self._text)
        self._text = added + self._text
        return bool(added)

    def ask(self, questions: Sequence[str]) -> dict[str, str]:
        return self.compile(questions, *_UNOPTIMISED)[1]


def _explained(error: BuildError, is_valid: bool) -> BuildError:
    """Clang's error, or a refusal if the fault is ours, as it is where NVRTC took the source."""
    if not (first := clang.ERROR.search(log := str(error))):
        return error
    place = found[0] if (found := re.search(rf"{CODE_NAME}:\d+:\d+", log[first.start() :])) else ""
    if re.search(r"\basm\b", first[2]):
        quoted = re.search(r'"[\s{@%\d]*([a-z][\w.:]+)', log[first.end() :])
        return refusal(place, "Inline assembly" + (f" ({quoted[1]})" if quoted else ""))
    if is_valid and (name := re.match(r"(?:use of undeclared|no \w+ named).*?'(\w+)'", first[2])):
        return refusal(place, name[1])
    if lacking := _LACKING.search(first[2]):
        return refusal(place, lacking[2] or (lacking[3] or "").capitalize() or f"<{lacking[1]}>")
    return (
        refusal(place, "Something on this line", f"Clang says: {first[2]}") if is_valid else error
    )


def _is_valid(build: Build, target: str) -> bool:
    """Where NVRTC is installed, what it refuses gets the error that it would get on a card."""
    if target in CHIPS or not nvidia.is_installed():
        return False
    from ..runtime.backends.cuda.compiler import compile_source

    compile_source(build, "SM9.0")
    return True


def compile_for(build: Build, device: Device, typedefs: Typedefs, queue: object) -> Compiled:
    is_valid, source = _is_valid(build, target := device.architecture), _Source(build, target)
    try:
        kernels, (module, symbols, log) = clang.with_kernels(build, source.compile)
    except BuildError as error:
        raise _explained(error, is_valid) from None

    def debugged(kernel: str) -> list[tuple[str, str]]:
        return source.compile([kernel], "-g", *_UNOPTIMISED)[0].parameters(symbols[kernel])

    signatures = describing.signatures(build, kernels, symbols, source.ask, debugged)
    symbols = {kernel: symbols[kernel] for kernel in kernels}
    is_any = not {*build.kernels} & {*kernels}
    launched = {symbol for name, symbol in symbols.items() if is_any or name in build.kernels}
    host = retargeted(module, sorted(launched), target)
    constants = (
        (name, "zeroinitializer, align" not in text)
        for name, text in module.variables.items()
        if "addrspace(4) externally_initialized" in text
    )
    filled = describing.filled_variables(
        build,
        variables.wanted(constants, build.source, build.filled),
        source.ask,
        lambda symbol: tuple(k for k in kernels if symbol in module.reached([symbols[k]])),
    )
    try:
        library = toolchain.library(host.text)
    except BuildError as error:
        raise refusal("", "Something in this source", f"Clang says: {error}") from None
    binary = json.dumps(host.layout).encode() + b"\n" + library
    log, resources = "\n".join([log, *host.warnings]).strip(), {"local_bytes": host.local_bytes}
    return Compiled(build, binary, signatures, {}, log, resources, "", symbols, filled)
