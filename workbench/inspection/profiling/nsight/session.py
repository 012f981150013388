"""One run of `ncu`: its command, its processes, its folder, and what its failures mean."""

import os
import re
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from ....runtime.arguments import Executable
from ....runtime.errors import DeviceError
from ....runtime.languages.protocols import CODE_NAME
from ....tuning.checking.inputs import InputSet
from ....tuning.local import LocalRunner
from ....tuning.threads import Cancelled
from ....tuning.workers.worker import Worker, WorkerLost, out_of_time
from . import names
from .profiled import greet, run_twice
from .program import Ncu, Unavailable
from .reader import read_report
from .readings import Launch

#: By a part of what `ncu` says.
_WAYS_OUT = {
    "ERR_NVGPUCTRPERM": (
        "Run as root or with CAP_SYS_ADMIN (for a container, --cap-add=SYS_ADMIN), or have an "
        "administrator set the nvidia module's option NVreg_RestrictProfilingToAdminUsers=0."
    ),
    "driver resource was unavailable": (
        "End the other profiler that holds the counters. If it is DCGM: dcgmi profile --pause"
    ),
    "LibraryNotLoaded": (
        "Install the release of Nsight Compute that fits the driver. In a sandbox such as gVisor, "
        "the counters may be out of reach."
    ),
}
_REPORT = "profile.ncu-rep"
_USUAL_WAY_OUT = "See whether `ncu` can profile a program of your own on this machine."


def command(ncu: Ncu, folder: Path, architecture: str, cache: str, skipped: int) -> list[str]:
    """The card's clocks are left alone, as they are for a timing."""
    return [
        *(ncu.path, "--config-file=off", "--target-processes=application-only"),
        *("--clock-control=none", f"--cache-control={'all' if cache == 'cold' else 'none'}"),
        f"--launch-skip={skipped}",
        *(f"--section={section}" for section in names.SECTIONS),
        f"--metrics={','.join(names.further(architecture).values())}",
        *("--apply-rules=no", "--import-source=yes", f"--source-folders={folder / 'source'}"),
        *(f"--log-file={folder / 'log'}", f"--export={folder / _REPORT}"),
    ]


def _ending(status: int | None) -> str:
    ending = f"ended with status {status}" if status else "wrote no report"
    return f"`ncu` {ending}. {_USUAL_WAY_OUT}"


class _Watched(Worker):
    def hang_up(self) -> None:
        """The worker then ends by itself, and `ncu` completes its report."""
        self._connection.shutdown(socket.SHUT_RDWR)

    @property
    def status(self) -> int | None:
        assert self._process is not None
        return self._process.poll()


class Session:
    """Nothing of it outlasts its `with`. Each step may take as long as a build may."""

    def __init__(self, ncu: Ncu, runner: LocalRunner, launches: int) -> None:
        self._ncu, self._runner, self._launches = ncu, runner, launches

    def __enter__(self) -> Self:
        """`ncu` and its worker start now, while the caller builds and makes the inputs."""
        spec = self._runner.spec
        with ExitStack() as resources:
            name = resources.enter_context(tempfile.TemporaryDirectory(prefix="workbench-ncu-"))
            self._folder = folder = Path(name)
            self._report = folder / _REPORT
            (folder / "source").mkdir()
            (folder / "source" / CODE_NAME).write_text(spec.plan.code, "utf-8", "replace")
            tool = command(self._ncu, folder, spec.device.architecture, spec.cache, self._launches)
            # `ncu` copies its sections into the home folder, and would read a user's edits of them.
            self._worker, self._reader = _Watched(tool, {**os.environ, "HOME": name}), Worker()
            resources.callback(self._worker.close)
            resources.callback(self._reader.close)
            self._worker.start()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def record(self, executable: Executable, inputs: InputSet) -> bytes:
        """The report."""
        runner, worker, timeouts = self._runner, self._worker, self._runner.timeouts
        if worker.status is not None:
            raise self._failure(worker.output(), _ending(worker.status))
        try:
            # A worker's clock starts only when it speaks, and under a hung tool it never does.
            with self._limited() as over:
                worker.call(greet, timeouts=timeouts, cancelled=over)
            self._reader.start()
            job = runner.spec.device, executable, inputs, timeouts.build
            worker.call(run_twice, *job, timeouts=timeouts, cancelled=runner.cancelled)
            worker.hang_up()
            with self._limited() as over:
                while worker.status is None:
                    if over():
                        raise Cancelled
                    time.sleep(0.01)
        except WorkerLost as lost:
            if str(lost) == out_of_time("build", timeouts):
                raise self._late() from None
            cause = f"{lost} {_USUAL_WAY_OUT}" if lost.status == "crashed" else str(lost)
            raise self._failure(lost.output, cause) from None
        except DeviceError as error:
            raise self._failure(worker.output(), str(error)) from None
        if worker.status or not self._report.exists():
            raise self._failure(worker.output(), _ending(worker.status))
        return self._report.read_bytes()

    def read(self) -> list[Launch]:
        runner, job = self._runner, (str(self._report), self._ncu.reader)
        try:
            return self._reader.call(
                read_report, *job, timeouts=runner.timeouts, cancelled=runner.cancelled
            )
        except WorkerLost as lost:
            ending = "took too long" if lost.status == "timeout" else "crashed"
            raise Unavailable(
                f"NVIDIA's reader {ending} on the report. Open it in NVIDIA's viewer."
            ) from None

    @contextmanager
    def _limited(self) -> Iterator[Callable[[], bool]]:
        """Gives a flag that also turns true when the time is up."""
        cancelled = self._runner.cancelled
        deadline = time.monotonic() + self._runner.timeouts.build
        try:
            yield lambda: cancelled() or time.monotonic() > deadline
        except Cancelled:
            if cancelled():
                raise
            raise self._late() from None

    def _late(self) -> Unavailable:
        return self._failure(
            "",
            f"Nsight Compute took longer than the limit of {self._runner.timeouts.build:g} s. "
            "Give smaller sizes, or raise it with --build-timeout or build_timeout=.",
        )

    def _failure(self, output: str, cause: str) -> Unavailable:
        """`ncu` reports some errors before it opens its log, and others only there."""
        with suppress(OSError):
            output = f"{(self._folder / 'log').read_text('utf-8', 'replace')}\n{output}"
        errors = re.findall(r"(?m)^==ERROR== (?!The application returned)(.*\S)", output)
        if not errors:
            return Unavailable(f"There are no counters. {cause}")
        said = " ".join(f"{error.rstrip('.')}." for error in dict.fromkeys(errors))[:600]
        way_out = next((text for sign, text in _WAYS_OUT.items() if sign in output), _USUAL_WAY_OUT)
        return Unavailable(f"Nsight Compute read no counters: {said} {way_out}")
