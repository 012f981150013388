"""The emulator's `Queue`, which loads a build as a shared library and launches it there."""

import ctypes
import json
import math
import os
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.backends.cuda.grids import geometry, misfit
from ..runtime.backends.interpreter.host import HostQueue
from ..runtime.backends.protocols import Addressed, Call, Compiled, Memory
from ..runtime.devices import Device
from ..runtime.errors import DeviceError
from ..runtime.tensor_maps import TensorMap
from .retargeting import MARGIN, SHARED_START, Layout
from .toolchain import in_memory


class _Launch(ctypes.Structure):
    """As in threads.h."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("kernel", "arguments", "ranges")),
        *((name, ctypes.c_uint32 * 3) for name in ("grid", "block")),
        *((name, ctypes.c_int) for name in ("range_count", "site_count", "shared_bytes", "wave")),
        ("site", ctypes.c_int),
        ("message", ctypes.c_char * 400),
    )


def _bytes_of(argument: object, memory: Mapping[str, Memory]) -> bytes:
    if isinstance(argument, Addressed):
        data = bytearray(argument.data)
        for offset, name in argument.addresses:
            data[offset : offset + 8] = _bytes_of(name, memory)
        return bytes(data)
    if argument is None or isinstance(argument, str):
        return np.uint64(memory[argument].ctypes.data if argument else 0).tobytes()
    assert isinstance(argument, bytes)
    return argument


def _close(handle: int, file: int) -> None:
    ctypes.CDLL(None).dlclose(ctypes.c_void_p(handle))
    os.close(file)


class Program:
    def __init__(self, compiled: Compiled, queue: "EmulatorQueue") -> None:
        head, _, library = (compiled.binary or b"").partition(b"\n")
        self._layout, self._symbols = Layout(*json.loads(head)), compiled.symbols
        self._queue = queue
        with in_memory(library) as file:  # it stays open, since a library is known by its path
            kept = os.dup(file)
        try:
            ctypes.CDLL("libm.so.6", os.RTLD_GLOBAL)
            ctypes.CDLL("libgcc_s.so.1", os.RTLD_GLOBAL)
            self._library = ctypes.CDLL(f"/proc/self/fd/{kept}")
        except OSError as error:
            os.close(kept)
            raise DeviceError(f"The emulator can't load this kernel: {error}") from None
        weakref.finalize(self, _close, self._library._handle, kept)

    def _address(self, symbol: str) -> int:
        return ctypes.addressof(ctypes.c_char.in_dll(self._library, symbol))

    def objection(self, call: Call) -> str:
        """Why it can't be launched. Empty if it can."""
        if call.cluster or any(isinstance(argument, TensorMap) for argument in call.arguments):
            return f"{'clusters' if call.cluster else 'tensor maps'} are not emulated, so it takes a card"
        (grid, block), most = geometry(call), self._layout.bounds[self._symbols[call.kernel]]
        if math.prod(block) > most:
            return f"a block has {math.prod(block)} threads, and its launch bounds allow {most}"
        return misfit(grid, block) if self._queue.device.limits["compute_capability"] else ""

    def run(self, call: Call, memory: Mapping[str, Memory]) -> None:
        for name, nbytes in call.zeroed:
            memory[name][:nbytes] = 0
        for symbol, name, nbytes in call.variables:
            ctypes.memmove(self._address(symbol), memory[name].ctypes.data, nbytes)
        queue, layout, held = self._queue, self._layout, []
        for argument in call.arguments:
            data = np.frombuffer(_bytes_of(argument, memory), np.uint8)
            held.append(queue.allocate(len(data)))
            held[-1][:] = data
        addresses = np.array([each.ctypes.data for each in held], np.uint64)
        shared = (*layout.shared, (layout.dynamic, call.shared_bytes))
        spans = [(SHARED_START + offset, size) for offset, size in shared]
        spans += [(start, each.nbytes) for start, each in queue.allocations.items()]
        ranges = np.array([(start, start + size) for start, size in spans], np.uint64)
        launch = _Launch(
            self._address(f"wb.enter.{self._symbols[call.kernel]}"),
            addresses.ctypes.data,
            ranges.ctypes.data,
            *((*extents, 1, 1)[:3] for extents in geometry(call)),
            len(ranges),
            len(layout.places),
            layout.dynamic + call.shared_bytes + MARGIN,
            queue.device.limits["warp_size"],
            -1,
        )
        self._library.wb_run(ctypes.byref(launch))
        if launch.message:
            place = layout.places[launch.site] if launch.site >= 0 else ""
            raise DeviceError(f"{place}: " * bool(place) + launch.message.decode())


class EmulatorQueue(HostQueue):
    def __init__(self, device: Device) -> None:
        super().__init__(device)
        #: All the memory that a kernel may touch, by address.
        self.allocations: weakref.WeakValueDictionary[int, NDArray[Any]]
        self.allocations = weakref.WeakValueDictionary()

    def load(self, compiled: Compiled) -> Program:
        return Program(compiled, self)

    def launch(self, program: Any, call: Call, memory: Mapping[str, Memory]) -> None:
        if reason := program.objection(call):
            raise DeviceError(f"Launching {call.kernel} failed: {reason}.")
        super().launch(program, call, memory)

    def allocate(self, nbytes: int) -> Memory:
        memory = super().allocate(nbytes)
        self.allocations[memory.base.ctypes.data] = memory.base
        return memory

    def table(self, memories: Sequence[Memory]) -> Memory:
        self.write(
            table := self.allocate(8 * len(memories)),
            np.array([each.ctypes.data for each in memories], np.uint64),
        )
        return table
