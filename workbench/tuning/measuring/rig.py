"""One problem's buffers on the device: set up once, reset before each run, inspected after it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.backend import Backend, Memory
from ..checking.comparison import POISON, Bounds, Fault, compare, element, integer_poison
from ..checking.inputs import Fixture
from ..checking.numbers import is_inexact, part_type
from .guarded import Guarded
from .instruments import Instruments

#: Outputs from this size on are compared on the device, and copied back only if that fails.
ON_DEVICE_BYTES = 1 << 20
_MAX_REPLICA_BYTES = 2 << 30


class Scratch(NamedTuple):
    nbytes: int
    dtype: np.dtype[Any]


def _device_can_compare(low: NDArray[Any], high: NDArray[Any]) -> bool:
    """It orders bits as IEEE floats do. Integers, and FNUZ with its NaN at -0, sort otherwise."""
    ieee = is_inexact(low.dtype) and not low.dtype.name.endswith("fnuz")
    return ieee or np.array_equal(low, high)


class Rig:
    def __init__(self, backend: Backend, instruments: Instruments, fixture: Fixture) -> None:
        self._backend = backend
        self._instruments = instruments
        self.fixture = fixture
        # Each slice of a table is a buffer of its own, as it will be in production.
        self._tables = {
            name: [f"{name}[{index}]" for index in range(fixture.specs[name].shape[0])]
            for name in fixture.tables
        }
        self._specs = {
            piece: spec._replace(shape=spec.shape[name in self._tables :])
            for name, spec in fixture.specs.items()
            for piece in self._tables.get(name, [name])
        }
        self._inputs = self._sliced(fixture.inputs)
        self._memories: list[dict[str, Memory]] = []
        self._bounds: dict[str, Bounds] = {}
        self._device_bounds: dict[str, tuple[Memory, Memory]] = {}
        #: What `inout` buffers are restored from, and integer outputs poisoned from.
        self._initial: dict[str, Memory] = {}
        self._checksums: dict[str, int] = {}
        self._scratch: dict[str, Scratch] = {}
        # A batch of cold runs gives each run a set of its own. Only the first set is inspected.
        self._sets: list[dict[str, Guarded]] = [{}]
        for number, (name, (role, shape, dtype)) in enumerate(self._specs.items()):
            buffer = Guarded(backend, math.prod(shape) * dtype.itemsize, dtype, number)
            self._sets[0][name] = buffer
            if role == "in":
                backend.write(buffer.memory, self._inputs[name])
                self._checksums[name] = instruments.checksum(buffer.whole, buffer.whole_bytes)
            elif role == "inout":
                self._initial[name] = self._upload(self._inputs[name])

    @property
    def nbytes(self) -> int:
        return sum(buffer.whole_bytes for buffers in self._sets for buffer in buffers.values())

    def _sliced(self, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        pieces = {name: array for name, array in arrays.items() if name not in self._tables}
        for name in arrays.keys() & self._tables.keys():
            pieces |= zip(self._tables[name], arrays[name], strict=True)
        return pieces

    def _upload(self, array: NDArray[Any]) -> Memory:
        memory = self._backend.allocate(array.nbytes)
        self._backend.write(memory, array)
        return memory

    def expect(self, bounds: Mapping[str, Bounds]) -> None:
        parts = [self._sliced({name: b[part] for name, b in bounds.items()}) for part in range(3)]
        self._bounds = {name: Bounds(*(part[name] for part in parts)) for name in parts[0]}
        for name, (expected, low, high) in self._bounds.items():
            if expected.dtype.kind in "iu" and self._specs[name].role == "out":
                self._initial[name] = self._upload(integer_poison(expected))
            if expected.nbytes >= ON_DEVICE_BYTES and _device_can_compare(low, high):
                self._device_bounds[name] = self._upload(low), self._upload(high)

    def provide(self, scratch: dict[str, Scratch]) -> None:
        """Make the scratch buffers those that the next configuration needs."""
        if scratch != self._scratch:
            self._sets = [{name: self._sets[0][name] for name in self._specs}]
            self._memories = []
            self._scratch = {}
            for name, (nbytes, dtype) in scratch.items():
                self._sets[0][name] = Guarded(self._backend, nbytes, dtype, len(self._sets[0]))
            self._scratch = scratch

    def memories(self, count: int) -> list[dict[str, Memory]]:
        """Up to `count` separate sets of buffers; fewer if they would crowd the device."""
        first = self._sets[0]
        room = min(_MAX_REPLICA_BYTES, self._backend.device.limits["global_mem_size"] // 8)
        count = max(min(count, room // sum(buffer.whole_bytes for buffer in first.values())), 1)
        while len(self._sets) < count:
            replica = {n: Guarded(self._backend, b.nbytes, b.dtype, 0) for n, b in first.items()}
            for name, buffer in replica.items():
                self._backend.copy(buffer.memory, first[name].memory, buffer.nbytes)
            self._sets.append(replica)
        for buffers in self._sets[len(self._memories) : count]:
            memory = {name: buffer.memory for name, buffer in buffers.items()}
            for name, pieces in self._tables.items():
                memory[name] = self._backend.table([memory.pop(piece) for piece in pieces])
            self._memories.append(memory)
        return self._memories[:count]

    def restore(self, count: int) -> None:
        """Queue the reset of the `inout` buffers of the first `count` sets."""
        for buffers in self._sets[:count]:
            for name, spec in self._specs.items():
                if spec.role == "inout":
                    self._backend.copy(
                        buffers[name].memory, self._initial[name], buffers[name].nbytes
                    )

    def poison(self, byte: int = POISON) -> None:
        """Queue the reset of all that a kernel may write in the first set."""
        for name, buffer in self._sets[0].items():
            if name in self._initial:
                self._backend.copy(buffer.memory, self._initial[name], buffer.nbytes)
            elif name not in self._checksums:
                self._backend.fill(buffer.memory, byte, buffer.nbytes)

    def read(self, name: str) -> NDArray[Any]:
        if name in self._tables:
            return np.stack([self.read(piece) for piece in self._tables[name]])
        _, shape, dtype = self._specs[name]
        array = np.empty(shape, dtype)
        self._backend.read(array, self._sets[0][name].memory)
        return array

    def damage(self) -> Fault | None:
        """A write to a guard band or an input. Whatever was overwritten is put back."""
        faults = []
        for name, buffer in self._sets[0].items():
            if found := buffer.overrun():
                index, far = found
                count = buffer.nbytes // buffer.dtype.itemsize
                message = (
                    f"{name} was written out of bounds, at index {index}; it has {count} elements."
                )
                faults.append(Fault(message, tainted=far))
                buffer.mend()
        for name, checksum in self._checksums.items():
            buffer, original = self._sets[0][name], self._inputs[name]
            if self._instruments.checksum(buffer.whole, buffer.whole_bytes) != checksum:
                changed = self.read(name).reshape(-1).view(np.uint8) != original.reshape(-1).view(
                    np.uint8
                )
                first = element(name, original.shape, int(changed.argmax()) // original.itemsize)
                message = (
                    f"The input {name} was changed, first at {first}. If that is meant, "
                    "declare it inout."
                )
                faults.append(Fault(message))
                self._backend.write(buffer.memory, original)
        if not faults:
            return None
        del self._sets[1:], self._memories[1:]
        return Fault(" ".join(f.message for f in faults), tainted=any(f.tainted for f in faults))

    def mismatch(self) -> Fault | None:
        """The first output that is not as expected."""
        for name, bounds in self._bounds.items():
            if name in self._device_bounds:
                buffer, width = self._sets[0][name], part_type(bounds.expected.dtype).itemsize
                low, high = self._device_bounds[name]
                if self._instruments.within(
                    buffer.memory, low, high, buffer.nbytes // width, width
                ):
                    continue
            if fault := compare(name, self.read(name), bounds, self._specs[name].role == "out"):
                return fault
        return None
