"""Running an outside program that may hang or crash."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..tuning.workers.worker import Cancelled, never


def run_program(
    command: Sequence[str],
    folder: Path,
    deadline: float,
    cancelled: Callable[[], bool] = never,
    environment: Mapping[str, str] | None = None,
) -> tuple[int, str]:
    """Its exit status and all that it printed. `TimeoutError` once `time.monotonic()` is past
    `deadline`. Its temporary files go in `folder`, and so can't be left behind.
    """
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**(os.environ if environment is None else environment), "TMPDIR": str(folder)},
        start_new_session=True,
    ) as process:
        try:
            while True:
                if cancelled():
                    raise Cancelled
                if time.monotonic() > deadline:
                    raise TimeoutError
                with suppress(subprocess.TimeoutExpired):
                    said = process.communicate(timeout=0.05)[0]
                    return process.returncode, said.decode(errors="replace")
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
