"""torch and CuPy on a card, timed by the events that time our own launches."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...devices import Device
from ...errors import DeviceError
from .callers import driver_of, stream_of
from .stream import Stream


class OnCard:
    """A `Library`. It makes a new stream the library's current one, so it is for a worker."""

    def __init__(self, kind: type[Stream], device: Device, name: str) -> None:
        self._module, self._is_torch = import_module(name), name == "torch"
        cuda, ordinal = self._module.cuda, kind.api.ordinal_of(device)
        if driver_of(name) != device.backend or not cuda.is_available():
            raise DeviceError(
                f"This build of {name} can't use {device}. Install one for {kind.api.title}."
            )
        if self._is_torch:
            cuda.set_device(ordinal)
            cuda.set_stream(stream := cuda.Stream(ordinal))
        else:
            cuda.Device(ordinal).use()
            (stream := cuda.Stream(non_blocking=True)).use()
        self.queue = kind(device, stream_of(stream), stream)

    def array(self, values: NDArray[Any]) -> Any:
        if self._is_torch:
            kind = getattr(self._module, values.dtype.name)
            made = self._module.empty(values.shape, dtype=kind, device="cuda")
        else:
            made = self._module.empty(values.shape, values.dtype)
        if values.size:
            borrowed = self.queue.borrow("", made)
            assert borrowed is not None
            self.queue.write(borrowed.memory, np.ascontiguousarray(values))
        return made

    def timer(
        self, before: Callable[[], None], timed: Callable[[], None], captures: bool
    ) -> AbstractContextManager[Callable[[], float]]:
        """The library's allocator knows nothing of a capture, and needn't. What it hands out
        again is used on this stream alone, and it gives nothing back to the driver unasked.
        """
        return self.queue.timer(before, timed) if captures else self._by_events(before, timed)

    @contextmanager
    def _by_events(
        self, before: Callable[[], None], timed: Callable[[], None]
    ) -> Iterator[Callable[[], float]]:
        yield lambda: self.queue.time_directly(before, timed)

    def finish(self) -> None:
        """The whole device, since a baseline may use streams of its own."""
        cuda = self._module.cuda
        cuda.synchronize() if self._is_torch else cuda.Device().synchronize()
