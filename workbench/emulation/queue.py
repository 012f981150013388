"""The emulator's `Queue`, which loads a build as a shared library and launches it there."""

import ctypes
import json
import math
import os
import sys
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inspection.amd.chips import CHIPS
from ..inspection.targets import limits_for
from ..runtime.backends.interpreter.hazards import MARK
from ..runtime.backends.interpreter.host import HostQueue
from ..runtime.backends.protocols import Addressed, Call, Compiled, Memory
from ..runtime.backends.streams.grids import geometry, misfit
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
        ("is_watched", ctypes.c_int),
        ("site", ctypes.c_int),
        ("message", ctypes.c_char * 400),
        ("race_count", ctypes.c_int),
        ("races", ctypes.c_int * 9 * 16),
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
            what = "clusters" if call.cluster else "tensor maps"
            return f"{what} are not emulated, so it has no verdict without a GPU"
        (grid, block), most = geometry(call), self._layout.bounds[self._symbols[call.kernel]]
        if math.prod(block) > most:
            return f"a block has {math.prod(block)} threads, and its launch bounds allow {most}"
        return "" if self._layout.target in CHIPS else misfit(grid, block)

    def _report(self, kernel: str, earlier: list[int], later: list[int], count: int) -> None:
        """Each side of a race is a site, a thread and how it accessed the memory."""
        sides, kinds = [], ["write" if how % 2 else "read" for *_, how in (earlier, later)]
        for (site, thread, _), kind in zip((earlier, later), kinds, strict=True):
            line = (self._layout.places[site] or ":1").split(":")[1]
            sides.append((int(line), f"{kind}, thread {thread}"))
        message = f"{'-'.join(kinds).capitalize()} data race on shared memory"
        report = {"kind": "race", "message": message, "kernel": kernel, "sides": sides}
        print(MARK + json.dumps(report | {"count": count}), file=sys.stderr, flush=True)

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
            limits_for(layout.target)["warp_size"],
            queue.is_watched,
            -1,
        )
        self._library.wb_run(ctypes.byref(launch))
        for race in launch.races[: launch.race_count]:
            self._report(call.kernel, race[:3], race[4:7], race[8])
        if launch.message:
            place = layout.places[launch.site] if launch.site >= 0 else ""
            raise DeviceError(f"{place}: " * bool(place) + launch.message.decode())


class EmulatorQueue(HostQueue):
    def __init__(self, device: Device, is_watched: bool = False) -> None:
        """One that `is_watched` reports races on standard error."""
        super().__init__(device)
        self.is_watched = is_watched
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
