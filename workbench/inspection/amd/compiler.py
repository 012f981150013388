"""From a source to assembly that is known to assemble.

A first pass gives the kernels' signatures and the built-in functions that they call. Those are
compiled apart, out of reach of the source's macros, and linked in as ROCm links its own.
"""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from ...runtime.backends.protocols import Compiled
from ...runtime.binding import Build
from ...runtime.errors import BuildError
from ..programs import run_program
from . import library, signature
from .clang import TRIPLE, Clang

_COMMON = (
    *("-nogpulib", "-O3", "-mcode-object-version=5"),
    *("-fno-color-diagnostics", "-fno-crash-diagnostics"),
)
#: as_float4 and its kin are macros, which a macro can't write.
_CASTS = tuple(
    f"-Das_{name}(x)=__builtin_astype((x), {name})"
    for name in (*library.NUMBERS, "size_t", "ptrdiff_t", "intptr_t", "uintptr_t")
)
#: What follows a crash, and the margin of quoted lines, whose numbers aren't the user's.
_NOISE = re.compile(r"^PLEASE submit a bug report(?s:.*)|^[ \d]{4,} \|(?= )", re.MULTILINE)
#: The lines that the reader leaves for NVRTC, and the headers that serve them here.
_CUDA_HEADERS = {
    "cuda/std/cstdint": "hip.h",
    "math.h": "hip.h",
    "cuda_fp16.h": "hip_fp16.h",
    "cuda_bf16.h": "hip_bf16.h",
}
#: <workbench/portable.h> serves HIP as it does CUDA, but without inline PTX.
_PORTABLE = (
    "#ifdef __CUDACC__\n#define WB_CUDA 1\n#define WB_NVIDIA 1\n",
    "#ifdef __HIP__\n#define WB_CUDA 1\n#define WB_NVIDIA 0\n",
)


class _Run:
    """The passes of one build, in a folder of its own."""

    def __init__(
        self, clang: Clang, chip: str, folder: Path, deadline: float, cancelled: Callable[[], bool]
    ) -> None:
        self.clang, self.chip, self.folder = clang, chip, folder
        self.deadline, self.cancelled = deadline, cancelled

    def language(self, hip: bool) -> list[str]:
        own = ["-nostdinc", "-I", str(library.HEADERS), *_COMMON]
        if hip:
            device = ["--cuda-device-only", f"--offload-arch={self.chip}", "-nogpuinc"]
            return ["-xhip", "-std=c++17", *device, "-include", "hip.h", *own]
        # AMD's driver takes 1.2 unless a template's flags, which come later, name another.
        standard = ["-cl-std=CL1.2", "-cl-uniform-work-group-size", "-cl-kernel-arg-info"]
        declared = ["-cl-no-stdinc", "-Xclang", "-fdeclare-opencl-builtins", "-include", "opencl.h"]
        return ["-xcl", TRIPLE, f"-mcpu={self.chip}", *standard, *declared, *_CASTS, *own]

    def __call__(self, text: str, output: str, *flags: str) -> str:
        """Compile `text` to the file `output`, and return the log."""
        (self.folder / "source").write_text(text, errors="replace")
        command = [*self.clang.command, *flags, "source", "-o", output]
        status, log = run_program(command, self.folder, self.deadline, self.cancelled)
        log = _NOISE.sub("", log).strip()
        if status:
            raise BuildError(log or f"error: clang ended with status {status}")
        return log

    def read(self, name: str) -> str:
        return (self.folder / name).read_text(errors="replace")


def _for_hip(source: str) -> str:
    def served(line: re.Match[str]) -> str:
        return f'#include "{_CUDA_HEADERS[line[1]]}"' if line[1] in _CUDA_HEADERS else line[0]

    return re.sub(r"(?m)^#include <(.*)>$", served, source.replace(*_PORTABLE))


def _launched(kernels: tuple[str, ...], line: str) -> str:
    """Lines that name the launches' kernels, which instantiates those that are templates."""
    lines = (line.format(index, kernel) for index, kernel in enumerate(kernels))
    return '\n#line 1 "launch"\n' + "\n".join(lines) + "\n"


def compile_source(
    clang: Clang, chip: str, build: Build, hip: bool, deadline: float, cancelled: Callable[[], bool]
) -> Compiled:
    """Raises `BuildError` or `TimeoutError`. HIP's kernels come without their parameters."""
    with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
        run = _Run(clang, chip, Path(folder), deadline, cancelled)
        flags = [*run.language(hip), *build.flags]
        source = asking = build.source
        if hip:
            source = _for_hip(source)
            pointer = 'extern "C" {{ __device__ void *wb_launch{} = (void *){}; }}'
            asking = source + _launched(build.kernels, pointer)
            source += _launched(build.kernels, "void *wb_launch{} = (void *){};")
        run(asking, "first.ll", *flags, "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes")
        ir = run.read("first.ll")

        shared = ["-cl-std=CL2.0"] * hip  # HIP's headers rest on the sub-group functions
        shared += [flag for flag in build.flags if flag.startswith("-cl-")]
        definitions = library.source_for(signature.called(ir))
        run(definitions, "library.bc", *run.language(False), *shared, "-w", "-c", "-emit-llvm")
        flags += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", "library.bc"]
        # Functions that no kernel calls are dropped, unless they are all there is.
        entries = signature.kernel_symbols(ir)
        flags += ["-mllvm", f"-amdgpu-internalize-symbols={int(bool(entries))}"]
        log = run(source, "code.s", *flags, "-S")
        assembly = run.read("code.s")
        try:  # an instruction that the chip lacks may get this far
            run(assembly, "code.o", "-xassembler", TRIPLE, f"-mcpu={chip}", "-c", *_COMMON[2:])
        except BuildError:
            if "#ASMSTART" in assembly:  # the same error, but at its place in the source
                run(source, "code.o", *flags, "-c", *["--no-gpu-bundle-output"] * hip)
            raise
    if not hip:
        kernels = signature.opencl_kernels(ir)
        return Compiled(build, None, kernels, {}, log, {}, assembly, {k: k for k in kernels})
    named = re.findall(r"(?m)^@wb_launch(\d+) = [^@\n]*@([\w$.]+)", ir)
    symbols = {build.kernels[int(index)]: symbol for index, symbol in named}
    return Compiled(build, None, dict.fromkeys(entries, ()), {}, log, {}, assembly, symbols)
