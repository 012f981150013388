"""Building with nvcc, for sources whose headers NVRTC can't build, such as Thrust's algorithms."""

import mmap
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...errors import BuildError

#: Other options could have nvcc run a program, and a database's flags are not to be trusted so far.
_HARMLESS = re.compile(
    r"-[DU]\w+(?:=[\w.+-]*)?|-G|--ptxas-options=-v|--?(?:use_fast_math|lineinfo|restrict"
    r"|generate-line-info|extra-device-vectorization|(?:std|maxrregcount|fmad|ftz|prec-div"
    r"|prec-sqrt)=[\w+]+)"
)
_NAMED = re.compile(r"\bwb_name_(\d+) = (?:generic\()?([\w$]+)")
_RELEASE = re.compile(rb"Cuda compilation tools, release [\d.]+, V([\d.]+)")


def find() -> str | None:
    """NVIDIA's own search is not used, since it starts a process wherever nvcc is absent."""
    wheels = (os.path.join(folder, "nvidia", "cu13") for folder in sys.path if folder)
    named = filter(None, map(os.environ.get, ("CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME")))
    folders = (os.path.join(root, "bin") for root in (*wheels, *named, "/usr/local/cuda"))
    return shutil.which("nvcc") or shutil.which("nvcc", path=os.pathsep.join(folders))


@cache
def _release(program: str, size: int, changed: int) -> str:
    with (
        suppress(OSError, ValueError),
        open(program, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        if found := _RELEASE.search(data):
            return found[1].decode()
    return f"of {size} bytes, changed at {changed}"


def identity() -> str:
    """Its version, read from its file so that no process starts. Empty if there is no nvcc."""
    if (program := find()) is None:
        return ""
    with suppress(OSError), open(program, "rb") as file:
        if file.read(2) == b"#!":  # distributions put a script in front of it
            named = map(os.fsdecode, re.findall(rb"/[\w./+-]+/nvcc\b", file.read()))
            program = next(filter(os.path.isfile, named), program)
    status = os.stat(program)
    return f"nvcc {_release(program, status.st_size, status.st_mtime_ns)}"


def build(
    nvcc: str, source: str, target: str, flags: Sequence[str], names: Sequence[str]
) -> tuple[bytes, str, dict[str, str], str]:
    """The binary, its PTX, the symbol of each of `names`, and the log."""
    for flag in (flag for flag in flags if not _HARMLESS.fullmatch(flag)):
        raise BuildError(f"error: the flag {flag} is not passed on to nvcc. Leave it out.")
    asking = [f"__device__ const void *wb_name_{n} = (void *)({x});" for n, x in enumerate(names)]
    standard = [] if any(flag.lstrip("-").startswith("std") for flag in flags) else ["-std=c++17"]
    with tempfile.TemporaryDirectory(prefix="workbench-nvcc-") as name:
        folder = Path(name)
        text = "\n".join([source, '#line 1 "__nv_name_map"', *asking, ""])
        (folder / "kernel.cu").write_text(text, "utf-8", "replace")
        command = [nvcc, "--cubin", "--keep", f"-arch={target}", "-include", "cuda.h", *standard]
        command += ["--expt-relaxed-constexpr", "--extended-lambda", *flags, "kernel.cu"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise BuildError(done.stdout + done.stderr)
        ptx, cubin = (
            (folder / "kernel.ptx").read_text("utf-8"),
            (folder / "kernel.cubin").read_bytes(),
        )
    symbols = {names[int(index)]: symbol for index, symbol in _NAMED.findall(ptx)}
    return cubin, re.sub(r"(?m)^.*wb_name_\d.*\n", "", ptx), symbols, done.stdout + done.stderr
