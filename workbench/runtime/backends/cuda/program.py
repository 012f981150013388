"""A loaded binary, and the launchers of its kernels."""

from ..protocols import Call, Compiled
from .bindings import checked, cu
from .launchers import Launcher, launcher_for

#: More dynamic shared memory than fits in this beside the static has to be asked for.
_USUAL_SHARED_BYTES = 48 * 1024
_KEPT_LAUNCHES = 1024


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
        self[call] = launcher = launcher_for(function, call)
        return launcher
