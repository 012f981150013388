"""What the measuring worker of a device can be asked, and the cases that it holds."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.arguments import Executable
from ...runtime.backends.protocols import Queue
from ...runtime.errors import DeviceError, WorkbenchError
from ..checking.comparison import Bounds, Fault, unwritten
from ..checking.fields import Arrays
from ..checking.inputs import InputSet
from ..workers.heap import release_freed
from ..workers.locks import lock_name, shared
from .buffers import DeviceBuffers, Signature
from .failures import Failure, printed
from .instruments import instruments_for
from .product import DeviceProduct
from .runs import Conditions, Runs
from .stages import Trace, traced
from .timing import Measurement, Timing

#: Enough for a few problems and their further cases, as long as they leave room.
_KEPT_CASES = 96
_KEPT_BYTES, _KEPT_ON_CPU = 2 << 30, 128 << 20


class NotInstalled(WorkbenchError):
    """This process doesn't hold the problem's buffers yet, or no longer does."""


class Measurer:
    def __init__(
        self,
        queue: Queue,
        announce: Callable[..., None],
        ask: Callable[..., tuple[Fault | None, Bounds | None]],
    ) -> None:
        """`ask` gets the judge's ruling on an output."""
        self._queue, self._announce = queue, announce
        self._lock = lock_name(queue.device)
        self._cases: dict[str, DeviceBuffers] = {}
        self._products: dict[str, DeviceProduct] = {}
        with shared(self._lock):
            self._instruments = instruments_for(queue)
            self._instruments.evict()
            queue.finish()
        self._runs = Runs(queue, announce, ask)
        self._timing = Timing(queue, announce, self._runs, self._instruments)

    def ready(self) -> None:
        """Nothing: asking for it starts the measurer ahead of its first job."""

    def install(self, key: str, input_set: InputSet, bounds: Mapping[str, Bounds]) -> None:
        self.forget([key, *list(self._cases)[: 1 - _KEPT_CASES]])
        device, new = self._queue.device, sum(spec.nbytes for spec in input_set.specs.values())
        room = _KEPT_ON_CPU if device.type == "CPU" else _KEPT_BYTES
        room = min(device.limits["global_mem_size"] // 8, room)
        # The largest doesn't count, or a small case would push out the problem that it is for.
        while sum(sorted([new, *(buffers.nbytes for buffers in self._cases.values())])[:-1]) > room:
            self.forget([next(iter(self._cases))])
        with shared(self._lock):
            try:
                buffers = DeviceBuffers(self._queue, self._instruments, input_set)
                buffers.expect(bounds)
            except DeviceError:
                if not self._cases:
                    raise
            else:
                self._cases[key] = buffers
                return
        self._cases.clear()  # make room, and try once more
        self.install(key, input_set, bounds)

    def forget(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._products.pop(key, None)
            if key in self._cases:
                del self._cases[key]
                release_freed()

    def multiply(self, key: str, a: NDArray[Any], b: NDArray[Any]) -> None:
        with shared(self._lock):
            self._announce("build")
            self._products[key] = self._instruments.product(a, b)

    def product_rows(self, key: str, rows: NDArray[np.float64], start: int) -> None:
        """Fill `rows`, which lie in a file."""
        if key not in self._products:
            raise NotInstalled
        with shared(self._lock):
            self._products[key].read(rows, start)

    def outputs(self, key: str, candidate: Executable) -> Arrays:
        """Run a candidate that is to serve as the reference for the others."""
        buffers = self._buffers_of(key)
        names = [name for name, spec in buffers.input_set.specs.items() if spec.role != "in"]
        with self._runs.holding(shared):
            self._runs.run(buffers, candidate, "low")
            over_other = {name: buffers.read(name) for name in names}
            self._runs.run(buffers, candidate)
            results = {name: buffers.read(name) for name in names}
        for name, result in results.items():
            is_whole = name not in buffers.input_set.summarised
            if is_whole and (fault := unwritten(name, result, over_other[name])):
                raise Failure("wrong", fault, printed())
        return results

    def check(self, key: str, candidate: Executable, conditions: Conditions) -> float:
        """Run once and inspect everything. Returns roughly the seconds that the kernel took."""
        buffers = self._buffers_of(key)
        with self._runs.holding(shared):
            candidate = self._runs.under(conditions, buffers, candidate)
            is_fresh = conditions.after is None
            seconds = self._runs.run(buffers, candidate, conditions.poison, is_fresh)
            self._runs.judge(buffers, is_fresh and conditions.poison == "nan", conditions.closely)
        return seconds

    def trace(
        self,
        key: str,
        candidate: Executable,
        conditions: Conditions,
        watched: Mapping[str, Collection[Signature]],
        kept: Collection[str],
    ) -> Trace:
        """Run once, and look at the buffers after each launch. Nothing is judged."""
        buffers = self._buffers_of(key)
        with self._runs.holding(shared):
            candidate = self._runs.under(conditions, buffers, candidate)
            launches = self._runs.begun(
                buffers, candidate, conditions.poison, conditions.after is None
            )
            return traced(buffers, candidate, launches, watched, kept)._replace(output=printed())

    def repeat(self, key: str, candidate: Executable, seconds: float) -> None:
        """Run again and again beside other work, so that a race gets its chance."""
        buffers = self._buffers_of(key)
        with self._runs.holding(shared):
            self._runs.run(buffers, candidate)
            program, (memory,) = self._runs.prepare(buffers, candidate)
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                self._announce("run", len(candidate.calls))
                buffers.reset()
                with self._instruments.crowding():
                    candidate.enqueue(self._queue, program, memory)
                    self._queue.finish()
                self._runs.judge(buffers)

    def measure(
        self, key: str, candidate: Executable, cold: bool, best_ms: float | None
    ) -> Measurement:
        self.check(key, candidate, Conditions())
        output, buffers = printed(), self._buffers_of(key)
        return self._timing.measure(buffers, candidate, cold, best_ms)._replace(output=output)

    def sample(self, key: str, candidate: Executable, cold: bool) -> Measurement:
        return self._timing.sample(self._buffers_of(key), candidate, cold)

    def launch_times(self, key: str, candidate: Executable, cold: bool) -> list[float]:
        return self._timing.launch_times(self._buffers_of(key), candidate, cold)

    def race(self, key: str, candidates: Sequence[Executable], cold: bool) -> list[Measurement]:
        return self._timing.race(self._buffers_of(key), candidates, cold)

    def _buffers_of(self, key: str) -> DeviceBuffers:
        if key not in self._cases:
            raise NotInstalled
        self._cases[key] = self._cases.pop(key)  # the most recently used comes last
        return self._cases[key]
