"""Whether a build can do what its launches ask, and what it needs that they leave unsaid."""

import re

from .backends.protocols import Call, Compiled
from .binding import Launch
from .errors import TemplateError
from .tensor_maps import TensorMap

#: The first architecture with clusters and tensor maps.
_HOPPER = 90


def check_abilities(launch: Launch, call: Call, compiled: Compiled) -> None:
    maps = [argument for argument in call.arguments if isinstance(argument, TensorMap)]
    if maps or call.cluster:
        target = re.search(r"(?m)^\.target sm_(\d+)", compiled.assembly)
        if target and int(target[1]) < _HOPPER:
            feature, where = ("Tensor maps", maps[0].where) if maps else ("Clusters", launch.where)
            raise TemplateError(
                f"{feature} need sm_{_HOPPER} (Hopper) or later, and this card is sm_{target[1]}.",
                where,
            )
    if maps and "__grid_constant__" not in compiled.build.source:
        raise TemplateError(
            "The copy engine can't read a kernel's own copy of a tensor map. "
            "Declare the parameter as: const __grid_constant__ CUtensorMap",
            maps[0].where,
        )


def is_cooperative(launch: Launch, kernel: str, compiled: Compiled) -> bool:
    """Unless the launch says, whether the kernel has a barrier across the grid.

    Only a cooperative launch puts that barrier's address in the registers that are sought here.
    """
    if launch.cooperative is not None:
        return launch.cooperative
    if "%envreg" not in compiled.assembly or kernel not in compiled.symbols:
        return False
    body = compiled.assembly.partition(f".entry {compiled.symbols[kernel]}(")[2]
    return bool(re.search(r"%envreg[12]\b", body.partition(".entry ")[0]))
