"""From a source to assembly that is known to assemble.

A first pass gives the kernels' signatures and the built-in functions that they call. Those are
compiled apart, out of reach of the source's macros, and linked in as ROCm links its own.
"""

import hashlib
import os
import re
import subprocess
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ...runtime.backends.hip.clang import HEADERS, naming, needs_marks, ported, renamings
from ...runtime.backends.protocols import Compiled, Typedefs
from ...runtime.devices import Device
from ...runtime.errors import BuildError
from ...runtime.languages.protocols import Build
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
#: With this, a function without a mark is the host's.
_AS_WRITTEN = "-DWB_AS_WRITTEN"
#: What follows a crash, and the margin of quoted lines, whose numbers aren't the user's.
_NOISE = re.compile(r"^PLEASE submit a bug report(?s:.*)|^[ \d]{4,} \|(?= )", re.MULTILINE)
#: The lines that the reader leaves for NVRTC, and the headers that serve them here.
_CUDA_HEADERS = {
    "math.h": "hip.h",
    "cuda_fp16.h": "hip_fp16.h",
    "cuda_bf16.h": "bfloat16.h",
    "cuda_fp8.h": "float8.h",
    "cooperative_groups.h": "groups.h",
}


@cache
def _revision() -> str:
    """Of our own headers and passes, which decide the code as much as clang does."""
    every = (*Path(__file__).parent.rglob("*"), *HEADERS.parent.rglob("*"))
    files = sorted(path for path in every if path.suffix in (".h", ".py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _for_hip(source: str) -> str:
    def served(line: re.Match[str]) -> str:
        own = "standard.h" if line[1].startswith("cuda/std/") else _CUDA_HEADERS.get(line[1])
        return f'#include "{own}"' if own else line[0]

    return re.sub(r"(?m)^#include <(.*)>$", served, ported(source))


class ChipCompiler(NamedTuple):
    """The `Compiler` for a chip that need not be here. HIP's kernels come without parameters."""

    clang: Clang
    chip: str
    hip: bool

    def identity(self, device: Device) -> str:
        return f"{self} {_revision()}"

    def compile(self, build: Build, device: Device, typedefs: Typedefs, queue: object) -> Compiled:
        # No pass writes to a folder, so a build that is killed leaves nothing behind.
        with open(os.memfd_create("library.bc"), "wb", buffering=0) as linked:
            try:
                return self._passes(build, linked)
            except BuildError as error:
                if not self.hip:
                    raise
                if needs_marks(str(error), build.source) and _AS_WRITTEN not in build.flags:
                    build = build._replace(flags=(*build.flags, _AS_WRITTEN))
                elif added := renamings(str(error), build.source):
                    build = build._replace(source=added + build.source)
                else:
                    raise
        return self.compile(build, device, typedefs, queue)

    def _language(self, hip: bool) -> list[str]:
        own = ["-nostdinc", "-I", str(library.HEADERS), *_COMMON]
        if hip:
            device = [
                "--cuda-device-only",
                f"--offload-arch={self.chip}",
                "-nogpuinc",
                f"-I{HEADERS}",
            ]
            return ["-xhip", "-std=c++17", *device, "-include", "hip.h", *own]
        # AMD's driver takes 1.2 unless a template's flags, which come later, name another.
        standard = ["-cl-std=CL1.2", "-cl-uniform-work-group-size", "-cl-kernel-arg-info"]
        declared = ["-cl-no-stdinc", "-Xclang", "-fdeclare-opencl-builtins", "-include", "opencl.h"]
        return ["-xcl", TRIPLE, f"-mcpu={self.chip}", *standard, *declared, *_CASTS, *own]

    def _run(self, linked: BinaryIO, text: str, *flags: str) -> tuple[bytes, str]:
        """What clang makes of `text`, and its log."""
        done = subprocess.run(
            [*self.clang.command, "-o", "-", *flags, "-"],
            input=text.encode(errors="replace"),
            capture_output=True,
            cwd=library.HEADERS,
            pass_fds=[linked.fileno()],
        )
        log = _NOISE.sub("", done.stderr.decode(errors="replace")).strip()
        if done.returncode:
            raise BuildError(log or f"error: clang ended with status {done.returncode}")
        return done.stdout, log

    def _passes(self, build: Build, linked: BinaryIO) -> Compiled:
        """`linked` is the file from which the built-in functions are linked."""
        hip, run = self.hip, partial(self._run, linked)
        flags = [*self._language(hip), *build.flags]
        source = asking = build.source
        if hip:
            source = _for_hip(source)
            asking = source + naming(build.kernels)
            source += naming(build.kernels, "")  # the host's pointers stay out of the assembly
        first, _ = run(asking, *flags, "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes")
        ir = first.decode(errors="replace")

        shared = ["-cl-std=CL2.0"] * hip  # HIP's headers rest on the sub-group functions
        shared += [flag for flag in build.flags if flag.startswith("-cl-")]
        definitions = library.source_for(signature.called(ir))
        linked.write(run(definitions, *self._language(False), *shared, "-w", "-c", "-emit-llvm")[0])
        flags += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", f"/dev/fd/{linked.fileno()}"]
        # Functions that no kernel calls are dropped, unless they are all there is.
        entries = signature.kernel_symbols(ir)
        flags += ["-mllvm", f"-amdgpu-internalize-symbols={int(bool(entries))}"]
        code, log = run(source, *flags, "-S")
        assembly = code.decode(errors="replace")
        try:  # an instruction that the chip lacks may get this far
            run(assembly, "-xassembler", TRIPLE, f"-mcpu={self.chip}", "-c", *_COMMON[2:])
        except BuildError:
            if "#ASMSTART" in assembly:  # the same error, but at its place in the source
                run(source, *flags, "-c", *["--no-gpu-bundle-output"] * hip)
            raise
        if not hip:
            kernels = signature.opencl_kernels(ir)
            return Compiled(build, None, kernels, {}, log, {}, assembly, {k: k for k in kernels})
        named = re.findall(r"(?m)^@wb_name(\d+) = [^@\n]*@([\w$.]+)", ir)
        symbols = {build.kernels[int(index)]: symbol for index, symbol in named}
        return Compiled(build, None, dict.fromkeys(entries, ()), {}, log, {}, assembly, symbols)
