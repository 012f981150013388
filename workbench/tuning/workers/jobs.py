"""What runs in a worker process. A job is any module's function that takes the worker's state."""

import os
import socket
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, TypeVarTuple

from ...runtime.backends.protocols import Compiled, Typedefs
from ...runtime.devices import Device
from ...runtime.discovery import open_queue
from ...runtime.languages.protocols import Build, Compiler
from ..measuring.measurer import Measurer
from . import locks
from .channel import receive, send

Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")


class WorkerState:
    """What a worker keeps from one job to the next, and its line to the workbench."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.queue = cache(open_queue)
        self.measurer = cache(lambda device: Measurer(self.queue(device), self.announce, self.ask))

    def announce(self, phase: str, runs: int = 1, place: str = "") -> None:
        """Start the clock anew: for a "build", for so many of a "run", or without limit.

        If the worker is lost meanwhile, the message starts with `place`.
        """
        printed = os.fstat(1).st_size if place else 0
        send(self._connection, ("phase", (phase, runs, place, printed)))

    def ask(self, *question: object) -> Any:
        send(self._connection, ("question", question))
        return receive(self._connection)


def open_device(worker: WorkerState, device: Device) -> None:
    worker.announce("build")
    worker.queue(device)


def compile_build(
    worker: WorkerState, compiler: Compiler, build: Build, device: Device, typedefs: Typedefs
) -> Compiled:
    with locks.shared(locks.HOST):
        worker.announce("build")
        return compiler.compile(build, device, typedefs, partial(worker.queue, device))


def on_measurer(
    worker: WorkerState,
    device: Device,
    method: Callable[[Measurer, *Arguments], T],
    arguments: tuple[*Arguments],
) -> T:
    return method(worker.measurer(device), *arguments)
