"""A driver from outside the package. Its memory is NumPy's, and its programs are Python's."""

import json
import time
from contextlib import contextmanager

import numpy as np

from workbench.runtime.backends.protocols import Diagnosis, Traits
from workbench.runtime.devices import Device

traits = Traits("Toy", "Install the toy.")
LIMITS = {
    "max_work_group_size": 256,
    "max_compute_units": 1,
    "warp_size": 1,
    "is_gpu": 0,
    "compute_capability": 0,
    "local_mem_size": 1 << 15,
    "global_mem_size": 1 << 30,
    "max_mem_alloc_size": 1 << 28,
}
DEVICE = Device("Toy processor", "Toys", "toy1", "CPU", "toy", "1.0", LIMITS, "0")


def as_bytes(array):
    return array.reshape(-1).view(np.uint8)


class Queue:
    device, flush_bytes = DEVICE, 1 << 20

    def load(self, compiled):
        return json.loads(compiled.binary)

    def launch(self, program, call, memory):
        """Each statement assigns to the first elements, one for each work-item."""
        *buffers, count = call.arguments
        count = min(int(np.frombuffer(count, np.int32)[0]), call.global_size[0])
        arrays = [memory[name].view(np.float32)[:count] for name in buffers]
        names = dict(zip(program["buffers"], arrays, strict=True))
        with np.errstate(all="ignore"):
            for _ in range(program["rounds"]):
                arrays[-1][...] = eval(program["expression"], {}, names)

    @contextmanager
    def timer(self, before, timed):
        def run():
            before()
            start = time.perf_counter()
            timed()
            return 1000 * (time.perf_counter() - start)

        yield run

    def allocate(self, nbytes):
        return np.zeros(nbytes, np.uint8)

    def view(self, memory, offset, nbytes):
        return memory[offset : offset + nbytes]

    def write(self, memory, array, offset=0):
        memory[offset : offset + array.nbytes] = as_bytes(array)

    def read(self, array, memory, offset=0):
        as_bytes(array)[...] = memory[offset : offset + array.nbytes]

    def copy(self, target, source, nbytes):
        target[:nbytes] = source[:nbytes]

    def fill(self, memory, byte, nbytes):
        memory[:nbytes] = byte

    def itself(self, *_):
        return self

    def nothing(self, *_):
        """Its work is done at once, and it has no arrays of its own."""

    temporary = allocate
    following = beside = itself
    unload = await_start = finish = borrow = written = nothing


def devices():
    return [DEVICE]


def obstacles():
    return []


def diagnoses(present):
    yield Diagnosis("note", "The toy is only a toy.")


def identify(target):
    return DEVICE if isinstance(target, Queue) else None


def connect(target):
    return target if isinstance(target, Queue) else Queue()
