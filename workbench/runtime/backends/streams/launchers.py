"""Launches whose arguments are laid out once."""

import ctypes
import math
import threading
from collections.abc import Mapping
from typing import Any

from ...errors import DeviceError
from ...tensor_maps import MAP_BYTES, TensorMap
from ..protocols import Addressed, Call
from .api import Api
from .grids import geometry, misfit


def _storage(argument: object) -> Any:
    if isinstance(argument, TensorMap):
        return ctypes.create_string_buffer(MAP_BYTES)
    if isinstance(argument, Addressed):
        return _storage(argument.data)
    if isinstance(argument, bytes):
        return ctypes.create_string_buffer(argument, len(argument))
    return ctypes.c_uint64()


class Launcher:
    """One call. The driver copies its arguments at each launch, so only pointers need setting."""

    def __init__(self, api: Api, function: Any, call: Call) -> None:
        self._api, self._launch = api, api.launch
        grid, block = geometry(call)
        self.doing = f"Launching {call.kernel} with grid={grid}, block={block}"
        if reason := misfit(grid, block):
            raise DeviceError(f"{self.doing}: {reason}.")
        self._grid, self._block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
        self._head = (function, *self._grid, *self._block, call.shared_bytes)
        self._zeroed = call.zeroed
        self._values = [_storage(argument) for argument in call.arguments]
        self._pointers = [
            (argument, value)
            for argument, value in zip(call.arguments, self._values, strict=True)
            if isinstance(argument, str)
        ]
        for argument, value in zip(call.arguments, self._values, strict=True):
            for offset, name in argument.addresses if isinstance(argument, Addressed) else ():
                self._pointers.append((name, ctypes.c_uint64.from_buffer(value, offset)))
        self._table = (ctypes.c_void_p * len(self._values))(*map(ctypes.addressof, self._values))
        self._address = ctypes.addressof(self._table)
        self._lock = threading.Lock()

    def __call__(self, memory: Mapping[str, Any], stream: Any) -> tuple[Any, ...]:
        if self._zeroed and (cleared := self._clear(memory, stream))[0] != self._api.success:
            return cleared
        with self._lock:
            for name, value in self._pointers:
                value.value = memory[name]
            answer: tuple[Any, ...] = self._launch(*self._head, stream, self._address, 0)
        return answer

    def _clear(self, memory: Mapping[str, Any], stream: Any) -> tuple[Any, ...]:
        for name, nbytes in self._zeroed:
            cleared: tuple[Any, ...] = self._api.fill(int(memory[name]), 0, nbytes, stream)
            if cleared[0] != self._api.success:
                return cleared
        return (self._api.success,)

    def _require_room(self, room: int) -> None:
        """For a cooperative launch, on a card that runs this many blocks at once."""
        if (blocks := math.prod(self._grid)) > room:
            raise DeviceError(
                f"{self.doing}: a cooperative launch runs all its {blocks:,} blocks at once, and "
                f"the GPU has room for {room:,}. Launch fewer, and let each loop over its work. "
                "If it never reaches a barrier across the grid, add: cooperative = 0"
            )


class FillingLauncher:
    """Copies buffers to the program's variables, and launches. All of one module share `lock`."""

    def __init__(self, api: Api, launcher: Launcher, module: Any, call: Call, lock: Any) -> None:
        self.doing, self._launcher, self._lock = launcher.doing, launcher, lock
        self._api, self._copies = api, []
        for symbol, name, nbytes in call.variables:
            status, address, _ = api.variable(module, symbol.encode())
            self._copies.append((api.checked((status, address), f"Finding {name}"), name, nbytes))

    def __call__(self, memory: Mapping[str, Any], stream: Any) -> tuple[Any, ...]:
        with self._lock:
            for address, name, nbytes in self._copies:
                copied = self._api.copy(address, int(memory[name]), nbytes, stream)
                if copied[0] != self._api.success:
                    return tuple(copied)
            return self._launcher(memory, stream)
