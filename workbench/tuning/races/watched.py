"""What a worker does while a race checker watches it. The checker's reports go to its output."""

import math
import os
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ...runtime.arguments import Executable
from ...runtime.backends.protocols import Call, Compiled, Queue, Typedefs, open_queue
from ...runtime.binding import Build
from ...runtime.devices import Device
from ...runtime.errors import DeviceError
from ..checking.inputs import specs_of
from ..workers.heap import release_freed
from ..workers.locks import HOST, lock_name, shared


class Buffer(NamedTuple):
    name: str
    elements: int
    itemsize: int


def buffers_of(executable: Executable) -> list[Buffer]:
    """Those in global memory, in the order in which they are allocated."""
    sizes = {name: spec.nbytes for name, spec in specs_of(executable).items()} | executable.scratch
    widths = {name: executable.types[name].itemsize for name in sizes}
    return [Buffer(name, sizes[name] // width, width) for name, width in widths.items()]


def _simulated() -> Queue:
    """A new context each time, since Oclgrind's reports number a context's buffers."""
    from ...runtime.backends.opencl.discovery import simulator

    if device := simulator():
        return open_queue(device)
    raise DeviceError("Oclgrind is installed, but OpenCL shows no device of it. Reinstall it.")


class WatchedRuns:
    def __init__(
        self,
        device: Device | None,
        backend_for: Callable[[Device], Queue],
        announce: Callable[..., None],
    ) -> None:
        self._queue = _simulated() if device is None else backend_for(device)
        self._lock = HOST if device is None else lock_name(device)
        self._announce = announce
        # Other programs must not decide how far a simulation gets.
        self._clock = time.process_time if device is None else time.monotonic

    def compile(self, build: Build, typedefs: Typedefs) -> Compiled:
        with shared(HOST):
            self._announce("build")
            return self._queue.compile(build, typedefs)

    def run(
        self,
        executable: Executable,
        inputs: Mapping[str, NDArray[Any]],
        last: tuple[Compiled, Call] | None = None,
    ) -> float:
        """Returns the seconds taken. `last` is a further launch, which takes no buffers."""
        queue, memory = self._queue, {}
        os.dup2(null := os.open(os.devnull, os.O_WRONLY), 1)  # a kernel's printf is no report
        os.close(null)
        with shared(self._lock):
            self._announce("build")
            for name, elements, itemsize in buffers_of(executable):
                memory[name] = queue.allocate(elements * itemsize)
                if name in inputs:
                    queue.write(memory[name], inputs[name])
                else:
                    queue.fill(memory[name], 0, elements * itemsize)
            whole = dict(memory)
            for name in executable.tables:
                count, *shape = executable.bound.buffers[name].shape
                step = math.prod(shape) * executable.types[name].itemsize
                slices = [queue.view(whole[name], at * step, step) for at in range(count)]
                memory[name] = queue.table(slices)
            program = queue.load(executable.compiled)
            os.ftruncate(2, 0)  # nor is what the compiler has said
            os.lseek(2, 0, os.SEEK_SET)
            self._announce("run")
            began = self._clock()
            for call in executable.calls:
                queue.launch(program, call, memory)
            queue.finish()
            seconds = self._clock() - began
            queue.unload(program)
            if last is not None:
                queue.launch(program := queue.load(last[0]), last[1], {})
                queue.finish()
                queue.unload(program)
        release_freed()  # a simulator keeps a record for each byte
        return seconds
