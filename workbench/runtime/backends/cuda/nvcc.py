"""Building with nvcc, for sources whose headers NVRTC can't build, such as Thrust's algorithms."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cuda.pathfinder import find_nvidia_binary_utility

from ...errors import BuildError

#: Other options could have nvcc run a program, and a database's flags are not to be trusted so far.
_HARMLESS = re.compile(
    r"-[DU]\w+(?:=[\w.+-]*)?|-G|--ptxas-options=-v|--?(?:use_fast_math|lineinfo|restrict"
    r"|generate-line-info|extra-device-vectorization|(?:std|maxrregcount|fmad|ftz|prec-div"
    r"|prec-sqrt)=[\w+]+)"
)
_NAMED = re.compile(r"\bwb_name_(\d+) = (?:generic\()?([\w$]+)")


def find() -> str | None:
    return shutil.which("nvcc") or find_nvidia_binary_utility("nvcc")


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
