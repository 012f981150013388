"""Memory, launches and timing on one OpenCL command queue."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from ...devices import Device
from ...errors import DeviceError, InputError
from ...slices import pitch_of
from ..protocols import Call, Compiled, DeviceArray, LocalMemory, Memory
from .compiler import build_program
from .discovery import handle_of, identify
from .flush import flush_bytes
from .pocl import is_pocl
from .pocl_library import library_for
from .pocl_variants import Variants

_POOLED_BYTES = 1 << 30
_WHOLE = cl.mem_info.ASSOCIATED_MEMOBJECT
#: PoCL's one-thread device, under its old and its new name. It deadlocks on a user event.
_UNGATED = ("basic-", "cpu-minimal-")


@contextmanager
def _driver(doing: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise DeviceError(f"{doing}: {error}") from None


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    """ml_dtypes' arrays can't export a buffer, but their bytes can."""
    return array.reshape(-1).view(np.uint8)


def _address(memory: Any) -> int:
    """A buffer has none, so each is given a range of its own above all real ones."""
    if not isinstance(memory, cl.MemoryObjectHolder):
        return int(memory.svm_ptr)
    whole: Any = memory.get_info(_WHOLE)
    if whole is None:
        return int(memory.int_ptr << 64)
    return int((whole.int_ptr << 64) + memory.offset)


class OpenCLQueue:
    """The OpenCL `Queue`."""

    def __init__(self, queue: Any) -> None:
        if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise InputError("A template's launches run in order: give an in-order queue.")
        self.device = identify(queue)
        self._queue = queue
        try:
            self.context = queue.context
        except cl.LogicError:
            raise InputError(
                "The queue's context is gone: this driver ends it with Python's last reference. "
                "Keep the pyopencl.Context in a variable while you use its queue."
            ) from None
        self.handle = queue.device
        self._lock = threading.Lock()  # a kernel object holds its arguments until the launch
        self._last: Any = None
        self._timed: list[Any] | None = None
        self.flush_bytes = flush_bytes(self.device, self.handle.global_mem_cache_size)

    @cached_property
    def late_compiler(self) -> Variants | None:
        library = library_for(self.handle)
        return Variants(library, self.context, self.handle) if library else None

    def load(self, compiled: Compiled) -> dict[str, Any]:
        with _driver("Loading the program"):
            program = build_program(self.context, self.handle, compiled.build, compiled.binary)
            return {name: cl.Kernel(program, name) for name in compiled.kernels}

    def unload(self, program: dict[str, Any]) -> None:
        """Nothing: pyopencl counts references."""

    def following(self, arrays: Sequence[object]) -> "OpenCLQueue":
        return self

    def beside(self) -> "OpenCLQueue":
        other = OpenCLQueue(cl.CommandQueue(self.context, self.handle))
        other._lock = self._lock  # both launch the same kernel objects
        return other

    def launch(self, program: dict[str, Any], call: Call, memory: Mapping[str, Memory]) -> None:
        name, total, local, arguments, shared, zeroed, cluster, cooperative, _ = call
        if cluster or cooperative:
            raise DeviceError("OpenCL has no clusters or cooperative launches. Use --device cuda.")
        if shared:
            raise DeviceError("Only CUDA has `shared =`. In OpenCL, use a __local parameter.")
        kernel = program[name]
        try:
            with self._lock:
                for buffer, nbytes in zeroed:
                    zero = np.zeros(1, np.uint8 if nbytes % 4 else np.uint32)
                    cleared = cl.enqueue_fill_buffer(self._queue, memory[buffer], zero, 0, nbytes)
                    if self._timed is not None:
                        self._timed.append(cleared)
                for index, value in enumerate(arguments):
                    if type(value) is bytes:
                        # set_arg tries every other type first, which takes 11 µs an argument.
                        kernel._set_arg_buf(index, value)
                        continue
                    if type(value) is str:
                        value = memory[value]
                    elif type(value) is LocalMemory:
                        value = cl.LocalMemory(value.nbytes)
                    kernel.set_arg(index, value)
                self._last = cl.enqueue_nd_range_kernel(self._queue, kernel, total, local)
        except cl.Error as error:
            cause = self._oversized(kernel, local) or error
            raise DeviceError(
                f"Launching {name} with global={total}, local={local}: {cause}"
            ) from None
        if self._timed is not None:
            self._timed.append(self._last)

    def _oversized(self, kernel: Any, local: tuple[int, ...] | None) -> str:
        """A kernel's own limit can be below the device's. AMD's is 256, unless it states a size."""
        with suppress(cl.Error):
            query = cl.kernel_work_group_info.WORK_GROUP_SIZE
            if math.prod(local or ()) > (most := kernel.get_work_group_info(query, self.handle)):
                return (
                    f"it was compiled for work-groups of up to {most}. State their size with "
                    "__attribute__((reqd_work_group_size(x, y, z))), or use smaller ones."
                )
        return ""

    def await_start(self) -> None:
        # PoCL generates machine code at the first launch, before the event turns to RUNNING.
        if is_pocl(self.handle):
            self._queue.flush()
            while self._last.command_execution_status > cl.command_execution_status.RUNNING:
                time.sleep(0.001)

    def finish(self) -> None:
        with _driver("The device reported a fault"):
            self._queue.finish()

    @contextmanager
    def timer(
        self, before: Callable[[], None], timed: Callable[[], None]
    ) -> Iterator[Callable[[], float]]:
        yield lambda: self._time(before, timed)

    def _time(self, before: Callable[[], None], timed: Callable[[], None]) -> float:
        events: list[Any] = []
        with _driver("The device reported a fault"):
            # Nothing starts until all is queued, so the device never waits for Python.
            gate = cl.UserEvent(self.context)
            gated = not (is_pocl(self.handle) and self.device.name.startswith(_UNGATED))
            if gated:
                cl.enqueue_marker(self._queue, wait_for=[gate])
            try:
                before()
                self._timed = events
                timed()
            finally:
                self._timed = None
                gate.set_status(cl.command_execution_status.COMPLETE)
            self._queue.finish()
            try:
                if not gated:  # it runs each launch as it is queued, so the gaps are Python's
                    return float(sum(e.profile.end - e.profile.start for e in events)) / 1e6
                return float(events[-1].profile.end - events[0].profile.start) / 1e6
            except cl.Error as error:
                if error.code != cl.status_code.PROFILING_INFO_NOT_AVAILABLE:
                    raise
                return math.nan

    def allocate(self, nbytes: int) -> Memory:
        with _driver(f"Allocating {nbytes:,} bytes on {self.device}"):
            return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, nbytes)

    @cached_property
    def _pool(self) -> Any:
        from pyopencl.tools import ImmediateAllocator, MemoryPool

        return MemoryPool(ImmediateAllocator(self._queue))

    def temporary(self, nbytes: int) -> Memory:
        """Allocating can cost more than a kernel. The queue is in order, so reuse is safe."""
        if self._pool.managed_bytes - self._pool.active_bytes > _POOLED_BYTES:
            self._pool.free_held()
        with _driver(f"Allocating {nbytes:,} bytes on {self.device}"):
            return self._pool.allocate(nbytes)

    def table(self, memories: Sequence[Memory]) -> Memory:
        raise DeviceError("OpenCL has no tables of pointers. Pass offsets into one buffer.")

    def view(self, memory: Memory, offset: int, nbytes: int) -> Memory:
        with _driver("Making a view of a buffer"):
            return memory.get_sub_region(offset, nbytes)

    def write(self, memory: Memory, array: NDArray[Any], offset: int = 0) -> None:
        with _driver("Copying to the device"):
            cl.enqueue_copy(self._queue, memory, _bytes_of(array), dst_offset=offset)

    def read(self, array: NDArray[Any], memory: Memory, offset: int = 0) -> None:
        with _driver("Copying from the device"):
            cl.enqueue_copy(self._queue, _bytes_of(array), memory, src_offset=offset)

    def copy(self, target: Memory, source: Memory, nbytes: int) -> None:
        with _driver("Copying on the device"):
            cl.enqueue_copy(self._queue, target, source, byte_count=nbytes)

    def fill(self, memory: Memory, byte: int, nbytes: int) -> None:
        pattern = np.full(math.gcd(nbytes, 4), byte, np.uint8)  # single bytes are slow to fill
        with _driver("Filling a buffer"):
            cl.enqueue_fill_buffer(self._queue, memory, pattern, 0, nbytes)

    def borrow(self, name: str, array: Any) -> DeviceArray | None:
        if not isinstance(array, (Array, cl.MemoryObjectHolder)):
            return None
        if array.context != self.context:
            raise InputError(f"'{name}' belongs to another OpenCL context than the kernel's queue.")
        if isinstance(array, cl.MemoryObjectHolder):
            return DeviceArray(array, None, None, array.size, _address(array))
        if (memory := array.base_data) is None:  # it is empty
            return DeviceArray(None, array.shape, array.dtype, 0)
        pitch, nbytes = 0, array.nbytes
        if not array.flags.c_contiguous:
            pitch = pitch_of(name, array.shape, array.strides, array.dtype.itemsize)
            nbytes = ((array.shape[0] - 1) * pitch + array.shape[1]) * array.dtype.itemsize
        address = _address(memory) + array.offset
        if array.offset:
            alignment = self.handle.mem_base_addr_align // 8
            if array.offset % alignment or not isinstance(memory, cl.Buffer):
                raise InputError(
                    f"'{name}' starts {array.offset} bytes into its buffer, and this device needs "
                    f"a multiple of {alignment} in a plain buffer. Pass a copy."
                )
            memory = self.view(memory, array.offset, nbytes)
        # If our last launch wrote it, that has waited for all earlier events.
        events = array.events if array.events and array.events[-1] is not self._last else ()
        if events and (elsewhere := [e for e in events if e.command_queue != self._queue]):
            cl.enqueue_barrier(self._queue, wait_for=elsewhere)
        return DeviceArray(memory, array.shape, array.dtype, nbytes, address, pitch)

    def empty(self, shape: tuple[int, ...], dtype: Any, like: object) -> Any:
        with _driver(f"Allocating an output of shape {shape}"):
            return Array(self._queue, shape, dtype, allocator=getattr(like, "allocator", None))

    def written(self, arrays: Sequence[Any]) -> None:
        for array in arrays:
            if hasattr(array, "add_event"):
                array.add_event(self._last)


def connect(target: Any) -> OpenCLQueue:
    """The caller's pyopencl queue, or a new queue for a pyopencl device or a `Device`."""
    if isinstance(target, cl.CommandQueue):
        return OpenCLQueue(target)
    handle = handle_of(target) if isinstance(target, Device) else target
    identify(handle)  # which refuses what is no device
    with _driver(f"Opening {handle.name}"):
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        context = cl.Context([handle])  # named, or Intel's CPU driver would let it go
        return OpenCLQueue(cl.CommandQueue(context, properties=profiling))
