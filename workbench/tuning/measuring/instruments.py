"""Emptying caches, comparing outputs and testing the timer, on the device where it can run C."""

import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime import registry
from ...runtime.backends.protocols import Call, Memory, Queue
from ...runtime.build_cache import BuildCache, build_key
from ...runtime.errors import DeviceError
from ...runtime.languages.protocols import Build, Compiler
from ...template.readers.c import read
from ...template.readers.c_source import OWN_HEADERS
from ...template.readers.source import File
from .product import DeviceProduct

_KERNELS = ("evict", "stall", "crowd", "checksum", *(f"outside{width}" for width in (1, 2, 4, 8)))
#: An H100 takes so long for this many steps, and its driver up to as long to hand over one launch.
_STALL_STEPS, _STALL_SECONDS = 7000, 30e-6
#: Filling this much memory takes about as long as a step.
_BYTES_A_STEP = 64
#: Steps of arithmetic, and groups for each compute unit by turns. On an H100 these bring out a
#: missing barrier in most runs, where a load on memory never does.
_CROWD_STEPS, _CROWD_GROUPS = 1500, (3, 8)


class Instruments:
    """What checking and timing need of a device. These work through any queue, on the host."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    @cached_property
    def _ballast(self) -> Memory:
        memory = self._queue.allocate(self._queue.flush_bytes)
        self._queue.fill(memory, 0, self._queue.flush_bytes)
        return memory

    def evict(self) -> None:
        """Queue the emptying of the device's caches."""
        self._queue.fill(self._ballast, 0, self._queue.flush_bytes)

    def crowding(self) -> AbstractContextManager[None]:
        """Meanwhile other work competes for the device, which upsets a kernel's usual order."""
        return nullcontext()

    def cover(self, launches: int) -> None:
        """Queue enough idle work for a driver that submits late to hand over `launches` meanwhile.

        Without this, a short kernel's time would be the driver's.
        """
        device = self._queue.device
        if device.type == "GPU" and registry.driver(device.backend).traits.submits_late:
            self._stall(_STALL_STEPS * (launches + 1))

    def stall_for(self, seconds: float) -> None:
        """Queue idle work of roughly this length."""
        self._stall(1 + int(seconds * _STALL_STEPS / _STALL_SECONDS))

    def _stall(self, steps: int) -> None:
        for _ in range(-(-steps * _BYTES_A_STEP // self._queue.flush_bytes)):
            self.evict()

    def clock(self, steps: int) -> tuple[float, float]:
        """Milliseconds for this much idle work, by the device's timer and by the host's clock."""
        self._stall(1)  # a driver may compile at the first launch
        self._queue.finish()
        with self._queue.timer(lambda: None, lambda: self._stall(steps)) as timer:
            start = time.monotonic()
            return timer(), 1000 * (time.monotonic() - start)

    def product(self, a: NDArray[Any], b: NDArray[Any]) -> DeviceProduct:
        raise DeviceError("This device runs no C.")

    def checksum(self, memory: Memory, nbytes: int) -> int:
        """`nbytes` must be a multiple of 16."""
        self._queue.read(content := np.empty(nbytes, np.uint8), memory)
        return zlib.crc32(content.data)


class KernelInstruments(Instruments):
    """The same by the kernels of `instruments.cl`, so that no large buffer leaves the device."""

    def __init__(self, queue: Queue, compiler: Compiler) -> None:
        super().__init__(queue)
        self._compiler, limits = compiler, queue.device.limits
        self._program = self._loaded("instruments.cl", _KERNELS)
        self._group = min(256, limits["max_work_group_size"]) if limits["is_gpu"] else 1
        self._items = self._group * limits["max_compute_units"] * 8
        self._result = queue.allocate(4)
        self._crowds = cycle(_CROWD_GROUPS)

    def _loaded(self, file: str, kernels: tuple[str, ...]) -> Any:
        queue, device = self._queue, self._queue.device
        text = Path(__file__).with_name(file).read_text()
        code = read(File("", f"#include <workbench/portable.h>\n{text}", OWN_HEADERS), ()).code
        build = Build(f"#define IS_GPU {device.limits['is_gpu']}\n{code}", (), kernels)
        cache, key = BuildCache(), build_key(self._compiler, device, build)
        if (compiled := cache.get(key)) is None:
            cache.put(key, compiled := self._compiler.compile(build, device, {}, lambda: queue))
        return queue.load(compiled)

    @cached_property
    def _product_program(self) -> Any:
        return self._loaded("product.cl", ("product",))

    def product(self, a: NDArray[Any], b: NDArray[Any]) -> DeviceProduct:
        return DeviceProduct(self._queue, self._product_program, a, b)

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
        self._launch("evict", self._queue.flush_bytes // 16, self._ballast)

    @contextmanager
    def crowding(self) -> Iterator[None]:
        steps = np.uint64(_CROWD_STEPS).tobytes()
        items = self._group * self._queue.device.limits["max_compute_units"] * next(self._crowds)
        call = Call("crowd", (items,), (self._group,), (steps, "result"))
        self._other_queue.launch(self._program, call, {"result": self._result})
        yield
        self._other_queue.finish()

    def _stall(self, steps: int) -> None:
        call = Call("stall", (1,), (1,), (np.uint64(steps).tobytes(), "result"))
        self._queue.launch(self._program, call, {"result": self._result})

    def checksum(self, memory: Memory, nbytes: int) -> int:
        return self._ask("checksum", nbytes // 16, memory)

    def within(self, got: Memory, low: Memory, high: Memory, count: int, width: int) -> bool:
        """Whether `count` numbers of `width` bytes all lie between their bounds."""
        return not self._ask(f"outside{width}", count, got, low, high)


def instruments_for(queue: Queue) -> Instruments:
    compiler = registry.language(registry.PORTABLE).compilers.get(queue.device.backend)
    return Instruments(queue) if compiler is None else KernelInstruments(queue, compiler)
