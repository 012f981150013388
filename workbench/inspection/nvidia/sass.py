"""Getting SASS from nvdisasm, and reading it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import lru_cache
from pathlib import Path

from ...runtime.errors import DeviceError
from ..code import Functions, Instruction, Place

_SECTION = re.compile(r"\s*\.section\s+\.text\.([^,\s]+)")
_FRAME = re.compile(r'"(.*?)", line (\d+)')
_LABEL = re.compile(r"([\w$.]+):$")
_INSTRUCTION = re.compile(r"\s*/\*[\da-f]{4,}\*/\s+(@!?\w+\s+)?([A-Z][\w.]*)(.*)")
_KINDS = {
    "double": r"D(?:ADD|MUL|FMA|SETP|MNMX)",
    "widen": r"[FI]2F\S*\.F64",
    "matrix": r"\w*MMA",
    "fma": r"[FH]FMA",
    "load": r"LD[GLS]?(?:\.|$)",
    "store": r"(?:ST[GLS]?|ATOM[GS]?|REDG?)(?:\.|$)",
}
_KIND = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))
_SPILL = '(*"SpillRefill"*)'


def find() -> str | None:
    """NVIDIA's wheel comes first, since an older toolkit's can't read what NVRTC makes."""
    wheels = (os.path.join(folder, "nvidia", "cu13", "bin") for folder in sys.path if folder)
    named = filter(None, map(os.environ.get, ("CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME")))
    toolkits = (os.path.join(root, "bin") for root in (*named, "/usr/local/cuda"))
    return shutil.which("nvdisasm", path=os.pathsep.join([*wheels, *os.get_exec_path(), *toolkits]))


@lru_cache(maxsize=16)
def _run(program: str, cubin: bytes, seconds: float) -> str:
    with tempfile.TemporaryDirectory(prefix="workbench-sass-") as folder:
        (path := Path(folder, "kernel.cubin")).write_bytes(cubin)
        command = [program, "--print-code", "--print-line-info-inline", str(path)]
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, errors="replace", timeout=seconds
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise DeviceError(f"{program} failed: {error}") from None
    if done.returncode:
        raise DeviceError(f"{program} failed: {done.stderr.strip() or done.returncode}")
    return done.stdout


def disassemble(cubin: bytes, seconds: float) -> str:
    """With comments for the lines, if the binary has them. Raises `DeviceError` if it can't."""
    if (program := find()) is None:
        raise DeviceError("nvdisasm was not found. To get it: pip install nvidia-cuda-nvdisasm")
    return _run(program, cubin, seconds)


def without_lines(text: str) -> str:
    return re.sub(r"(?m)^\s*//## File .*\n", "", text)


def _instruction(row: int, guard: str, opcode: str, operands: str) -> Instruction:
    name, kind = opcode.partition(".")[0], _KIND.match(opcode)
    found = Instruction(row, opcode, kind=kind.lastgroup or "" if kind else "")
    if found.kind in ("load", "store"):
        found.space = {"L": "private", "S": "shared"}.get(name[-1], "global")
        found.is_spill = _SPILL in operands
        found.address = tuple(re.findall(r"\w+", operands.partition("[")[2].partition("]")[0]))
    if name in ("BRA", "CALL") and (label := re.search(r"`\((.*?)\)", operands)):
        found.target = label[1]
    if name in ("BRA", "EXIT", "RET"):
        found.continues = bool(guard) or (name == "BRA" and "," in operands)
    return found


def read(text: str) -> Functions:
    """A kernel's section also holds the functions that it calls, so a call reads as a branch."""
    functions: Functions = {}
    code: list[Instruction] = []
    frames: tuple[Place, ...] = ()
    pending: list[Place] = []
    labels: list[str] = []
    huge = ""
    for row, line in enumerate(text.split("\n"), 1):
        if match := _INSTRUCTION.match(line):
            guard, opcode, operands = (part or "" for part in match.groups())
            found = _instruction(row, guard, opcode, operands)
            frames = tuple(dict.fromkeys(pending)) or frames
            found.labels, found.frames, labels, pending = tuple(labels), frames, [], []
            if opcode.startswith("FSETP.GE") and " 105615," in operands:  # as in ptx.py
                huge = operands.split(",")[0].strip()
            elif found.target.startswith("$__internal"):
                found.rare = "target" * ("slowpath" in found.target)
            elif found.target and huge and guard.strip("@! ") == huge:
                found.rare, huge = "next" if "!" in guard else "target", ""
            if opcode != "NOP" or found.labels:
                code.append(found)
        elif "//## File" in line:
            pending += (Place(file, int(number)) for file, number in _FRAME.findall(line))
        elif section := _SECTION.match(line):
            functions[section[1]] = code = []
            frames, labels = (), []
        elif label := _LABEL.match(line):
            labels.append(label[1])
            frames = () if label[1].startswith("$") else frames
    return functions
