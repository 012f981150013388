"""Starting Oclgrind. It is loaded into a process of ours alone, and so is nobody's device."""

import json
import os
import pickle
import re
import shutil
import signal
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...runtime.errors import DeviceError, WorkbenchError
from ...runtime.opencl.discovery import simulator
from ...tuning.processes.locks import HOST, shared
from ...tuning.processes.worker import PACKAGE_PARENT, WORKER_ENVIRONMENT, WorkerLost
from ..programs import run_program

#: Each takes Oclgrind a fraction of a millisecond to write.
MOST_REPORTS = 5000
FATAL = r"OCLGRIND FATAL ERROR.*\n\s*(.*)"
UNSUPPORTED = "Oclgrind can't run this kernel: {}"
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from workbench.inspection.races.child import main; main(int(sys.argv[2]))"
)


class Simulator:
    def __init__(self, limits: Mapping[str, int]) -> None:
        # The command preloads it. pyopencl's extra registers it as a driver instead.
        wrapper = shutil.which("oclgrind")
        if not wrapper and not simulator():
            raise DeviceError(
                "The race check needs Oclgrind, which isn't installed. Run `apt install oclgrind`, "
                "or `pip install 'pyopencl[oclgrind]'`."
            )
        paths = [os.path.abspath(path) for path in sys.path if path and isinstance(path, str)]
        start = [sys.executable, "-P", "-c", _START, json.dumps([*paths, PACKAGE_PARENT])]
        self._command = [*([os.path.abspath(wrapper)] if wrapper else []), *start, str(os.getpid())]
        # A user's own settings, such as OCLGRIND_QUICK, could hide a race.
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("OCLGRIND_")}
        self._environment |= WORKER_ENVIRONMENT | {
            "OCLGRIND_DATA_RACES": "1",
            "OCLGRIND_MAX_ERRORS": str(MOST_REPORTS),
            "OCLGRIND_LOCAL_MEM_SIZE": str(limits["local_mem_size"]),
            "OCLGRIND_MAX_WGSIZE": str(limits["max_work_group_size"]),
            "OCLGRIND_GLOBAL_MEM_SIZE": str(limits["global_mem_size"]),
        }

    def call(
        self,
        job: Callable[..., object],
        arguments: tuple[object, ...],
        folder: Path,
        seconds: float,
        cancelled: Callable[[], bool],
    ) -> Any:
        """Run a function of `child`. Raises its error, `TimeoutError` or `WorkerLost`."""
        (folder / "job").write_bytes(pickle.dumps((job, arguments)))
        (answer := folder / "answer").unlink(missing_ok=True)
        with shared(HOST):
            deadline = time.monotonic() + seconds
            status, said = run_program(
                self._command, folder, deadline, cancelled, self._environment
            )
        if status or not answer.exists():
            cause = signal.strsignal(-status) if status < 0 else f"status {status}"
            last = " ".join(said[-600:].split())
            raise WorkerLost("crashed", f"Oclgrind ended early ({cause}). {last}".strip())
        result = pickle.loads(answer.read_bytes())
        if isinstance(result, DeviceError) and (fatal := re.search(FATAL, said)):
            raise WorkerLost("crashed", UNSUPPORTED.format(fatal[1]))
        if isinstance(result, WorkbenchError):
            raise result
        return result
