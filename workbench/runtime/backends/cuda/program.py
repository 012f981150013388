"""A loaded binary, and the launchers of its kernels."""

import threading
from typing import Any

from ..protocols import Call, Compiled
from .bindings import checked, cu
from .launchers import FillingLauncher, Launcher, launcher_for

#: More dynamic shared memory than fits in this beside the static has to be asked for.
_USUAL_SHARED_BYTES = 48 * 1024
_KEPT_LAUNCHES = 1024


class Program(dict[Call, Launcher | FillingLauncher]):
    """The launchers of one binary, each made when first asked for. It needs a current context."""

    def __init__(self, compiled: Compiled) -> None:
        super().__init__()
        self._symbols = compiled.symbols
        self._static_bytes = compiled.resources["local_bytes"]
        self._allowed: dict[str, int] = {}
        self._compiled, self._lock = compiled, threading.Lock()
        self._by_stream: dict[int, Program] = {}
        binary = compiled.binary or b""
        parts = {name: binary[slice(*entry.span)] for name, entry in compiled.entries.items()}
        #: By the kernel that each holds, or under no name the one that holds all.
        self._modules = {
            name: checked(cu.cuModuleLoadData(part), "Loading the program")
            for name, part in (parts or {"": binary}).items()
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
                own = self._by_stream[int(stream)] = Program(self._compiled)
            return own.get(call) or own._launcher(call)

    def _launcher(self, call: Call) -> Launcher | FillingLauncher:
        doing = f"Preparing {call.kernel}"
        symbol = self._symbols[call.kernel].encode()
        module = self._modules[call.kernel if self._compiled.entries else ""]
        function = checked(cu.cuModuleGetFunction(module, symbol), doing)
        usual = max(_USUAL_SHARED_BYTES - self._static_bytes, 0)
        if call.shared_bytes > self._allowed.get(call.kernel, usual):
            limit = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            checked(cu.cuFuncSetAttribute(function, limit, call.shared_bytes), doing)
            self._allowed[call.kernel] = call.shared_bytes
        if len(self) >= _KEPT_LAUNCHES:
            self.clear()
        plain = launcher_for(function, call)
        launcher = FillingLauncher(plain, module, call, self._lock) if call.variables else plain
        self[call] = launcher
        return launcher
