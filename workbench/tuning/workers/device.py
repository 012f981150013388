"""The processes that serve one device: its builders and its one measuring worker.

They are shared by all problems of this process, and stay warm from one cell to the next.
"""

import atexit
import gc
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from ...runtime.devices import Device
from ...runtime.errors import DeviceError, WorkbenchError
from ..checking.comparison import Bounds, Fault
from ..checking.inputs import InputSet
from ..checking.judge import Judge
from ..folders import remove_driver_litter
from ..full_disk import blaming_a_full_disk
from ..measuring.measurer import Failure, NotInstalled
from .builders import Builders
from .heap import release_freed
from .worker import Cancelled, Timeouts, Worker, WorkerLost

#: After this many bytes of new problems, the arrays of those that were dropped are looked for.
_COLLECT_BYTES = 64 << 20


class Case(NamedTuple):
    """A problem as the measuring worker holds it, under a key of its own."""

    key: str
    input_set: InputSet
    judge: Judge

    @property
    def nbytes(self) -> int:
        bounds = (array for arrays in self.judge.bounds.values() for array in arrays)
        return (
            sum(array.nbytes for array in (*self.input_set.inputs.values(), *bounds))
            + self.judge.nbytes
        )

    def ruling(self, name: str, *evidence: Any) -> tuple[Fault | None, Bounds | None]:
        """The answer to a worker that doubts an output: its fault, and its new bounds if any."""
        known = self.judge.bounds[name]
        fault = self.judge.fault(name, *evidence)
        return fault, None if self.judge.bounds[name] is known else self.judge.bounds[name]


class DeviceWorkers:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.builders = Builders(device)
        #: Keys of problems that no longer exist. Finalizers add to it, and so take no lock.
        self.discarded: list[str] = []
        self._uncollected = 0
        self._worker = Worker()
        self._turnstile = threading.Lock()
        self._lock = threading.Lock()

    def wake(self) -> None:
        """Start the measuring worker while the first builds run."""

        def start() -> None:
            # A failure here comes again, and is reported, at the first real job.
            with suppress(WorkerLost, WorkbenchError), self._lock:
                self._worker.call("meter", self.device, "ready", timeouts=Timeouts())

        threading.Thread(target=start, name="workbench-wake", daemon=True).start()

    @contextmanager
    def _turn(self, cancelled: Callable[[], bool]) -> Iterator[None]:
        """Take the worker. The turnstile lets a slider in between two trials of a study."""
        with self._turnstile:
            while not self._lock.acquire(timeout=0.05):
                if cancelled():
                    raise Cancelled
        try:
            yield
        finally:
            self._lock.release()

    def _collect(self, newcomer: Case) -> None:
        """A closed panel's problem lies in a cycle, and Python's collector ignores sizes."""
        self._uncollected += newcomer.nbytes
        if self._uncollected > _COLLECT_BYTES:
            self._uncollected = 0
            gc.collect()
            release_freed()

    def call(
        self,
        setup: Case,
        method: str,
        *arguments: object,
        timeouts: Timeouts,
        cancelled: Callable[[], bool],
    ) -> Any:
        """Run a method of `Measurer` on a problem, sending its arrays if the worker lacks them."""

        def ask(*request: object) -> Any:
            return self._worker.call(
                "meter",
                self.device,
                *request,
                timeouts=timeouts,
                cancelled=cancelled,
                answer=setup.ruling,
            )

        def forget() -> None:
            while self.discarded:
                ask("forget", [self.discarded.pop()])

        with self._turn(cancelled), blaming_a_full_disk(self.device):
            try:
                forget()
                with suppress(NotInstalled):
                    return ask(method, setup.key, *arguments)
                self._collect(setup)
                try:
                    forget()
                    ask("install", setup.key, setup.input_set, setup.judge.bounds)
                except (WorkerLost, DeviceError) as error:  # no fault of the candidate's
                    self._worker.close()
                    raise DeviceError(
                        f"Can't set the problem up on {self.device}. {error}"
                    ) from None
                return ask(method, setup.key, *arguments)
            except Failure as failure:
                if failure.fault.tainted:
                    self._worker.close()
                raise

    def close(self) -> None:
        """End the idle processes. Busy ones end by themselves once this process has gone."""
        self.builders.close()
        if self._lock.acquire(blocking=False):
            self._worker.close()
            self._lock.release()
        remove_driver_litter(self.device)


_workers: dict[Device, DeviceWorkers] = {}
os.register_at_fork(after_in_child=_workers.clear)


def workers_for(device: Device) -> DeviceWorkers:
    return _workers.get(device) or _workers.setdefault(device, DeviceWorkers(device))


@atexit.register
def close_workers() -> None:
    while _workers:
        _workers.popitem()[1].close()
