"""A loaded binary, and the launchers of its kernels."""

import threading
from typing import Any

from ..protocols import Call, Compiled
from .api import Api
from .launchers import FillingLauncher, Launcher

#: More dynamic shared memory than fits in this beside the static has to be asked for.
_USUAL_SHARED_BYTES = 48 * 1024
_KEPT_LAUNCHES = 1024


class Program(dict[Call, Launcher | FillingLauncher]):
    """The launchers of one binary, each made when first asked for. It needs a current context."""

    def __init__(self, api: Api, compiled: Compiled) -> None:
        super().__init__()
        self._api, self._symbols = api, compiled.symbols
        self._static_bytes = compiled.resources["local_bytes"]
        self._allowed: dict[str, int] = {}
        self._compiled, self._lock = compiled, threading.Lock()
        self._by_stream: dict[int, Program] = {}
        binary = compiled.binary or b""
        #: These are kept, since HIP reads them again when a function is first asked for.
        self._parts = {name: binary[slice(*e.span)] for name, e in compiled.entries.items()}
        #: By the kernel that each holds, or under no name the one that holds all.
        self._modules = {
            name: api.checked(api.load(part), "Loading the program")
            for name, part in (self._parts or {"": binary}).items()
        }

    @property
    def modules(self) -> list[Any]:
        return [m for each in (self, *self._by_stream.values()) for m in each._modules.values()]

    def prepare(self, call: Call, stream: Any) -> Launcher | FillingLauncher:
        """Two streams would overwrite each other's constants, so each gets a module of its own."""
        if not self._compiled.variables:
            return self._launcher(call)
        with self._lock:
            if (own := self._by_stream.get(int(stream))) is None:
                own = self._by_stream[int(stream)] = Program(self._api, self._compiled)
            return own.get(call) or own._launcher(call)

    def _launcher(self, call: Call) -> Launcher | FillingLauncher:
        api, doing = self._api, f"Preparing {call.kernel}"
        symbol = self._symbols[call.kernel].encode()
        module = self._modules[call.kernel if self._compiled.entries else ""]
        function = api.checked(api.function(module, symbol), doing)
        usual = max(_USUAL_SHARED_BYTES - self._static_bytes, 0)
        if call.shared_bytes > self._allowed.get(call.kernel, usual):
            api.checked(api.allow_shared(function, call.shared_bytes), doing)
            self._allowed[call.kernel] = call.shared_bytes
        if len(self) >= _KEPT_LAUNCHES:
            self.clear()
        plain = api.launcher_for(function, call)
        launcher = (
            FillingLauncher(api, plain, module, call, self._lock) if call.variables else plain
        )
        self[call] = launcher
        return launcher
