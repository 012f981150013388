"""A device as torch and CuPy have it open too, and the memory that lives in it."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import numpy as np

from ...devices import Device
from .api import Api

_POOLED_BYTES = 1 << 30
_KEPT_TABLES = 4096


class Allocation(int):
    """A device address that holds on to its memory. A borrowed address is a plain int."""

    owner: object = None
    release: Callable[[int], object] | None = None

    def __del__(self) -> None:
        if self.release is not None:
            self.release(int(self))


class Context:
    def __init__(self, api: Api, device: Device) -> None:
        self._api, self.ordinal = api, api.ordinal_of(device)
        self._name = str(device)
        self._handle = api.checked(api.open(self.ordinal), f"Opening {device}")
        self._tables: dict[tuple[int, ...], Allocation] = {}
        self._captured: dict[tuple[int, ...], Allocation] = {}
        self._lock = threading.Lock()
        # At exit the driver may be gone, and the process frees everything anyway.
        self._alive = weakref.finalize(self, lambda: None)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Current on this thread, and free to load and allocate while a graph is being captured."""
        before = self._api.checked(self._api.enter(self._handle), f"Using {self._name}")
        try:
            yield
        finally:
            self._api.leave(before)

    def releasing(self, function: Callable[..., object], *arguments: object) -> Callable[..., None]:
        """For finalizers: they run on any thread, and after a fault there is nothing to report."""
        api = self._api

        def release(*handle: object) -> None:
            if self._alive.alive and (entered := api.enter(self._handle))[0] == api.success:
                function(*handle, *arguments)
                api.leave(entered[1])

        return release

    @cached_property
    def stream(self) -> Any:
        return self.new_stream()

    def new_stream(self) -> Any:
        """A stream of our own, which waits for no other."""
        with self.current():
            return self._api.checked(self._api.new_stream(), "Making a stream")

    def allocate(self, nbytes: int) -> Allocation:
        doing = f"Allocating {nbytes:,} bytes on {self._name}"
        with self.current():
            memory = Allocation(self._api.checked(self._api.allocate(nbytes), doing))
        memory.release = self.releasing(self._api.free)
        return memory

    @cached_property
    def _pool(self) -> Any:
        """It keeps what is freed. The device's own pool gives that back at every wait."""
        return self._api.checked(self._api.new_pool(self.ordinal, _POOLED_BYTES), "Making a pool")

    def temporary(self, nbytes: int, stream: Any) -> Allocation:
        """Allocated and freed in the stream's order, so a graph that captures it has its own."""
        doing = f"Allocating {nbytes:,} bytes on {self._name}"
        with self.current():
            memory = Allocation(
                self._api.checked(self._api.allocate_from_pool(nbytes, self._pool, stream), doing)
            )
        memory.release = self.releasing(self._api.free_to_pool, stream)
        return memory

    def table(self, addresses: tuple[int, ...], stream: Any) -> Allocation:
        """These addresses, on the device. A table that a graph has captured is kept for good."""
        api, checked = self._api, self._api.checked
        with self._lock, self.current():
            capturing = int(checked(api.is_capturing(stream), "Asking about the stream"))
            table = self._captured.get(addresses) or self._tables.pop(addresses, None)
            if table is None:
                host = np.array(addresses, np.uint64)
                table = self.allocate(host.nbytes)
                doing = "Copying a table of pointers"
                checked(
                    api.copy_in(int(table), host.ctypes.data, host.nbytes, self.stream),
                    doing,
                )
                checked(api.finish(self.stream), doing)
            (self._captured if capturing else self._tables)[addresses] = table
            if len(self._tables) > _KEPT_TABLES and not capturing:
                checked(api.finish_device(), "The device reported a fault")  # one may be in use
                self._tables = dict(list(self._tables.items())[_KEPT_TABLES // 2 :])
        return table


@cache
def context_for(api: Api, device: Device) -> Context:
    return Context(api, device)
