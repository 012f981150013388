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


def targets_for(plan: Plan) -> tuple[str, ...]:
    """Those that a source in its language can be compiled for."""
    is_c = plan.backend in OWN_LANGUAGES
    return (*nvidia.TARGETS * nvidia.builds(plan), *tuple(CHIPS) * is_c)


def target_of(device: Device) -> str | None:
    """The target that stands for a real device, if there is one."""
    if device.architecture in CHIPS:
        return device.architecture
    name = "sm_" + device.architecture.removeprefix("SM").replace(".", "")
    return name if name in TARGETS else None


def device_for(target: str) -> Device:
    """A target says nothing of a card's memory or its count of units, so one card's are assumed."""
    name = re.sub(r"^(sm_\d+)a$", r"\1", str(target).strip().lower())
    if name not in TARGETS:
        hint = suggest(name, TARGETS)
        if family := known_as(name):  # a real card, whose name is no slip of the finger
            hint = suggest("", [each for each in TARGETS if known_as(each) is family] or TARGETS)
        raise InputError(f"Unknown target '{target}'. {hint}")
    if chip := CHIPS.get(name):
        limits = card_limits(chip.lds_bytes, chip.memory_gib, chip.units, WAVE, 0)
        return Device(name, "AMD", name, "GPU", "", find_clang(name).name, limits)
    return nvidia.card(name)
