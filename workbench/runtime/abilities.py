"""Whether a build can do what its launches ask."""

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
                f"{feature} need sm_{_HOPPER} (Hopper) or later, and this GPU is sm_{target[1]}.",
                where,
            )
    if maps and "__grid_constant__" not in compiled.build.source:
        raise TemplateError(
            "The copy engine can't read a kernel's own copy of a tensor map. "
            "Declare the parameter as: const __grid_constant__ CUtensorMap",
            maps[0].where,
        )
