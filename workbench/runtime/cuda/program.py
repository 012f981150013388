"""A loaded binary, and launches whose arguments are laid out once."""

import ctypes
import threading
from collections.abc import Mapping
from typing import Any

from ..backend import Call, Compiled
from ..errors import DeviceError
from .driver import SUCCESS, checked, cu

#: More dynamic shared memory than fits in this beside the static has to be asked for.
_USUAL_SHARED_BYTES = 48 * 1024
_KEPT_LAUNCHES = 1024


def _block_for(total: tuple[int, ...]) -> tuple[int, ...]:
    """OpenCL's drivers choose a work-group where a launch names none. CUDA's doesn't."""
    width = next(size for size in range(min(total[0], 256), 0, -1) if total[0] % size == 0)
    return (width, *[1] * (len(total) - 1))


class Launcher:
    """One call. The driver copies its arguments at each launch, so only pointers need setting."""

    def __init__(self, function: Any, call: Call) -> None:
        block = call.local_size or _block_for(call.global_size)
        grid = tuple(total // size for total, size in zip(call.global_size, block, strict=True))
        self.doing = f"Launching {call.kernel} with grid={grid}, block={block}"
        if max(grid) >= 2**31:
            raise DeviceError(f"{self.doing}: the grid is too large.")
        self._head = (function, *(*grid, 1, 1)[:3], *(*block, 1, 1)[:3], call.shared_bytes)
        self._zeroed = call.zeroed
        self._values = [
            ctypes.create_string_buffer(a, len(a)) if isinstance(a, bytes) else ctypes.c_uint64()
            for a in call.arguments
        ]
        self._pointers = [
            (argument, value)
            for argument, value in zip(call.arguments, self._values, strict=True)
            if isinstance(argument, str)
        ]
        self._table = (ctypes.c_void_p * len(self._values))(*map(ctypes.addressof, self._values))
        self._address = ctypes.addressof(self._table)
        self._lock = threading.Lock()

    def __call__(self, memory: Mapping[str, Any], stream: Any) -> tuple[Any, ...]:
        for name, nbytes in self._zeroed:
            cleared: tuple[Any, ...] = cu.cuMemsetD8Async(int(memory[name]), 0, nbytes, stream)
            if cleared[0] != SUCCESS:
                return cleared
        with self._lock:
            for name, value in self._pointers:
                value.value = memory[name]
            answer: tuple[Any, ...] = cu.cuLaunchKernel(*self._head, stream, self._address, 0)
        return answer


class Program(dict[Call, Launcher]):
    """The launchers of one binary, each made when first asked for. It needs a current context."""

    def __init__(self, compiled: Compiled) -> None:
        super().__init__()
        self._symbols = compiled.symbols
        self._static_bytes = compiled.resources["local_bytes"]
        self._allowed: dict[str, int] = {}
        self.module = checked(cu.cuModuleLoadData(compiled.binary), "Loading the program")

    def prepare(self, call: Call) -> Launcher:
        doing = f"Preparing {call.kernel}"
        symbol = self._symbols[call.kernel].encode()
        function = checked(cu.cuModuleGetFunction(self.module, symbol), doing)
        usual = max(_USUAL_SHARED_BYTES - self._static_bytes, 0)
        if call.shared_bytes > self._allowed.get(call.kernel, usual):
            limit = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            checked(cu.cuFuncSetAttribute(function, limit, call.shared_bytes), doing)
            self._allowed[call.kernel] = call.shared_bytes
        if len(self) >= _KEPT_LAUNCHES:
            self.clear()
        self[call] = launcher = Launcher(function, call)
        return launcher
