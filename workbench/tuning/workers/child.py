"""The main program of a worker process."""

import os
import resource
import select
import socket
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ...runtime.errors import WorkbenchError
from ..host_memory import is_shortage
from . import locks
from .channel import receive, send
from .jobs import WorkerState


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
    state = WorkerState(connection)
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
            send(connection, ("result", job(state, *arguments)))
        except WorkbenchError as error:
            send(connection, ("error", error))
        except Exception as error:  # our own fault, which must not go on the kernel's record
            if is_shortage(error):
                _give_up(error)
            send(
                connection, ("error", WorkbenchError(f"A worker failed:\n{traceback.format_exc()}"))
            )
        del arguments
