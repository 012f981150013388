"""OpenCL C, CUDA C++ or HIP, and portable C, which builds as both. Knobs reach them as macros."""

import re
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from ..advice import needing
from ..comments import without_comments, without_conditions
from ..devices import Device
from ..plan import PLACEHOLDER, Scope
from ..registry import HOMES, OWN_DRIVERS
from ..values import c_text
from .protocols import CLUSTERS, CODE_NAME, SHARED_BYTES, TEMPLATES, TENSOR_MAPS, Build

if TYPE_CHECKING:
    from ..backends.protocols import Compiled, Queue, Typedefs

# These stay texts, since most lookups would compile them for nothing.
#: A string, a number, a word, the longest operator, or any other one character.
TOKEN = (
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\.?\d(?:[eEpP][+-]|[\w.])*|[\w@]+"""
    r"|<<=|>>=|\.\.\.|[-+*/%&|^<>=!]=|\+\+|--|->|<<|>>|&&|\|\||::|##|\*\*|//|\S"
)
_FUNCTION_MACRO = r"\s*#\s*define\s+\w+\("
_KERNEL = (
    r"(?s)\b(?:(?:(?:__)?kernel|__global__)\b[^{;#]*?\bvoid|void\s+__global__)\s+"
    r"(?:__attribute__\s*\(\(.*?\)\)\s*|(?:__launch_bounds__|WB_GROUP)\s*\(.*?\)\s*)*(\w+)\s*\("
)


class DriversCompiler(NamedTuple):
    """The C compiler that comes with a driver. The device's `driver` field names its version."""

    driver: str

    def identity(self, device: Device) -> str:
        own = f"{self.driver} {device.driver}"
        if self.driver == "emulator":
            return f"{own} {import_module(f'...{HOMES[self.driver]}.revision', __package__).text()}"
        if self.driver != "cuda":
            return own
        from ..backends.cuda import nvcc  # which builds what NVRTC can't

        return ", ".join(filter(None, (own, nvcc.identity())))

    def compile(
        self, build: Build, device: Device, typedefs: "Typedefs", queue: Callable[[], "Queue"]
    ) -> "Compiled":
        with needing(self.driver):
            module = import_module(f"...{HOMES[self.driver]}.compiler", __package__)
            compiled: Compiled = module.compile_for(build, device, typedefs, queue)
        return compiled


def _filled(scope: Scope) -> Iterator[str]:
    plan = scope.plan
    for name, struct in scope.named("struct").items():
        others = (k for d in plan.of("launch") for k, text in d.settings.items() if text == name)
        yield from (f"{taker}.{path}" for taker in (name, *others) for path in struct.settings)
    if "__constant__" in plan.code and plan.backend == "cuda":
        yield from plan.names("in")


class Dialect:
    def __init__(self, title: str, drivers: tuple[str, ...], *features: str) -> None:
        self.title, self.features = title, features
        self.compilers = {driver: DriversCompiler(driver) for driver in drivers}

    def render(self, scope: Scope) -> Build:
        """Macros first, then the code with `@NAME@` filled in."""
        plan = scope.plan

        def fill(match: re.Match[str]) -> str:
            # Names were checked when the template was read; what is left stands in a comment.
            value = scope.find(match[1])
            return match[0] if value is None else c_text(value)

        macros = ((name, scope.find(name)) for name in plan.macros)
        head = "".join(f"#define {name} {c_text(v)}\n" for name, v in macros if v is not None)
        flags = tuple(
            PLACEHOLDER.sub(fill, flag) for d in scope.active("flags") for flag in d.values
        )
        named = [d for d in scope.active("launch") if d.name] if "cuda" in self.compilers else []
        source = f'{head}#line 1 "{CODE_NAME}"\n{PLACEHOLDER.sub(fill, plan.code)}'
        kernels = tuple(dict.fromkeys(map(scope.kernel, named)))
        return Build(
            source, flags, kernels, tuple(_filled(scope)) if "cuda" in self.compilers else ()
        )

    def tokens(self, code: str) -> list[str]:
        """Only a preprocessor's line ends with its line. `#define F(x)` is not `#define F (x)`."""
        found, pattern = [], re.compile(TOKEN)
        for line in without_comments(code.replace("\\\n", ""), " ").split("\n"):
            found += (tokens := pattern.findall(line))
            if tokens[:1] == ["#"]:
                found.append("(\n" if re.match(_FUNCTION_MACRO, line) else "\n")
        return found

    def kernel_names(self, code: str) -> list[str]:
        return re.findall(_KERNEL, without_conditions(without_comments(code)))


OPENCL = Dialect("OpenCL C", ("opencl",))
_FOR_CUDA = ("cuda", "hip", "emulator") if "emulator" in OWN_DRIVERS else ("cuda", "hip")
CUDA = Dialect("CUDA C++", _FOR_CUDA, SHARED_BYTES, TEMPLATES, TENSOR_MAPS, CLUSTERS)
PORTABLE = Dialect("portable C", ("cuda", "hip", "opencl"), SHARED_BYTES, TENSOR_MAPS, CLUSTERS)
