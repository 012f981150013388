"""Building HIP with hipRTC. It needs no device."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from ...comments import end_of_body, without_comments
from ...devices import Device
from ...errors import BuildError
from ...languages.protocols import CODE_NAME, Build
from ..cuda import describing, signature, variables
from ..protocols import Compiled, Typedefs
from . import clang, code_object
from .bindings import hiprtc

_FLAGS = (
    *("-std=c++17", "-Wno-c++11-narrowing", "-Wno-register", "-Wno-unknown-pragmas"),
    "-Wno-pass-failed",  # the second of the launch bounds counts waves here, and is only a wish
    "-DHIP_ENABLE_WARP_SYNC_BUILTINS",  # which ROCm 7 has unasked
)
#: The lines that the reader leaves for NVRTC, and the header of ours that each needs here.
_SERVED = {
    r"cuda_bf16\.h": "bfloat16.h",
    r"cuda_fp8\.h": "float8.h",
    r"cuda/std/.*": "standard.h",
    r"(?:math|cuda_fp16|cooperative_groups|vector_\w+)\.h": "",
}
#: The types of HIP whose names CUDA lacks, each with the one that has the same bits.
_OWN_TYPES = {
    "_Float16": "struct __half",
    "__bf16": "struct __nv_bfloat16",
    "struct hip_bfloat16": "struct __nv_bfloat16",
}
_NOISE = re.compile(
    r"(?m)^(?:\d+ .* generated when compiling for|Error: Failed to compile).*\n?|\S*/comgr-\S*/"
)
_SUCCESS = hiprtc.hiprtcResult.HIPRTC_SUCCESS


class _Output(NamedTuple):
    binary: bytes
    symbols: dict[str, str]
    log: str


@cache
def _probe() -> str:
    """HIP's vector types are aliases, and its small floats have prefixes of their own."""
    cudas = (name for name, _, _ in signature.TYPES[1:])
    spelled = (re.sub(r"^struct (?!__)", "", name).replace("__nv_", "__hip_") for name in cudas)
    same = zip(spelled, (name for name, _, _ in signature.TYPES[1:]), strict=True)
    return clang.probe([*same, *_OWN_TYPES.items()])


def _fetched(size: Any, fetch: Any, program: Any) -> bytes:
    room = bytearray(size(program)[1] + 1)
    fetch(program, room)
    return bytes(room[:-1])


def _at_own_line(log: str) -> str:
    """An error inside one of HIP's templates is told at the line that instantiates it."""
    first, own = clang.ERROR.search(log), re.compile(rf"(?m)^({CODE_NAME}:\d+:\d+): note: ")
    if first and first[1].startswith("hiprtc") and (place := own.search(log, first.end())):
        return f"{place[1]}: error: {first[2]}\n{log}"
    return log


def _with_hiprtc(text: str, flags: Sequence[str], names: Sequence[str]) -> _Output:
    """hipRTC rewrites a name that it is given, so it is given macros that stand for them."""
    macros = {name: f"WB_NAME_{number}" for number, name in enumerate(names)}
    text += clang.naming(names)
    text += "".join(f"#define {macro} {name.lstrip('&')}\n" for name, macro in macros.items())
    _, program = hiprtc.hiprtcCreateProgram(text.encode(), b"kernel.hip", 0, [], [])
    try:
        for macro in macros.values():
            hiprtc.hiprtcAddNameExpression(program, macro.encode())
        (status,) = hiprtc.hiprtcCompileProgram(program, len(flags), [*map(str.encode, flags)])
        said = _fetched(hiprtc.hiprtcGetProgramLogSize, hiprtc.hiprtcGetProgramLog, program)
        log = _NOISE.sub("", said.decode(errors="replace").replace("\0", "")).strip()
        if status != _SUCCESS:
            raise BuildError(_at_own_line(log) or f"error: hipRTC ended with {status.name}")
        lowered = (hiprtc.hiprtcGetLoweredName(program, m.encode())[1] for m in macros.values())
        symbols = dict(zip(macros, map(str, lowered), strict=True))
        binary = _fetched(hiprtc.hiprtcGetCodeSize, hiprtc.hiprtcGetCode, program)
        return _Output(binary, symbols, log)
    finally:
        hiprtc.hiprtcDestroyProgram(program.createRef())


class _Source:
    def __init__(self, build: Build, chip: str) -> None:
        code, headers = clang.ported(clang.with_reachable_constants(build)), ["hiprtc.h"]
        for pattern, header in _SERVED.items():
            code, count = re.subn(rf"(?m)^#include <(?:{pattern})>", "", code)
            headers += [header] * bool(count and header)
        # They come before the knobs, which are macros.
        self._head = "".join(f'#include "{header}"\n' for header in headers) + "#undef WB_INLINE\n"
        self._code, self._is_marked = code, False
        own, self.notes = clang.translated(build.flags)
        self._flags = [f"--offload-arch={chip}", f"-I{clang.HEADERS}", *_FLAGS, *own]

    def compile(self, names: Sequence[str], *flags: str) -> _Output:
        """As under NVRTC, a function without a mark is the device's."""
        begin, end = (f"\n#pragma clang force_cuda_host_device {w}\n" for w in ("begin", "end"))
        parts = (begin, self._head, end, _probe(), *([] if self._is_marked else [begin]))
        try:
            return _with_hiprtc("".join(parts) + self._code, [*self._flags, *flags], names)
        except BuildError as error:
            if not self._is_marked and clang.needs_marks(str(error), self._code):
                self._is_marked = True
            elif added := clang.renamings(str(error), self._code):
                self._code = added + self._code
            else:
                raise
        return self.compile(names, *flags)

    def ask(self, questions: Sequence[str]) -> dict[str, str]:
        return self.compile(questions).symbols


def _without_other_kernels(code: str, kernel: str) -> str:
    """The code that this kernel may run. The binary doesn't tell what each one reads."""
    own = re.split(r"\s*<", kernel)[0].split("::")[-1]
    for other in signature.defined_kernels(code).keys() - {own}:
        if head := re.search(rf"\b{other}\s*\([^;{{]*\{{", code):
            code = code[: head.end()] + code[end_of_body(code, head.end()) + 1 :]
    return code


def compile_source(build: Build, chip: str) -> Compiled:
    source = _Source(build, chip)
    kernels, output = clang.with_kernels(build, source.compile)
    symbols = {kernel: output.symbols[kernel] for kernel in kernels}
    debug = cache(lambda: source.compile(kernels, "-g"))

    def debugged(kernel: str) -> list[tuple[str, str]]:
        return signature.debugged(debug().binary, symbols[kernel])

    signatures = describing.signatures(build, kernels, output.symbols, source.ask, debugged)
    code = without_comments(build.source) if "__constant__" in build.source else ""
    declared = " ".join(re.findall(r"\b__constant__\b[^;]*", code))
    present = ((symbol, False) for symbol in code_object.variables(output.binary))
    names = {
        symbol: name
        for symbol, name in variables.wanted(present, build.source, build.filled).items()
        if re.search(rf"\b{name.split('::')[-1]}\b", declared)
    }

    def readers(symbol: str) -> tuple[str, ...]:
        mentions = re.compile(rf"\b{names[symbol].split('::')[-1]}\b").findall
        own = len(mentions(declared))
        return tuple(k for k in kernels if len(mentions(_without_other_kernels(code, k))) > own)

    filled = describing.filled_variables(build, names, source.ask, readers)
    built = code_object.kernels(output.binary)
    fields = {"registers": "registers", "local_bytes": "local_bytes", "spills": "spilled_bytes"}
    resources = {
        name: max((getattr(each, field) for each in built.values()), default=0)
        for name, field in fields.items()
    }
    cooperative = tuple(k for k in kernels if built[symbols[k]].is_cooperative)
    log = "\n".join([*source.notes, output.log]).strip()
    rest = resources, "", symbols, filled
    return Compiled(build, output.binary, signatures, {}, log, *rest, cooperative=cooperative)


def compile_for(build: Build, device: Device, typedefs: Typedefs, queue: object) -> Compiled:
    return compile_source(build, device.architecture)
