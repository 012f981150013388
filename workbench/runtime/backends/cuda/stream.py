"""Memory, launches and timing on one CUDA stream."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...devices import Device
from ...errors import InputError
from ..arrays import family_of
from ..protocols import Call, Compiled, DeviceArray, Memory
from .bindings import SUCCESS, checked, cu
from .context import Allocation, Context, context_for
from .program import Program

_FAULT = "The device reported a fault"
_KEPT_STREAMS = 256


class Stream:
    """The CUDA `Queue`. It opens the device on first use, which a builder never does."""

    def __init__(self, device: Device, handle: int | None = None, owner: object = None) -> None:
        self.device = device
        # Twice the L2 cache of any card so far.
        self.flush_bytes = min(256 << 20, device.limits.get("global_mem_size", 0) // 8)
        #: The caller's stream. Without one, the caller's arrays say which is current.
        self._given = handle
        self._owner = owner
        self._followers: dict[int, Stream] = {}

    @cached_property
    def _context(self) -> Context:
        return context_for(self.device)

    @cached_property
    def _stream(self) -> Any:
        return self._context.stream if self._given is None else cu.CUstream(self._given)

    def following(self, arrays: Sequence[object]) -> "Stream":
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
            follower = self._followers[handle] = Stream(self.device, handle)
        return follower

    def beside(self) -> "Stream":
        return Stream(self.device, int(self._context.new_stream()))

    def load(self, compiled: Compiled) -> Program:
        with self._context.current():
            return Program(compiled)

    def unload(self, program: Program) -> None:
        for module in program.modules:
            self._context.releasing(cu.cuModuleUnload)(module)

    def launch(self, program: Program, call: Call, memory: Mapping[str, Memory]) -> None:
        launcher = program.get(call)
        # Making the context current costs as much as a launch, and mostly it already is.
        if launcher is None or launcher(memory, self._stream)[0] != SUCCESS:
            with self._context.current():
                launcher = launcher or program.prepare(call, self._stream)
                checked(launcher(memory, self._stream), launcher.doing)

    def await_start(self) -> None:
        """Nothing: a binary is machine code already."""

    def _do(self, doing: str, function: Callable[..., tuple[Any, ...]], *arguments: Any) -> Any:
        with self._context.current():
            return checked(function(*arguments, self._stream), doing)

    def finish(self) -> None:
        self._do(_FAULT, cu.cuStreamSynchronize)

    @contextmanager
    def timer(
        self, before: Callable[[], None], timed: Callable[[], None]
    ) -> Iterator[Callable[[], float]]:
        """All is captured in a graph first, so the device never waits for Python."""
        stream, doing = self._stream, "Capturing a timed run"
        with self._context.current(), ExitStack() as cleanup:
            start, end = self._events
            relaxed = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
            checked(cu.cuStreamBeginCapture(stream, relaxed), doing)
            try:
                for work, event in ((before, start), (timed, end)):
                    work()
                    external = cu.CUevent_record_flags.CU_EVENT_RECORD_EXTERNAL
                    checked(cu.cuEventRecordWithFlags(event, stream, external), doing)
            finally:
                captured = cu.cuStreamEndCapture(stream)
            graph = checked(captured, doing)
            cleanup.callback(cu.cuGraphDestroy, graph)
            runnable = checked(cu.cuGraphInstantiate(graph, 0), doing)

        def replay() -> float:
            with self._context.current():
                checked(cu.cuGraphLaunch(runnable, stream), _FAULT)
                self.finish()
                return float(checked(cu.cuEventElapsedTime(start, end), _FAULT))

        try:
            self._do(doing, cu.cuGraphUpload, runnable)
            yield replay
        finally:
            self._context.releasing(cu.cuGraphExecDestroy)(runnable)

    def time_directly(self, before: Callable[[], None], timed: Callable[[], None]) -> float:
        """For work that no graph can capture. The device may have to wait for Python."""
        for work, event in zip((before, timed), self._events, strict=True):
            work()
            self._do("Recording an event", cu.cuEventRecord, event)
        self.finish()
        with self._context.current():
            return float(checked(cu.cuEventElapsedTime(*self._events), _FAULT))

    @cached_property
    def _events(self) -> list[Any]:
        with self._context.current():
            return [checked(cu.cuEventCreate(0), "Making an event") for _ in range(2)]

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
        if int(self._do("Asking about the stream", cu.cuStreamIsCapturing)):
            raise InputError("A CUDA graph can't capture NumPy arrays. Pass device arrays.")

    def write(self, memory: Memory, array: NDArray[Any], offset: int = 0) -> None:
        self._refuse_capture()
        array = np.ascontiguousarray(array)
        where = (memory + offset, array.ctypes.data, array.nbytes)
        self._do("Copying to the device", cu.cuMemcpyHtoDAsync, *where)
        self.finish()

    def read(self, array: NDArray[Any], memory: Memory, offset: int = 0) -> None:
        self._refuse_capture()
        where = (array.ctypes.data, memory + offset, array.nbytes)
        self._do("Copying from the device", cu.cuMemcpyDtoHAsync, *where)
        self.finish()

    def copy(self, target: Memory, source: Memory, nbytes: int) -> None:
        self._do("Copying on the device", cu.cuMemcpyDtoDAsync, int(target), int(source), nbytes)

    def fill(self, memory: Memory, byte: int, nbytes: int) -> None:
        self._do("Filling a buffer", cu.cuMemsetD8Async, int(memory), byte, nbytes)

    def borrow(self, name: str, array: object) -> DeviceArray | None:
        family = family_of(type(array))
        return None if family is None else family.borrow(name, array, self._context.ordinal)

    def empty(self, shape: tuple[int, ...], dtype: Any, like: object) -> Any:
        family = family_of(type(like))
        assert family is not None
        return family.empty(shape, dtype, self._context.ordinal)

    def written(self, arrays: Sequence[object]) -> None:
        """Nothing: work on one stream is in order."""
