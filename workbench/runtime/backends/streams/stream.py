"""Memory, launches and timing on one stream."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ...devices import Device
from ...errors import InputError
from ..protocols import Call, Compiled, DeviceArray, Memory
from .api import Api
from .arrays import family_of
from .context import Allocation, Context, context_for
from .program import Program

FAULT = "The device reported a fault"
_KEPT_STREAMS = 256


class Stream:
    """A `Queue`, once a driver has added its `api` and its `timer`.

    It opens the device on first use, which a builder never does.
    """

    api: ClassVar[Api]

    def __init__(self, device: Device, handle: int | None = None, owner: object = None) -> None:
        self.device = device
        # Twice the L2 cache of any card so far.
        self.flush_bytes = min(256 << 20, device.limits.get("global_mem_size", 0) // 8)
        #: The caller's stream. Without one, the caller's arrays say which is current.
        self._given = handle
        self._owner = owner
        self._followers: dict[int, Self] = {}

    @cached_property
    def _context(self) -> Context:
        return context_for(self.api, self.device)

    @cached_property
    def _stream(self) -> Any:
        return self._context.stream if self._given is None else self.api.as_stream(self._given)

    def following(self, arrays: Sequence[object]) -> Self:
        if self._given is not None or not arrays:
            return self
        ordinal = self._context.ordinal
        handle: Any = None
        for kind in set(map(type, arrays)):
            if family := family_of(kind):
                current = family.stream(ordinal)
                if handle is not None and handle != current:
                    raise InputError(
                        "These arrays belong to torch and to CuPy, whose current streams differ. "
                        "Make one stream current in both, or name it in db.kernel(name, stream)."
                    )
                handle = current
        if (follower := self._followers.get(handle)) is None:
            if len(self._followers) >= _KEPT_STREAMS:
                self._followers.clear()
            follower = self._followers[handle] = type(self)(self.device, handle)
        return follower

    def beside(self) -> Self:
        return type(self)(self.device, int(self._context.new_stream()))

    def load(self, compiled: Compiled) -> Program:
        with self._context.current():
            return Program(self.api, compiled)

    def unload(self, program: Program) -> None:
        for module in program.modules:
            self._context.releasing(self.api.unload)(module)

    def launch(self, program: Program, call: Call, memory: Mapping[str, Memory]) -> None:
        launcher = program.get(call)
        # Making the context current costs as much as a launch, and mostly it already is.
        if launcher is None or launcher(memory, self._stream)[0] != self.api.success:
            self._launch_as_current(program, call, memory)

    def _launch_as_current(
        self, program: Program, call: Call, memory: Mapping[str, Memory]
    ) -> None:
        with self._context.current():
            launcher = program.get(call) or program.prepare(call, self._stream)
            self.api.checked(launcher(memory, self._stream), launcher.doing)

    def await_start(self) -> None:
        """Nothing: a binary is machine code already."""

    def _do(self, doing: str, function: Callable[..., tuple[Any, ...]], *arguments: Any) -> Any:
        with self._context.current():
            return self.api.checked(function(*arguments, self._stream), doing)

    def finish(self) -> None:
        self._do(FAULT, self.api.finish)

    def timer(
        self, before: Callable[[], None], timed: Callable[[], None]
    ) -> AbstractContextManager[Callable[[], float]]:
        raise NotImplementedError

    @contextmanager
    def _graph(self, work: Callable[[], None]) -> Iterator[Callable[[], None]]:
        """A function that queues the same work at once, so the device needn't wait for Python."""
        api, stream, doing = self.api, self._stream, "Capturing a timed run"
        with self._context.current(), ExitStack() as cleanup:
            api.checked(api.begin_capture(stream), doing)
            try:
                work()
            finally:
                captured = api.end_capture(stream)
            graph = api.checked(captured, doing)
            cleanup.callback(api.destroy_graph, graph)
            runnable = api.checked(api.instantiate(graph), doing)
        try:
            self._do(doing, api.upload, runnable)
            yield lambda: self._do(FAULT, api.launch_graph, runnable)
        finally:
            self._context.releasing(api.destroy_runnable)(runnable)

    def time_directly(self, before: Callable[[], None], timed: Callable[[], None]) -> float:
        """By events on the stream itself. The device may have to wait for Python."""
        for work, event in zip((before, timed), self._events, strict=True):
            work()
            self._do("Recording an event", self.api.record, event)
        return self._elapsed()

    def _elapsed(self) -> float:
        self.finish()
        with self._context.current():
            return float(self.api.checked(self.api.elapsed(*self._events), FAULT))

    @cached_property
    def _events(self) -> list[Any]:
        with self._context.current():
            return [self.api.checked(self.api.new_event(), "Making an event") for _ in range(2)]

    def allocate(self, nbytes: int) -> Memory:
        return self._context.allocate(nbytes)

    def temporary(self, nbytes: int) -> Memory:
        return self._context.temporary(nbytes, self._stream)

    def view(self, memory: Memory, offset: int, nbytes: int) -> Memory:
        view = Allocation(memory + offset)
        view.owner = memory
        return view

    def table(self, memories: Sequence[Memory]) -> Memory:
        return self._context.table(tuple(map(int, memories)), self._stream)

    def _refuse_capture(self) -> None:
        if int(self._do("Asking about the stream", self.api.is_capturing)):
            raise InputError("A graph can't capture NumPy arrays. Pass device arrays.")

    def write(self, memory: Memory, array: NDArray[Any], offset: int = 0) -> None:
        self._refuse_capture()
        array = np.ascontiguousarray(array)
        where = (memory + offset, array.ctypes.data, array.nbytes)
        self._do("Copying to the device", self.api.copy_in, *where)
        self.finish()

    def read(self, array: NDArray[Any], memory: Memory, offset: int = 0) -> None:
        self._refuse_capture()
        where = (array.ctypes.data, memory + offset, array.nbytes)
        self._do("Copying from the device", self.api.copy_out, *where)
        self.finish()

    def copy(self, target: Memory, source: Memory, nbytes: int) -> None:
        self._do("Copying on the device", self.api.copy, int(target), int(source), nbytes)

    def fill(self, memory: Memory, byte: int, nbytes: int) -> None:
        self._do("Filling a buffer", self.api.fill, int(memory), byte, nbytes)

    def borrow(self, name: str, array: object) -> DeviceArray | None:
        if (family := family_of(type(array))) is None:
            return None
        if family.driver != self.device.backend:
            raise InputError(
                f"'{name}' is from a library that isn't built for {self.api.title}, which the "
                "kernel runs on. Name the array's device in db.kernel(name, device)."
            )
        return family.borrow(name, array, self._context.ordinal)

    def empty(self, shape: tuple[int, ...], dtype: Any, like: object) -> Any:
        family = family_of(type(like))
        assert family is not None
        return family.empty(shape, dtype, self._context.ordinal)

    def written(self, arrays: Sequence[object]) -> None:
        """Nothing: work on one stream is in order."""
