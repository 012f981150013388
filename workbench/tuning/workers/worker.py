"""The workbench's handle on one worker process."""

import json
import math
import os
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import IO, Any

from ...runtime import registry
from ...runtime.errors import DeviceError, InputError
from ..host_memory import is_shortage, kills_for_memory, shortage, sign_of_shortage
from ..threads import Cancelled, Flag, never
from .channel import receive, send
from .jobs import Arguments, T, WorkerState
from .waits import say

_NO_LINKER = (
    "Kernels on the CPU need the system linker, ld, which is missing. "
    "`workbench doctor` says how to install it."
)
# A new interpreter, not a fork: drivers don't survive forking, and `multiprocessing` would run
# the user's script again unless it had a `__main__` guard.
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from workbench.tuning.workers.child import main; main(int(sys.argv[2]))"
)
_MOST_OUTPUT = 4 << 20
_NICENESS = 10
RUN_SECONDS, BUILD_SECONDS = 10.0, 120.0
_PACKAGE_PARENT = os.path.abspath(os.path.join(__file__, *[os.pardir] * 4))


@dataclass(frozen=True)
class Timeouts:
    """Seconds allowed for one run of a kernel, and for one build."""

    run: float = RUN_SECONDS
    build: float = BUILD_SECONDS

    def __post_init__(self) -> None:
        if not all(isinstance(limit, int | float) and limit > 0 for limit in vars(self).values()):
            raise InputError("A time limit must be a positive number of seconds.")


class WorkerLost(Exception):
    """The worker crashed or overran a limit. The next job starts a new one."""

    def __init__(self, status: str, message: str, output: str = "") -> None:
        super().__init__(message)
        self.status = status
        #: What the job had printed.
        self.output = output


class Worker:
    """Runs one job at a time. The process starts on demand and is replaced whenever it is lost."""

    def __init__(
        self,
        tool: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        yields: bool = False,
        multiplies: bool = False,
    ) -> None:
        """`tool` is the command of a program that is to start the process and watch it.

        One that `yields` gets the cores only after the workbench and the measuring worker.
        Unless it `multiplies`, NumPy's BLAS starts no threads there.
        """
        self._yields, self._multiplies = yields, multiplies
        self._tool = tool
        self._environment = environment
        #: Whether the present process has answered a job, and so has its driver loaded.
        self.has_worked = False
        self._process: subprocess.Popen[bytes] | None = None
        self._earlier_kills = 0
        #: The launch that it is in, and how many bytes those before that have printed.
        self._place, self._printed = "", 0
        self._resources = ExitStack()
        self._connection: socket.socket
        self._output: IO[bytes]

    def start(self) -> None:
        if self._process is not None and self._process.poll() is None:
            return
        self.close()
        try:
            self._spawn()
        except OSError as error:
            self.close()
            raise DeviceError(
                f"Can't start a worker process: {error}. Check the room in the temporary folder, "
                "and the limits on memory, processes and open files."
            ) from None

    def _spawn(self) -> None:
        self._earlier_kills = kills_for_memory()
        self._connection, theirs = socket.socketpair()
        self._resources.enter_context(self._connection)
        self._output = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        # The working folder may hold a user's own `random.py`; the package needs nothing from it.
        paths = [path for path in sys.path if path and isinstance(path, str)] + [_PACKAGE_PARENT]
        environment = {**(self._environment or os.environ)}
        environment |= {} if self._multiplies else {"OPENBLAS_NUM_THREADS": "1"}
        for driver in registry.drivers():
            environment |= driver.traits.environment
        with theirs:
            self._process = subprocess.Popen(
                [
                    *self._tool,
                    sys.executable,
                    "-P",
                    "-c",
                    _START,
                    json.dumps(paths),
                    str(theirs.fileno()),
                ],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,  # so that Ctrl-C reaches the workbench alone
            )
        if self._yields:
            with suppress(OSError):
                own = os.getpriority(os.PRIO_PROCESS, 0)
                os.setpriority(os.PRIO_PROCESS, self._process.pid, own + _NICENESS)

    def output(self) -> str:
        """The start of what the present or the last job has printed."""
        if self._process is None:
            return ""
        descriptor = self._output.fileno()
        return os.pread(descriptor, _MOST_OUTPUT, 0).decode(errors="replace")

    def close(self) -> None:
        if self._process is not None:
            if self._process.poll() is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)  # a linker it started goes too
            # A process whose GPU kernel is still running may take its time to go.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(30)
            self._process = None
        self.has_worked = False
        self._resources.close()

    def call(
        self,
        job: Callable[[WorkerState, *Arguments], T],
        *arguments: *Arguments,
        timeouts: Timeouts,
        cancelled: Flag = never,
        answer: Callable[..., object] = lambda: None,
    ) -> T:
        """Run a module's function there. Its result is returned and its error raised here.

        `answer` replies to the questions that it asks on the way.
        """
        self.start()
        self._place, self._printed = "", 0
        try:
            send(self._connection, (job, arguments))
            kind, value = self._await(timeouts, cancelled, answer)
        except (EOFError, ConnectionError):
            lost = self._lost("crashed", self._cause_of_death())
            was_killed = self._process is not None and self._process.poll() == -signal.SIGKILL
            self.close()
            if was_killed and kills_for_memory() > self._earlier_kills:
                raise shortage("Linux killed a worker process") from None
            if sign := sign_of_shortage(lost.output[-2000:]):
                raise shortage(sign) from None
            raise lost from None
        except BaseException:
            self.close()  # its answer would be taken for the next job's
            raise
        self.has_worked = True
        if kind == "error":
            if is_shortage(value):
                self.close()
                raise shortage(sign_of_shortage(str(value)) or "")
            try:
                raise value
            finally:
                del value  # in a cycle with this frame, it would keep the callers' arrays alive
        result: T = value
        return result

    def _await(
        self, timeouts: Timeouts, cancelled: Flag, answer: Callable[..., object]
    ) -> tuple[str, Any]:
        """The worker announces each phase, and each announcement restarts the clock."""
        phase, deadline = "wait", math.inf
        with selectors.DefaultSelector() as selector:
            selector.register(self._connection, selectors.EVENT_READ)
            while True:
                if selector.select(0.05):
                    kind, value = receive(self._connection)
                    if kind == "question":
                        send(self._connection, answer(*value))
                        continue
                    if kind == "waiting":
                        say(value)
                        continue
                    if kind != "phase":
                        return kind, value
                    phase, runs, self._place, self._printed = value
                    deadline = time.monotonic() + runs * vars(timeouts).get(phase, math.inf)
                elif time.monotonic() > deadline:
                    raise self._lost("timeout", out_of_time(phase, timeouts))
                if cancelled():
                    raise Cancelled

    def _lost(self, status: str, message: str) -> WorkerLost:
        return WorkerLost(status, f"{self._place}{message}", self.output())

    def _cause_of_death(self) -> str:
        assert self._process is not None
        try:
            code = self._process.wait(5)
        except subprocess.TimeoutExpired:
            return "The worker process stopped answering."
        if code < 0:
            cause = f"was killed by {signal.Signals(-code).name} ({signal.strsignal(-code)})"
        else:
            cause = f"ended with status {code}"
        size = os.fstat(self._output.fileno()).st_size
        start = max(size - 600, self._printed)
        said = os.pread(self._output.fileno(), 600, start).decode(errors="replace")
        if -code in (signal.SIGSEGV, signal.SIGBUS):
            said = f"Look for an access far out of bounds. {said}"
        elif -code == signal.SIGABRT and not shutil.which("ld"):
            said = f"{_NO_LINKER} {said}"
        return f"The worker process {cause}. {' '.join(said.split())}".rstrip(". ") + "."


def out_of_time(phase: str, timeouts: Timeouts) -> str:
    if phase == "build":
        return (
            f"The build took longer than the limit of {timeouts.build:g} s. "
            "Raise it with --build-timeout or build_timeout=."
        )
    return (
        f"The kernel ran longer than the limit of {timeouts.run:g} s. "
        "Raise it with --timeout or timeout=, or look for an endless loop."
    )
