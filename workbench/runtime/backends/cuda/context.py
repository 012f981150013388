"""A device's primary context, which torch and CuPy use too, and the memory that lives in it."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import numpy as np

from ...devices import Device
from .bindings import checked, cu
from .discovery import ordinal_of

_RELAXED = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
_KEPT_TABLES = 4096


class Allocation(int):
    """A device address that holds on to its memory. A borrowed address is a plain int."""

    owner: object = None
    release: Callable[[int], object] | None = None

    def __del__(self) -> None:
        if self.release is not None:
            self.release(int(self))


class Context:
    def __init__(self, device: Device) -> None:
        self.ordinal = ordinal_of(device)
        self._name = str(device)
        self._handle = checked(cu.cuDevicePrimaryCtxRetain(self.ordinal), f"Opening {device}")
        self._tables: dict[tuple[int, ...], Allocation] = {}
        self._captured: dict[tuple[int, ...], Allocation] = {}
        self._lock = threading.Lock()
        # At exit the driver may be gone, and the process frees everything anyway.
        self._alive = weakref.finalize(self, lambda: None)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Current on this thread, and free to load and allocate while a graph is being captured."""
        checked(cu.cuCtxPushCurrent(self._handle), f"Using {self._name}")
        _, mode = cu.cuThreadExchangeStreamCaptureMode(_RELAXED)
        try:
            yield
        finally:
            cu.cuThreadExchangeStreamCaptureMode(mode)
            cu.cuCtxPopCurrent()

    def releasing(self, function: Callable[..., object], *arguments: object) -> Callable[..., None]:
        """For finalizers: they run on any thread, and after a fault there is nothing to report."""

        def release(*handle: object) -> None:
            if self._alive.alive:
                cu.cuCtxPushCurrent(self._handle)
                _, mode = cu.cuThreadExchangeStreamCaptureMode(_RELAXED)
                function(*handle, *arguments)
                cu.cuThreadExchangeStreamCaptureMode(mode)
                cu.cuCtxPopCurrent()

        return release

    @cached_property
    def stream(self) -> Any:
        return self.new_stream()

    def new_stream(self) -> Any:
        """A stream of our own, which waits for no other."""
        with self.current():
            flags = cu.CUstream_flags.CU_STREAM_NON_BLOCKING
            return checked(cu.cuStreamCreate(flags), "Making a stream")

    def allocate(self, nbytes: int) -> Allocation:
        doing = f"Allocating {nbytes:,} bytes on {self._name}"
        with self.current():
            memory = Allocation(checked(cu.cuMemAlloc(nbytes), doing))
        memory.release = self.releasing(cu.cuMemFree)
        return memory

    @cached_property
    def _pool(self) -> Any:
        """It keeps what is freed. The device's own pool gives that back at every wait."""
        properties = cu.CUmemPoolProps()
        properties.allocType = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = self.ordinal
        pool = checked(cu.cuMemPoolCreate(properties), "Making a memory pool")
        threshold = cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        checked(cu.cuMemPoolSetAttribute(pool, threshold, cu.cuuint64_t(1 << 30)), "Making a pool")
        return pool

    def temporary(self, nbytes: int, stream: Any) -> Allocation:
        """Allocated and freed in the stream's order, so a graph that captures it has its own."""
        doing = f"Allocating {nbytes:,} bytes on {self._name}"
        with self.current():
            memory = Allocation(
                checked(cu.cuMemAllocFromPoolAsync(nbytes, self._pool, stream), doing)
            )
        memory.release = self.releasing(cu.cuMemFreeAsync, stream)
        return memory

    def table(self, addresses: tuple[int, ...], stream: Any) -> Allocation:
        """These addresses, on the device. A table that a graph has captured is kept for good."""
        with self._lock, self.current():
            capturing = int(checked(cu.cuStreamIsCapturing(stream), "Asking about the stream"))
            table = self._captured.get(addresses) or self._tables.pop(addresses, None)
            if table is None:
                host = np.array(addresses, np.uint64)
                table = self.allocate(host.nbytes)
                doing = "Copying a table of pointers"
                checked(
                    cu.cuMemcpyHtoDAsync(int(table), host.ctypes.data, host.nbytes, self.stream),
                    doing,
                )
                checked(cu.cuStreamSynchronize(self.stream), doing)
            (self._captured if capturing else self._tables)[addresses] = table
            if len(self._tables) > _KEPT_TABLES and not capturing:
                checked(cu.cuCtxSynchronize(), "The device reported a fault")  # one may be in use
                self._tables = dict(list(self._tables.items())[_KEPT_TABLES // 2 :])
        return table


@cache
def context_for(device: Device) -> Context:
    return Context(device)
