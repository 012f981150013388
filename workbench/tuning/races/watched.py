"""What a worker does while a race checker watches it. The checker's reports go to its output."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from ...runtime.arguments import Executable
from ...runtime.backends.protocols import Call, Compiled, Queue
from ...runtime.devices import Device
from ..checking.fields import Arrays
from ..checking.inputs import specs_of
from ..workers.heap import release_freed
from ..workers.jobs import WorkerState
from ..workers.locks import HOST, lock_name, shared

#: A device, or a function that opens a simulator.
Place = Device | Callable[[], Queue]


class Buffer(NamedTuple):
    name: str
    elements: int
    itemsize: int


def buffers_of(executable: Executable) -> list[Buffer]:
    """Those in global memory, in the order in which they are allocated."""
    sizes = {name: executable.nbytes(name) for name in specs_of(executable)} | executable.scratch
    widths = {name: executable.types[name].itemsize for name in sizes}
    return [Buffer(name, sizes[name] // width, width) for name, width in widths.items()]


class WatchedRun(NamedTuple):
    executable: Executable
    inputs: Arrays
    #: A further launch, which takes no buffers.
    last: tuple[Compiled, Call] | None = None


def run_watched(worker: WorkerState, place: Place, run: WatchedRun) -> float:
    """Returns the seconds taken."""
    (executable, inputs, last), memory = run, {}
    if isinstance(place, Device):
        queue, lock, clock = worker.queue(place), lock_name(place), time.monotonic
    else:  # other programs must not decide how far a simulation gets
        queue, lock, clock = place(), HOST, time.process_time
    os.dup2(null := os.open(os.devnull, os.O_WRONLY), 1)  # a kernel's printf is no report
    os.close(null)
    with shared(lock):
        worker.announce("build")
        for name, elements, itemsize in buffers_of(executable):
            memory[name] = queue.allocate(elements * itemsize)
            if name in inputs:
                layout = executable.bound.layouts.get(name)
                queue.write(memory[name], layout.apply(inputs[name]) if layout else inputs[name])
            else:
                queue.fill(memory[name], 0, elements * itemsize)
        whole = dict(memory)
        for name in executable.tables:
            count = executable.bound.buffers[name].shape[0]
            step = executable.nbytes(name) // count
            slices = [queue.view(whole[name], at * step, step) for at in range(count)]
            memory[name] = queue.table(slices)
        program = queue.load(executable.compiled)
        os.ftruncate(2, 0)  # nor is what the compiler has said
        os.lseek(2, 0, os.SEEK_SET)
        worker.announce("run")
        began = clock()
        executable.enqueue(queue, program, memory)
        queue.finish()
        seconds = clock() - began
        queue.unload(program)
        if last is not None:
            queue.launch(program := queue.load(last[0]), last[1], {})
            queue.finish()
            queue.unload(program)
    release_freed()  # a simulator keeps a record for each byte
    return seconds
