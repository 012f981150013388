"""The one choice of a card, which the Layout and Assembly tabs both show and follow."""

import re
from collections.abc import Callable
from contextlib import suppress

from ...inspection import nvidia
from ...inspection.amd.chips import CHIPS
from ...inspection.targets import RDNA, TARGETS, limits_for, target_of, targets_for
from ...matrix.architectures import known_as
from ...runtime.binding import scope_of
from ...runtime.errors import WorkbenchError
from ...runtime.languages.protocols import PROGRAMS
from ...runtime.plan import Plan, Scope
from ..layouts.uses import may_use, mentions, uses
from ..scene import Scene
from ..toolkit import menu

#: Layouts are drawn for the cards of a kernel's instructions, even where nothing compiles for them.
_FAMILIES = {
    "m16n8k": nvidia.TARGETS,
    "wgmma": ("sm_90",),
    "mfma": tuple(CHIPS),
    r"wmmac?[._]\w+\dx": RDNA,
}


def scope_on(target: str, scene: Scene) -> Scope:
    """The configuration as a template sees it on that card."""
    spec = scene.spec
    limits = limits_for(target) if target in TARGETS else spec.device.limits
    return scope_of(spec.plan, limits, *spec.point, spec.scalars, scene.config)


def _offered(plan: Plan) -> tuple[str, ...]:
    drawn = (t for pattern, family in _FAMILIES.items() if mentions(plan, pattern) for t in family)
    return tuple(dict.fromkeys([*targets_for(plan), *drawn])) or TARGETS


def _usual(scene: Scene, offered: tuple[str, ...]) -> str:
    """The device's own, else a common card that has the configuration's matrix instructions."""
    plan, device = scene.spec.plan, scene.problem.device
    alike = (each for each in RDNA if known_as(each) is known_as(device.architecture))
    if (own := target_of(device) or next(alike, "")) in offered:
        return own
    for_amd = re.search(r"mfma|amdgcn", plan.code) or not nvidia.is_installed()
    liked = [*["sm_90"] * (not for_amd), "gfx942", "sm_90", *reversed(CHIPS), *offered]
    targets = [each for each in dict.fromkeys(liked) if each in offered]
    is_written_out = may_use(plan) and PROGRAMS not in plan.language.features
    for target in targets if is_written_out else ():
        with suppress(WorkbenchError):
            found, _ = uses(scope_on(target, scene), target)
            if found and all(use.is_native for use in found):
                return target
    return targets[0]


class Target:
    def __init__(self, changed: Callable[[], object]) -> None:
        self.menu = menu("Target", changed)

    def chosen(self, scene: Scene) -> str:
        if not self.menu.options:
            usual = _usual(scene, offered := _offered(scene.spec.plan))
            with self.menu.hold_sync():
                self.menu.options = offered
                self.menu.value = usual
        return str(self.menu.value)
