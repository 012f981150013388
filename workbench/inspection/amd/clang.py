"""Finding a clang that knows a chip."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ...runtime.errors import DeviceError

#: The first release with version 5 of the code object, whose hidden arguments library.h reads.
_OLDEST = 15
TRIPLE = "--target=amdgcn-amd-amdhsa"


class Clang(NamedTuple):
    command: tuple[str, ...]
    #: Its version, and where it came from.
    name: str


def _candidates() -> Iterator[Clang]:
    names = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("clang-*")}
    numbered = sorted(int(name[6:]) for name in names if name[6:].isdecimal())
    for name in ("amdclang", "clang", *(f"clang-{number}" for number in reversed(numbered))):
        if path := shutil.which(name):
            yield Clang((os.path.abspath(path),), path)
    if (zig := find_spec("ziglang")) and zig.origin:
        yield Clang((str(Path(zig.origin).with_name("zig")), "clang"), "ziglang")


@cache
def _version(command: tuple[str, ...], chip: str) -> str:
    """Empty unless it can generate code for the chip. One built without the AMDGPU back end
    still accepts the chip's name, so only a build tells.
    """
    probe = [*command, "-v", TRIPLE, f"-mcpu={chip}", "-nogpulib", "-S", "-xc", "-o-", os.devnull]
    try:
        done = subprocess.run(probe, capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    found = re.search(r"clang version ((\d+)[\d.]*)", done.stderr)
    return found[1] if found and int(found[2]) >= _OLDEST and chip in done.stdout else ""


def find_clang(chip: str) -> Clang:
    """The first on PATH that will do, else the one inside the `amd` extra."""
    unfit = []
    for clang in _candidates():
        if version := _version(clang.command, chip):
            return clang._replace(name=f"clang {version} ({clang.name})")
        unfit.append(clang.name)
    tried = f" ({', '.join(unfit)} can't)" if unfit else ""
    raise DeviceError(
        f"No clang here can compile for {chip}{tried}. Put a recent one on PATH, or run: "
        "pip install 'kernel-workbench[amd]'"
    )
