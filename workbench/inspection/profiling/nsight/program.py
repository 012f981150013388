"""Finding `ncu`, and the reader of reports that came with it."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob
from pathlib import Path
from typing import NamedTuple

from ....runtime.errors import WorkbenchError
from ....tuning.threads import Cancelled, Flag, never

#: The release that came with CUDA 13.0, which builds our kernels.
OLDEST = (2025, 3)
#: Where NVIDIA's packages put each release, in a folder named after it.
PACKAGES = "/opt/nvidia/nsight-compute"
TOOLKIT = "/usr/local/cuda"
VERSION_SECONDS = 10.0
_INSTALL = (
    "Install it with `conda install -c conda-forge nsight-compute` or with the CUDA toolkit, "
    "and put `ncu` on the PATH."
)


class Unavailable(WorkbenchError):
    """Why there are no counters, and how to get them."""


class Ncu(NamedTuple):
    path: str
    version: tuple[int, ...]
    #: The folder of its own `ncu_report`. Empty if it has none.
    reader: str


def _release(path: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", Path(path).parent.name)]


def _candidates() -> Iterator[str]:
    named = filter(None, map(os.environ.get, ("CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME")))
    folders = [os.path.join(root, "bin") for root in (sys.prefix, *named, TOOLKIT)]
    paths = [shutil.which("ncu", path=folder) for folder in (*os.get_exec_path(), *folders)]
    paths += sorted(glob(f"{escape(PACKAGES)}/*/ncu"), key=_release, reverse=True)
    return iter(dict.fromkeys(os.path.realpath(path) for path in paths if path))


def _introduction(path: str, cancelled: Flag) -> str:
    """What it says to --version. It is often a script, so its whole group may have to be ended."""
    deadline = time.monotonic() + VERSION_SECONDS
    with subprocess.Popen(
        [path, "--version"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    return process.communicate(timeout=0.05)[0].decode(errors="replace")
                if cancelled():
                    raise Cancelled
            return f"no answer in {VERSION_SECONDS:g} s"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def _reader(path: str, release: str) -> str:
    """The toolkit's `bin/ncu` only passes its arguments on to a release that lies elsewhere."""
    folder = Path(path).parent
    homes = (
        *(folder, folder.parent.parent, folder.parent / f"nsight-compute-{release}"),
        *(Path(PACKAGES) / release, folder.parent / "lib" / "nsight-compute"),
    )
    readers = (home / "extras" / "python" for home in homes)
    return next((str(each) for each in readers if os.path.isfile(each / "ncu_report.py")), "")


def find(cancelled: Flag = never) -> Ncu:
    """The first that is new enough. npm has a program of the same name, which is passed over."""
    objections = []
    for path in _candidates():
        try:
            said = _introduction(path, cancelled)
        except OSError as error:
            said = str(error)
        if not (found := re.search(r"(?s)Nsight Compute.*Version (\d+\.\d+\.\d+)", said)):
            said = " ".join(said.split())[:200] or "no answer"
            objections.append(f"{path} doesn't give its version as Nsight Compute does ({said})")
        elif (version := tuple(map(int, found[1].split(".")))) < OLDEST:
            objections.append(f"{path} is release {found[1]}")
        else:
            return Ncu(path, version, _reader(path, found[1]))
    raise Unavailable(
        f"Counters need Nsight Compute {OLDEST[0]}.{OLDEST[1]} or later, but "
        f"{'; '.join(objections) or '`ncu` was not found'}. {_INSTALL}"
    )
