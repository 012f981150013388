"""The main program of a worker process."""

import os
import resource
import select
import socket
import threading
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from ...runtime.backends.protocols import Compiled, Queue, Typedefs, open_queue
from ...runtime.binding import Build
from ...runtime.devices import Device
from ...runtime.errors import WorkbenchError
from ..host_memory import is_shortage
from ..measuring.measurer import Measurer
from ..races.watched import WatchedRuns
from . import locks
from .channel import receive, send


class Jobs:
    """What a worker can be asked to do."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._backend = cache(open_queue)
        self._meters: dict[Device, Measurer] = {}

    def _announce(self, phase: str, runs: int = 1) -> None:
        send(self._connection, ("phase", (phase, runs)))

    def _ask(self, *question: object) -> Any:
        send(self._connection, ("question", question))
        return receive(self._connection)

    def open(self, device: Device) -> None:
        self._announce("build")
        self._backend(device)

    def compile(self, device: Device, build: Build, typedefs: Typedefs) -> Compiled:
        backend: Queue = self._backend(device)
        with locks.shared(locks.HOST):
            self._announce("build")
            return backend.compile(build, typedefs)

    def meter(self, device: Device, method: str, *arguments: object) -> Any:
        if device not in self._meters:
            self._meters[device] = Measurer(self._backend(device), self._announce, self._ask)
        return getattr(self._meters[device], method)(*arguments)

    def watched(self, method: str, device: Device | None, *arguments: object) -> Any:
        """Work under a race checker, on a device or else in the simulator."""
        return getattr(WatchedRuns(device, self._backend, self._announce), method)(*arguments)


def _die_with_the_workbench(descriptor: int) -> None:
    """Linux's PR_SET_PDEATHSIG won't do: it fires when the starting thread ends.

    A fork of the workbench keeps the socket open, and under a tool the parent is that tool.
    """
    parent, watch = os.getppid(), select.poll()
    watch.register(descriptor, select.POLLHUP)
    while os.getppid() == parent and not watch.poll(200):
        pass
    os._exit(0)


def _give_up(error: Exception) -> NoReturn:
    """A message may be half sent or half read, so the workbench learns the cause from the log."""
    os.write(2, f"\nMemoryError in a worker process. {error}".encode())
    os._exit(1)


def main(descriptor: int) -> None:
    threading.Thread(target=_die_with_the_workbench, args=(descriptor,), daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are routine here
    with suppress(OSError):  # if Linux must kill for memory, a worker is the smaller loss
        Path("/proc/self/oom_score_adj").write_text("1000")
    os.set_inheritable(descriptor, False)
    connection = socket.socket(fileno=descriptor)
    jobs = Jobs(connection)
    locks.report = lambda wait: send(connection, ("waiting", wait))
    while True:
        try:
            job, arguments = receive(connection)
        except EOFError:
            os._exit(0)
        except MemoryError as error:
            _give_up(error)
        os.ftruncate(2, 0)
        os.lseek(2, 0, os.SEEK_SET)
        try:
            send(connection, ("result", getattr(jobs, job)(*arguments)))
        except WorkbenchError as error:
            send(connection, ("error", error))
        except Exception as error:  # our own fault, which must not go on the kernel's record
            if is_shortage(error):
                _give_up(error)
            send(
                connection, ("error", WorkbenchError(f"A worker failed:\n{traceback.format_exc()}"))
            )
        del arguments
