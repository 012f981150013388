"""Triton's compilers, as handles that don't import it."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ...advice import install
from ...devices import Device
from ...errors import DeviceError
from ..protocols import Build

if TYPE_CHECKING:
    from ...backends.protocols import Compiled, Queue, Typedefs

MISSING = f"Triton is not installed. Run `{install('triton')}`."

#: Any but that of `gdc_wait` and `gdc_launch_dependents`, which the interpreter passes over.
_ASSEMBLY = re.compile(r'tt\.elementwise_inline_asm (?!"griddepcontrol)')


@cache
def version() -> str:
    """Empty where Triton is not installed."""
    from importlib import metadata, util

    if not ((spec := util.find_spec("triton")) and spec.origin):
        return ""
    for name in ("triton", "pytorch-triton", "triton-rocm", "pytorch-triton-rocm"):
        for found in metadata.distributions(name=name):
            return found.version
    return "unknown"


def require() -> None:
    if not version():
        raise DeviceError(MISSING)


class ForCards(NamedTuple):
    """Its builds are stored with each winner, since production has no Triton."""

    is_stored: bool = True

    def identity(self, device: Device) -> str:
        return f"triton {version()}"

    def compile(
        self, build: Build, device: Device, typedefs: "Typedefs", queue: Callable[[], "Queue"]
    ) -> "Compiled":
        require()
        from .builds import compile_for

        return compile_for(build, device.limits["compute_capability"] or device.architecture)


class ForInterpreter(NamedTuple):
    """The interpreter takes much that no card would, so the compiler's front end goes first."""

    def identity(self, device: Device) -> str:
        return f"triton {version()}"

    def compile(
        self, build: Build, device: Device, typedefs: "Typedefs", queue: Callable[[], "Queue"]
    ) -> "Compiled":
        require()
        from ...backends.protocols import Compiled
        from .frontend import first_form
        from .instances import Instance

        instances = [*map(Instance.from_json, build.kernels)]
        forms = "".join(first_form(build.source, instance) for instance in instances)
        program = {
            "source": build.source,
            "instances": [instance._replace(options={}, divisible=[]) for instance in instances],
            "has_assembly": bool(_ASSEMBLY.search(forms)),
        }
        kernels = {instance.kernel: instance.parameters() for instance in instances}
        return Compiled(build, json.dumps(program).encode(), kernels, {}, "", {})
