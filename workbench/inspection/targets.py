"""The cards that can be compiled for, as devices whose limits a template may read."""

import re

from ..matrix.architectures import known_as
from ..runtime.devices import Device
from ..runtime.errors import InputError, suggest
from ..runtime.plan import Plan
from ..runtime.registry import OWN_LANGUAGES
from . import nvidia
from .amd.chips import CHIPS, WAVE
from .amd.clang import find_clang
from .limits import card_limits

TARGETS = (*nvidia.TARGETS, *CHIPS)
#: Their matrix instructions are drawn, but nothing is compiled for them.
RDNA = ("gfx1100", "gfx1201")
#: A pattern for the macros by which a source tells the targets apart.
TARGET_MACROS = rf"__gfx\d{{2,3}}[\da-f]__|__GFX\d+__|__AMDGCN__|WB_CDNA|WB_SM|{nvidia.ARCH_MACRO}"


def targets_for(plan: Plan) -> tuple[str, ...]:
    """Those that a source in its language can be compiled for."""
    is_ours = plan.backend in OWN_LANGUAGES
    return (*nvidia.TARGETS * nvidia.builds(plan), *tuple(CHIPS) * is_ours)


def target_of(device: Device) -> str | None:
    """The target that stands for a real device, if there is one."""
    if device.architecture in CHIPS:
        return device.architecture
    name = "sm_" + device.architecture.removeprefix("SM").replace(".", "")
    return name if name in TARGETS else None


def builds_as(plan: Plan, device: Device) -> bool:
    """Whether compiling for its target is compiling as this device's own driver would."""
    target = target_of(device)
    return target in targets_for(plan) and (target in CHIPS or nvidia.is_driver_of(device))


def macros_of(target: str) -> dict[str, int]:
    """Those of `TARGET_MACROS` that a target defines. A name that is no target has none."""
    if target in nvidia.TARGETS:
        number = nvidia.limits(target)["compute_capability"]
        return {nvidia.ARCH_MACRO: 10 * number, "WB_SM": number, "WB_CDNA": 0}
    if target not in (*CHIPS, *RDNA):
        return {}
    own = dict.fromkeys((f"__{target}__", f"__{target[:-2].upper()}__", "__AMDGCN__"), 1)
    return own | {"WB_SM": 0, "WB_CDNA": list(CHIPS).index(target) + 1 if target in CHIPS else 0}


def limits_for(target: str) -> dict[str, int]:
    """A target says nothing of a card's memory or its count of units, so one card's are assumed."""
    if chip := CHIPS.get(target):
        return card_limits(chip.lds_bytes, chip.memory_gib, chip.units, WAVE, 0)
    return nvidia.limits(target)


def device_for(target: str, compiler: str = "") -> Device:
    """With the name of a language's own `compiler`, none of C's need be installed."""
    name = re.sub(r"^(sm_\d+)a$", r"\1", str(target).strip().lower())
    if name not in TARGETS:
        hint = suggest(name, TARGETS)
        if family := known_as(name):  # a real card, whose name is no slip of the finger
            hint = suggest("", [each for each in TARGETS if known_as(each) is family] or TARGETS)
        raise InputError(f"Unknown target '{target}'. {hint}")
    if name in CHIPS:
        return Device(
            name, "AMD", name, "GPU", "", compiler or find_clang(name).name, limits_for(name)
        )
    return nvidia.card(name, compiler)
