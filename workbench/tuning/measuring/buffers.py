"""One problem's buffers on the device: set up once, reset before each run, inspected after it."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.arguments import Executable
from ...runtime.backends.protocols import Memory, Queue
from ...runtime.binding import BoundPlan
from ...runtime.relayout import Relayout
from ...runtime.values import Values
from .. import mapped
from ..checking.comparison import Bounds, Fault, element, everywhere, integer_poison, within
from ..checking.fields import Arrays
from ..checking.inputs import InputSet
from ..checking.numbers import is_inexact, part_type
from .guarded import Guarded, Poison, poison_byte
from .instruments import Instruments, KernelInstruments
from .replicas import Replicas

#: Outputs from this size on are compared on the device, and copied back only if that fails.
ON_DEVICE_BYTES = 1 << 20
_MAX_REPLICA_BYTES = 2 << 30
#: The checksums of a buffer's content.
Signature = tuple[int, ...]


def _device_can_compare(low: NDArray[Any], high: NDArray[Any]) -> bool:
    """It orders bits as IEEE floats do. Integers, and FNUZ with its NaN at -0, sort otherwise."""
    ieee = is_inexact(low.dtype) and not low.dtype.name.endswith("fnuz")
    return ieee or everywhere(operator.eq, low, high)


class DeviceBuffers:
    def __init__(self, queue: Queue, instruments: Instruments, input_set: InputSet) -> None:
        self._queue = queue
        self._instruments = instruments
        self.input_set = input_set
        # Each slice of a table is a buffer of its own, as it will be in production.
        self._tables = {
            name: [f"{name}[{index}]" for index in range(input_set.specs[name].shape[0])]
            for name in input_set.tables
        }
        self._specs = {
            piece: spec._replace(shape=spec.shape[name in self._tables :])
            for name, spec in input_set.specs.items()
            for piece in self._pieces(name)
        }
        self._bounds: dict[str, Bounds] = {}
        self._device_bounds: dict[str, tuple[Memory, Memory]] = {}
        #: The checksums of outputs that lay outside their bounds, and were found right.
        self._excused: dict[str, set[Signature]] = defaultdict(set)
        #: What `inout` buffers are restored from, and integer outputs poisoned from.
        self._initial: dict[str, Memory] = {}
        self._scratch: dict[str, tuple[int, np.dtype[Any]]] = {}
        #: Of the configuration that they were last provided for.
        self._bound: BoundPlan | None = None
        self._layouts: dict[str, Relayout] = {}
        #: The values of `summarised_state` that have been found right.
        self.right: set[object] = set()
        self._poison: Poison = "nan"
        self._replicas: dict[str, Replicas] = {}
        self._sets: dict[tuple[int, bool], list[dict[str, Memory]]] = {}
        #: Replaced whenever memory that `memories` gave out is freed.
        self.layout = object()
        self._buffers: dict[str, Guarded] = {}
        for number, (name, spec) in enumerate(self._specs.items()):
            self._buffers[name] = Guarded(queue, spec.nbytes, spec.dtype, number, self._poison)
            if spec.role == "inout":
                self._initial[name] = queue.allocate(spec.nbytes)
        self._read_only = [name for name, spec in self._specs.items() if spec.role == "in"]
        self._loaded: Arrays | None = None
        self.load()

    @property
    def nbytes(self) -> int:
        own = sum(buffer.whole_bytes for buffer in self._buffers.values())
        return own + sum(replicas.nbytes for replicas in self._replicas.values())

    def _pieces(self, name: str) -> list[str]:
        return self._tables.get(name, [name])

    def _sliced(self, arrays: Arrays) -> Arrays:
        pieces = {name: array for name, array in arrays.items() if name not in self._tables}
        for name in arrays.keys() & self._tables.keys():
            pieces |= zip(self._tables[name], arrays[name], strict=True)
        return pieces

    def _upload(self, array: NDArray[Any]) -> Memory:
        memory = self._queue.allocate(array.nbytes)
        self._write(memory, array)
        return memory

    def _write(self, memory: Memory, array: NDArray[Any]) -> None:
        for offset, section in mapped.sections(array):
            self._queue.write(memory, section, offset)

    def _checksum(self, piece: str) -> int:
        buffer = self._buffers[piece]
        return self._instruments.checksum(buffer.whole, buffer.whole_bytes)

    def load(self, inputs: Arrays | None = None) -> None:
        """Make these, or else the problem's own, the inputs of the inspected buffers."""
        if (inputs := inputs or self.input_set.inputs) is self._loaded:
            return
        laid_out = {name: layout.apply(inputs[name]) for name, layout in self._layouts.items()}
        self._loaded, self._inputs = inputs, self._sliced(inputs | laid_out)
        for name, array in self._inputs.items():
            self._write(self._initial.get(name, self._buffers[name].memory), array)
        self._checksums = {name: self._checksum(name) for name in self._read_only}

    def expect(self, bounds: Mapping[str, Bounds]) -> None:
        """Take or replace the bounds of these outputs."""
        parts = [self._sliced({name: b[part] for name, b in bounds.items()}) for part in range(3)]
        for name in parts[0]:
            expected, low, high = self._bounds[name] = Bounds(*(part[name] for part in parts))
            if expected.dtype.kind in "iu" and name not in self._initial:
                self._initial[name] = self._queue.allocate(expected.nbytes)
                for offset, section in mapped.sections(expected):
                    self._queue.write(self._initial[name], integer_poison(section), offset)
            # A CPU's memory is the host's, which is not to hold what lies in a file.
            most = mapped.LEAST_BYTES if self._queue.device.type == "CPU" else math.inf
            is_large = ON_DEVICE_BYTES <= expected.nbytes < most
            has_kernels = isinstance(self._instruments, KernelInstruments)
            if is_large and has_kernels and _device_can_compare(low, high):
                lowest = self._upload(low)
                self._device_bounds[name] = lowest, lowest if low is high else self._upload(high)

    def _drop_replicas(self) -> None:
        self._replicas, self._sets, self.layout = {}, {}, object()

    def provide(self, candidate: Executable) -> None:
        """Give the buffers the shapes and layouts that this configuration needs."""
        self._bound = bound = candidate.bound
        for number, (name, spec) in enumerate(self._specs.items()):
            if name in bound.buffers and (shape := bound.stored_shape(name)) != spec.shape:
                self._drop_replicas()
                spec = self._specs[name] = spec._replace(shape=shape)
                self._buffers[name] = Guarded(
                    self._queue, spec.nbytes, spec.dtype, number, self._poison
                )
        if bound.layouts != self._layouts:
            self._drop_replicas()
            inputs, self._loaded, self._layouts = self._loaded, None, bound.layouts
            self.load(inputs)
        scratch = {name: (size, candidate.types[name]) for name, size in candidate.scratch.items()}
        if scratch != self._scratch:
            self._buffers = {name: self._buffers[name] for name in self._specs}
            self._scratch = {}
            self._drop_replicas()
            for name, (nbytes, dtype) in scratch.items():
                number = len(self._buffers)
                self._buffers[name] = Guarded(self._queue, nbytes, dtype, number, self._poison)
            self._scratch = scratch

    def memories(self, count: int, cold: bool) -> list[dict[str, Memory]]:
        """Buffers for up to `count` runs, the inspected ones last. Hot runs share their inputs."""
        own = {n: b for n, b in self._buffers.items() if cold or n not in self._read_only}
        limits = self._queue.device.limits
        room = min(_MAX_REPLICA_BYTES, limits["global_mem_size"] // 8, limits["max_mem_alloc_size"])
        count = max(min(count, room // sum(buffer.whole_bytes for buffer in own.values())), 1)
        if (count, cold) not in self._sets:
            for name, buffer in own.items() if count > 1 else ():
                if name not in self._replicas or len(self._replicas[name].memories) < count - 1:
                    if self._replicas.pop(name, None):
                        self._sets, self.layout = {}, object()
                    made = Replicas(self._queue, buffer.memory, buffer.nbytes, count - 1)
                    self._replicas[name] = made
            copies = [{n: self._replicas[n].memories[i] for n in own} for i in range(count - 1)]
            self._sets[count, cold] = [self._memory(replicas) for replicas in (*copies, {})]
        return self._sets[count, cold]

    def _memory(self, replicas: Mapping[str, Memory]) -> dict[str, Memory]:
        memory = {name: replicas.get(name, buffer.memory) for name, buffer in self._buffers.items()}
        for name, pieces in self._tables.items():
            memory[name] = self._queue.table([memory.pop(piece) for piece in pieces])
        return memory

    def surround(self, poison: Poison) -> None:
        """Choose what the guard bands hold, and what `reset` writes."""
        if poison != self._poison:
            self._poison = poison
            for buffer in self._buffers.values():
                buffer.surround(poison)
            self._checksums = {name: self._checksum(name) for name in self._read_only}

    def reset(self, runs: int = 1, only_inout: bool = False) -> None:
        """Queue the reset of all that this many runs may write."""
        for name, buffer in self._buffers.items():
            is_inout = name in self._specs and self._specs[name].role == "inout"
            if is_inout:
                replicas = self._replicas[name].memories[: runs - 1] if runs > 1 else []
                for memory in (*replicas, buffer.memory):
                    self._queue.copy(memory, self._initial[name], buffer.nbytes)
            elif name not in self._read_only and not only_inout:
                if runs > 1:
                    self._replicas[name].poison(runs - 1)
                if name in self._initial and self._poison == "nan":
                    self._queue.copy(buffer.memory, self._initial[name], buffer.nbytes)
                else:
                    byte = poison_byte(self._poison, buffer.dtype)
                    self._queue.fill(buffer.memory, byte, buffer.nbytes)

    def read(self, name: str, empty: Callable[..., NDArray[Any]] = np.empty) -> NDArray[Any]:
        if name in self._tables:
            return np.stack([self.read(piece) for piece in self._tables[name]])
        buffer = self._buffers[name]
        array = empty((buffer.nbytes // buffer.dtype.itemsize,), buffer.dtype)
        for offset, section in mapped.sections(array):
            self._queue.read(section, buffer.memory, offset)
        return array.reshape(self._specs[name].shape) if name in self._specs else array

    def clear(self, name: str) -> None:
        self._queue.fill(self._buffers[name].memory, 0, self._buffers[name].nbytes)

    def damage(self) -> Fault | None:
        """A write to a guard band or an input. Whatever was overwritten is put back."""
        faults = []
        for name, buffer in self._buffers.items():
            if found := buffer.overrun():
                index, far = found
                count = buffer.nbytes // buffer.dtype.itemsize
                message = (
                    f"{name} was written out of bounds, at index {index}; it has {count} elements."
                )
                faults.append(Fault(message, tainted=far, kind="stray"))
                buffer.surround(self._poison)
        for name, checksum in self._checksums.items():
            if self._checksum(name) != checksum:
                original = self._inputs[name]
                now, then = (a.reshape(-1).view(np.uint8) for a in (self.read(name), original))
                first = element(
                    name, original.shape, int((now != then).argmax()) // original.itemsize
                )
                message = (
                    f"The input {name} was changed, first at {first}. If that is meant, "
                    "declare it inout."
                )
                faults.append(Fault(message))
                self._write(self._buffers[name].memory, original)
        if not faults:
            return None
        self._drop_replicas()
        message, tainted = " ".join(f.message for f in faults), any(f.tainted for f in faults)
        return faults[0]._replace(message=message, tainted=tainted)

    def _is_within(self, piece: str) -> bool:
        bounds, buffer = self._bounds[piece], self._buffers[piece]
        if piece in self._device_bounds and isinstance(self._instruments, KernelInstruments):
            width, (low, high) = part_type(buffer.dtype).itemsize, self._device_bounds[piece]
            return self._instruments.within(buffer.memory, low, high, buffer.nbytes // width, width)
        for (offset, low), (_, high) in zip(*map(mapped.sections, bounds[1:]), strict=True):
            self._queue.read(got := np.empty(low.shape, low.dtype), buffer.memory, offset)
            if not within(got, Bounds(low, low, high)).all():
                return False
        return True

    def signature(self, name: str) -> Signature:
        return tuple(map(self._checksum, self._pieces(name)))

    def _is_right(self, name: str) -> bool:
        is_within = all(map(self._is_within, self._pieces(name)))
        return is_within or self.signature(name) in self._excused[name]

    def doubtful(self, everything: bool) -> Iterator[str]:
        """The outputs that lie outside their bounds, in a way that is not known to be right."""
        for name in self.input_set.specs:
            if self._pieces(name)[0] in self._bounds and (everything or not self._is_right(name)):
                yield name

    @property
    def knobs(self) -> Values:
        """The values of those that the expected functions read."""
        assert self._bound is not None
        return {knob: self._bound.config[knob] for knob in self.input_set.knobs}

    def _summarised_names(self) -> list[str]:
        return [n for n in self.input_set.summarised if self._pieces(n)[0] in self._buffers]

    def summarised(self) -> Arrays:
        """The buffers of which a function is expected."""
        assert self._bound is not None
        declared = self._bound.buffers
        return {n: self.read(n).reshape(declared[n].shape) for n in self._summarised_names()}

    def summarised_state(self) -> object:
        """It is equal where those and the `knobs` are."""
        assert self._bound is not None
        names, declared = self._summarised_names(), self._bound.buffers
        return *((n, declared[n].shape, self.signature(n)) for n in names), *self.knobs.values()

    def excuse(self, name: str) -> None:
        """What this output now holds is right."""
        self._excused[name].add(self.signature(name))
