"""The clang and the linker inside the `ziglang` wheel."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ..runtime.errors import BuildError

FOLDER = Path(__file__).parent
_HOST = (f"--target={platform.machine()}-linux-gnu", "-fPIC", "-w", "-c")
#: What follows a crash, and the margin of quoted lines, whose numbers aren't the user's.
_NOISE = re.compile(r"^PLEASE submit a bug report(?s:.*)|^[ \d]{4,} \|(?= )", re.MULTILINE)


def home() -> Path | None:
    found = find_spec("ziglang")
    return Path(found.origin).parent if found and found.origin else None


def _run(tool: str, given: bytes, *flags: str, files: tuple[int, ...] = ()) -> tuple[bytes, str]:
    command = [f"{home()}/zig", tool, "-o", "-", *flags]
    done = subprocess.run(command, input=given, capture_output=True, cwd=FOLDER, pass_fds=files)
    log = _NOISE.sub("", done.stderr.decode(errors="replace")).strip()
    if done.returncode:
        raise BuildError(log or f"error: {tool} ended with status {done.returncode}")
    return done.stdout, log


def clang(text: str, *flags: str) -> tuple[bytes, str]:
    """What it makes of `text`, and its log."""
    quiet = "-fno-color-diagnostics", "-fno-crash-diagnostics"
    return _run("clang", text.encode(errors="replace"), *quiet, *flags, "-")


@contextmanager
def in_memory(data: bytes) -> Iterator[int]:
    """A file in no folder, so that a process which is killed leaves nothing behind."""
    with open(os.memfd_create("emulated"), "wb", buffering=0) as file:
        file.write(data)
        yield file.fileno()


@cache
def _support() -> bytes:
    libc, family = f"{home()}/lib/libc/include", platform.machine().removesuffix("_64")
    folders = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any")
    includes = [f"-isystem{home()}/lib/include", *(f"-isystem{libc}/{each}" for each in folders)]
    source = '#include "numbers.c"\n#include "races.c"\n#include "threads.c"\n'
    return clang(source, "-xc", "-O2", "-nostdinc", "-D__GLIBC_MINOR__=28", *includes, *_HOST)[0]


def library(ir: str) -> bytes:
    """A shared library. What it needs of libc is found when it is loaded."""
    with in_memory(clang(ir, "-xir", "-O1", *_HOST)[0]) as own, in_memory(_support()) as support:
        paths = f"/dev/fd/{own}", f"/dev/fd/{support}"
        return _run("ld.lld", b"", "-shared", "-Bsymbolic", *paths, files=(own, support))[0]
