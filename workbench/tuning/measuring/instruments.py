"""The host side of `instruments.cl`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import cycle
from pathlib import Path

import numpy as np

from ...runtime.backends.protocols import Call, Memory, Queue
from ...runtime.binding import Build
from ...template.readers.c import OWN_HEADERS, File, read_source
from ..workers.build_cache import BuildCache, build_key

_KERNELS = ("evict", "stall", "crowd", "checksum", *(f"outside{width}" for width in (1, 2, 4, 8)))
#: An H100 takes 30 µs for this many steps, and its driver up to as long to hand over one launch.
_STALL_STEPS = 7000
#: Steps of arithmetic, and groups for each compute unit by turns. On an H100 these bring out a
#: missing barrier in most runs, where a load on memory never does.
_CROWD_STEPS, _CROWD_GROUPS = 1500, (3, 8)


class Instruments:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        limits = queue.device.limits
        text = Path(__file__).with_suffix(".cl").read_text()
        if queue.device.backend == "cuda":
            text = read_source(
                File("", f"#include <workbench/portable.h>\n{text}", OWN_HEADERS)
            ).code
        build = Build(f"#define IS_GPU {limits['is_gpu']}\n{text}", (), _KERNELS)
        cache, key = BuildCache(), build_key(queue.device, build)
        if (compiled := cache.get(key)) is None:
            cache.put(key, compiled := queue.compile(build, {}))
        self._program = queue.load(compiled)
        self._group = min(256, limits["max_work_group_size"]) if limits["is_gpu"] else 1
        self._items = self._group * limits["max_compute_units"] * 8
        self._result = queue.allocate(4)
        self._crowds = cycle(_CROWD_GROUPS)

    @cached_property
    def _ballast(self) -> Memory:
        memory = self._queue.allocate(self._queue.flush_bytes)
        self._queue.fill(memory, 0, self._queue.flush_bytes)
        return memory

    @cached_property
    def _other_queue(self) -> Queue:
        return self._queue.beside()

    def _launch(self, kernel: str, count: int, *buffers: Memory) -> None:
        memory = {str(index): buffer for index, buffer in enumerate(buffers)}
        call = Call(
            kernel, (self._items,), (self._group,), (*memory, np.uint64(count).tobytes(), "result")
        )
        self._queue.launch(self._program, call, memory | {"result": self._result})

    def _ask(self, kernel: str, count: int, *buffers: Memory) -> int:
        answer = np.zeros(1, np.uint32)
        self._queue.fill(self._result, 0, 4)
        self._launch(kernel, count, *buffers)
        self._queue.read(answer, self._result)
        return int(answer[0])

    def evict(self) -> None:
        """Queue the emptying of the device's caches."""
        self._launch("evict", self._queue.flush_bytes // 16, self._ballast)

    @contextmanager
    def crowding(self) -> Iterator[None]:
        """Meanwhile another queue competes for the device, which upsets a kernel's usual order."""
        steps = np.uint64(_CROWD_STEPS).tobytes()
        items = self._group * self._queue.device.limits["max_compute_units"] * next(self._crowds)
        call = Call("crowd", (items,), (self._group,), (steps, "result"))
        self._other_queue.launch(self._program, call, {"result": self._result})
        yield
        self._other_queue.finish()

    def cover(self, launches: int) -> None:
        """Queue enough idle work for a GPU's OpenCL driver to hand over `launches` meanwhile.

        NVIDIA's holds back all that waits for an event, and then submits it launch by launch.
        Without this, a short kernel's time would be the driver's.
        """
        device = self._queue.device
        if device.backend == "opencl" and device.type == "GPU":
            self._stall(_STALL_STEPS * (launches + 1))

    def _stall(self, steps: int) -> None:
        call = Call("stall", (1,), (1,), (np.uint64(steps).tobytes(), "result"))
        self._queue.launch(self._program, call, {"result": self._result})

    def clock(self, steps: int) -> tuple[float, float]:
        """Milliseconds for this much idle work, by the device's timer and by the host's clock."""
        self._stall(1)  # a driver may compile at the first launch
        self._queue.finish()
        with self._queue.timer(lambda: None, lambda: self._stall(steps)) as timer:
            start = time.monotonic()
            return timer(), 1000 * (time.monotonic() - start)

    def checksum(self, memory: Memory, nbytes: int) -> int:
        """`nbytes` must be a multiple of 16."""
        return self._ask("checksum", nbytes // 16, memory)

    def within(self, got: Memory, low: Memory, high: Memory, count: int, width: int) -> bool:
        """Whether `count` numbers of `width` bytes all lie between their bounds."""
        return not self._ask(f"outside{width}", count, got, low, high)
