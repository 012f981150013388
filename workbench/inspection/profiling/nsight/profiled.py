"""What a worker does while `ncu` watches it."""

import math
import time

from ....runtime.arguments import Executable
from ....runtime.backends.protocols import Memory
from ....runtime.devices import Device
from ....tuning.checking.inputs import InputSet
from ....tuning.measuring.buffers import DeviceBuffers
from ....tuning.measuring.instruments import Instruments
from ....tuning.workers.jobs import WorkerState
from ....tuning.workers.locks import exclusive, lock_name

#: A profile may take this many times as long as a run: it has many passes, and the instrumented
#: ones are far slower than the kernel itself.
_SLOWDOWN = 1000


class _Idle(Instruments):
    """No result is checked here, so no buffer need be read back."""

    def checksum(self, memory: Memory, nbytes: int) -> int:
        return 0


def greet(worker: WorkerState) -> None:
    """Nothing: its answer shows that the worker has started."""


def run_twice(
    worker: WorkerState, device: Device, executable: Executable, inputs: InputSet, limit: float
) -> None:
    """Only the second run is profiled, and no other kernel is launched.

    The first wakes the card, fills its caches, and shows a kernel that faults or never ends
    before the profiler takes the blame. `limit` is the seconds that a "build" may take.
    """
    with exclusive(lock_name(device)):
        worker.announce("build")
        queue = worker.queue(device)
        buffers = DeviceBuffers(queue, _Idle(queue), inputs)
        buffers.provide(executable)
        (memory,) = buffers.memories(1, cold=False)
        program = queue.load(executable.compiled)
        buffers.reset()
        executable.enqueue(queue, program, memory)
        queue.await_start()
        worker.announce("run", len(executable.calls))
        began = time.monotonic()
        queue.finish()
        worker.announce("build", math.ceil(1 + _SLOWDOWN * (time.monotonic() - began) / limit))
        buffers.reset()
        executable.enqueue(queue, program, memory)
        queue.finish()
