"""The processes that serve one device: its builders, its measuring worker and its baselines' one.

They are shared by all problems of this process, and stay warm from one cell to the next.
"""

import atexit
import gc
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ...runtime.devices import Device
from ...runtime.errors import DeviceError
from ...runtime.folders import ORPHAN_SECONDS, pocl_folder, remove_older
from ..full_disk import blaming_a_full_disk
from ..measuring.failures import Failure
from ..measuring.measurer import Measurer, NotInstalled
from ..threads import Cancelled, Flag, ahead, never
from .builders import Builders
from .heap import release_freed
from .jobs import Arguments, T, WorkerState, on_measurer
from .worker import Timeouts, Worker, WorkerLost

if TYPE_CHECKING:
    from ..checking.case import Case

#: After this many bytes of new problems, the arrays of those that were dropped are looked for.
_COLLECT_BYTES = 64 << 20
R = TypeVar("R")


class _SharedWorker:
    """One that several threads may ask, and that is replaced after a fault of its device."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._lock = worker, threading.Lock()

    def call(
        self,
        job: Callable[[WorkerState, *Arguments], T],
        *arguments: *Arguments,
        timeouts: Timeouts,
        cancelled: Flag = never,
    ) -> T:
        with _taken(self._lock, cancelled):
            try:
                return self._worker.call(job, *arguments, timeouts=timeouts, cancelled=cancelled)
            except Failure as failure:
                if failure.fault.tainted:
                    self._worker.close()
                raise

    def close(self) -> None:
        """Unless it is busy."""
        if self._lock.acquire(blocking=False):
            self._worker.close()
            self._lock.release()


@contextmanager
def _taken(lock: threading.Lock, cancelled: Flag) -> Iterator[None]:
    while not lock.acquire(timeout=0.05):
        if cancelled():
            raise Cancelled
    try:
        yield
    finally:
        lock.release()


class DeviceWorkers:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.builders = Builders(device)
        #: Keys of cases that no longer exist. Finalizers add to it, and so take no lock.
        self._discarded: list[str] = []
        self._uncollected = 0
        self._worker = Worker()
        #: Apart from the measuring worker, which is often replaced and should start quickly.
        self.baselines = _SharedWorker(Worker(multiplies=True))
        self._turnstile = threading.Lock()
        self._lock = threading.Lock()

    def wake(self) -> None:
        """Start the measuring worker while the first builds run."""
        ahead(partial(self.ask, Measurer.ready))

    def ask(self, method: Callable[[Measurer, *Arguments], T], *arguments: *Arguments) -> T:
        """Run a method of the `Measurer` that needs no case, and runs none of the user's code."""
        with self._lock:
            return self._worker.call(
                on_measurer, self.device, method, arguments, timeouts=Timeouts()
            )

    @contextmanager
    def _turn(self, cancelled: Flag) -> Iterator[None]:
        """Take the worker. The turnstile lets a slider in between two trials of a study."""
        with ExitStack() as held:
            with self._turnstile:
                held.enter_context(_taken(self._lock, cancelled))
            yield

    def _collect(self, newcomer: "Case") -> None:
        """A closed panel's problem lies in a cycle, and Python's collector ignores sizes."""
        if self._uncollected > _COLLECT_BYTES:
            self._uncollected = 0
            gc.collect()
            release_freed()
        self._uncollected += newcomer.nbytes

    def call(
        self,
        case: "Case",
        method: Callable[[Measurer, str, *Arguments], T],
        *arguments: *Arguments,
        timeouts: Timeouts,
        cancelled: Flag,
    ) -> T:
        """Run a method of the `Measurer` on a case, sending its arrays if the worker lacks them."""

        def ask(method: Callable[..., R], *arguments: object) -> R:
            what = self.device, method, arguments
            return self._worker.call(
                on_measurer, *what, timeouts=timeouts, cancelled=cancelled, answer=case.ruling
            )

        def forget() -> None:
            if gone := [self._discarded.pop() for _ in range(len(self._discarded))]:
                ask(Measurer.forget, gone)

        with self._turn(cancelled), blaming_a_full_disk(self.device):
            try:
                forget()
                with suppress(NotInstalled):
                    return ask(method, case.key, *arguments)
                self._collect(case)
                weakref.finalize(case, self._discarded.append, case.key)
                try:
                    forget()
                    ask(Measurer.install, case.key, case.input_set, case.output_bounds)
                except (WorkerLost, DeviceError) as error:  # no fault of the candidate's
                    self._worker.close()
                    raise DeviceError(
                        f"Can't set the problem up on {self.device}. {error}"
                    ) from None
                return ask(method, case.key, *arguments)
            except Failure as failure:
                if failure.fault.tainted:
                    self._worker.close()
                raise

    def distrust(self) -> None:
        """Replace the measuring process, in which memory may have been overwritten."""
        with self._lock:
            self._worker.close()

    def close(self) -> None:
        """End the idle processes. Busy ones end by themselves once this process has gone."""
        self.builders.close()
        self.baselines.close()
        if self._lock.acquire(blocking=False):
            self._worker.close()
            self._lock.release()
        # PoCL leaves a file behind for each process, each `#error` and each build that is killed.
        if self.device.type == "CPU":
            remove_older(pocl_folder(), "tempfile_*", ORPHAN_SECONDS)


_workers: dict[Device, DeviceWorkers] = {}
os.register_at_fork(after_in_child=_workers.clear)


def workers_for(device: Device) -> DeviceWorkers:
    return _workers.get(device) or _workers.setdefault(device, DeviceWorkers(device))


@atexit.register
def close_workers() -> None:
    while _workers:
        _workers.popitem()[1].close()
