"""The pool of processes that build for one device."""

import heapq
import itertools
import os
import threading
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

from ...runtime import registry
from ...runtime.backends.protocols import Compiled, Typedefs
from ...runtime.build_cache import BuildCache, build_key
from ...runtime.devices import Device
from ...runtime.errors import BuildError, WorkbenchError
from ...runtime.languages.protocols import Build, Compiler
from ..full_disk import blaming_a_full_disk
from ..threads import core_count, detach
from .idle import IdleWorkers
from .jobs import compile_build, open_device
from .worker import Timeouts, Worker, WorkerLost

#: Priorities: someone is waiting; a study's next trials; a guess at what comes next.
NOW, SOON, MAYBE = range(3)
_REMEMBERED = 512
# A driver opens one context at a time. If all ask at once, all are ready late; in turn, the first
# are building while the others wait.
_OPENING_AT_ONCE = 4


def builder_count(device: Device) -> int:
    """`$WORKBENCH_BUILDERS`, else the cores that measuring leaves free, as memory allows."""
    if (chosen := os.environ.get("WORKBENCH_BUILDERS", "")).isdecimal():
        return max(int(chosen), 1)
    cores = core_count()
    each = registry.driver(device.backend).traits.builder_bytes if device.backend else 0
    affordable = device.limits["global_mem_size"] // each if each else cores
    return max(min(cores if cores <= 4 else cores - 1, affordable, 32), 1)


@dataclass
class _Order:
    compiler: Compiler
    build: Build
    typedefs: Typedefs
    timeouts: Timeouts
    futures: list[Future[Compiled]] = field(default_factory=list)
    started: bool = False


class Builders:
    """Builds run most urgent first, once however many ask, and not at all if all have cancelled."""

    def __init__(self, device: Device) -> None:
        self.size = builder_count(device)
        self._device = device
        self._cache = BuildCache()
        self._lock = threading.Lock()
        self._orders: dict[str, _Order] = {}
        self._queue: list[tuple[float, int, str]] = []
        self._arrivals = itertools.count()
        self._recent: dict[str, Compiled | BuildError] = {}
        self._idle = IdleWorkers()
        self._running = 0
        #: What the latest builds took.
        self.seconds: deque[float] = deque(maxlen=self.size)
        self._opening = threading.Semaphore(_OPENING_AT_ONCE)

    def submit(
        self,
        compiler: Compiler,
        build: Build,
        typedefs: Typedefs,
        timeouts: Timeouts,
        priority: float,
    ) -> Future[Compiled]:
        """A lower `priority` runs sooner. The future fails with our errors or `WorkerLost`."""
        key = build_key(compiler, self._device, build)
        future: Future[Compiled] = Future()
        with self._lock:
            if (known := self._recent.get(key) or self._cache.get(key)) is not None:
                _settle(future, known)
                return future
            order = self._orders.setdefault(key, _Order(compiler, build, typedefs, timeouts))
            order.futures.append(future)
            heapq.heappush(self._queue, (priority, next(self._arrivals), key))
            self._employ(len(self._orders))
        return future

    def open(self, count: int) -> None:
        """Get up to so many processes ready for builds that are sure to come."""
        with self._lock:
            self._employ(count)

    def _employ(self, count: int) -> None:
        while self._running < min(self.size, count):
            self._running += 1
            detach("builder", self._serve)

    def close(self) -> None:
        """End the idle processes."""
        self._idle.close()

    def _next(self) -> tuple[str, _Order] | None:
        while self._queue:
            busy = sum(order.started for order in self._orders.values())
            if self._queue[0][0] >= MAYBE and busy >= max(self.size - 1, 1):
                return None  # a guess leaves a process free for what is urgent
            key = heapq.heappop(self._queue)[2]
            if (order := self._orders.get(key)) is None or order.started:
                continue
            if all(future.cancelled() for future in order.futures):
                del self._orders[key]
                continue
            order.started = True
            return key, order
        return None

    def _serve(self) -> None:
        worker = self._idle.take() or Worker(yields=self._device.type == "GPU")
        while True:
            if not worker.has_worked:
                self._open(worker)
            with self._lock:
                if (found := self._next()) is None:
                    self._running -= 1
                    self._idle.put(worker)
                    return
            self._build(worker, *found)

    def _open(self, worker: Worker) -> None:
        """Get a new process ready before it takes a job that a warm one could be doing."""
        # A failure here comes again, and is reported, at the first build.
        with suppress(WorkerLost, WorkbenchError):
            worker.start()
            with self._opening:
                if self._device.backend:
                    worker.call(open_device, self._device, timeouts=Timeouts())

    def _build(self, worker: Worker, key: str, order: _Order) -> None:
        result: Compiled | Exception
        began = time.monotonic()
        try:
            with blaming_a_full_disk(self._device):
                what = order.compiler, order.build, self._device, dict(order.typedefs)
                result = worker.call(compile_build, *what, timeouts=order.timeouts)
        except Exception as error:
            result = error
        with self._lock:
            self.seconds.append(time.monotonic() - began)
            if isinstance(result, (Compiled, BuildError)):
                self._recent[key] = result
                if len(self._recent) > _REMEMBERED:
                    del self._recent[next(iter(self._recent))]
            del self._orders[key]
        if isinstance(result, Compiled):
            self._cache.put(key, result)
        for future in order.futures:
            _settle(future, result)


def _settle(future: Future[Compiled], result: Compiled | Exception) -> None:
    if not future.set_running_or_notify_cancel():
        return
    if isinstance(result, Compiled):
        future.set_result(result)
    else:
        future.set_exception(result.with_traceback(None))
