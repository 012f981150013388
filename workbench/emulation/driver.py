"""The emulator's `Driver`. It has a device for each card that it can stand for.

A lookup reads its traits, so whatever needs more than the standard library is imported late.
"""

import os
import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from ..runtime.advice import install
from ..runtime.backends.protocols import Diagnosis, Queue, Traits
from ..runtime.comments import without_comments
from ..runtime.devices import Device
from ..runtime.plan import Plan

_TARGETS = ("sm_90", "gfx942", "gfx950", "gfx90a", "gfx908")
_OF_HIP = re.compile(r"amdgcn|\bhip[A-Z_]|\b__hip_|\b__(?:shfl(?:_xor|_up|_down)?|ballot)\s*\(")
_GUARD = re.compile(r"(?m)^\s*#\s*ifndef\s+(\w+)(?=\s*#\s*define\s+\1\b)")

traits = Traits(
    "The emulator",
    f"To check the kernel on the CPU instead, run `{install('amd')}`.",
    untimed="It was emulated on the CPU, so it has no time and can't win.",
    most_load=(1 << 16, 1 << 17),
)


def devices() -> Sequence[Device]:
    if not find_spec("ziglang"):
        return ()
    from importlib import metadata

    from ..inspection.targets import limits_for

    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    own = {"global_mem_size": memory, "max_mem_alloc_size": memory // 4}
    version = f"ziglang {metadata.version('ziglang')}"
    return [
        Device(f"Emulated {t}", "Emulator", t, "CPU", "emulator", version, limits_for(t) | own, t)
        for t in _TARGETS
    ]


def _is_hip(plan: Plan) -> bool:
    """By its files' names, or by what it says outside every `#if` but an include guard."""
    if any(file.endswith(".hip") for _, file, _ in plan.origins):
        return True
    includes = {line for line, file, _ in plan.origins if re.search(r"\bhip/hip_\w+\.h$", file)}
    code = _GUARD.sub(lambda m: m[0].replace("ifndef", "guard"), without_comments(plan.code))
    conditions: list[bool] = []
    for number, line in enumerate(code.split("\n"), 1):
        if not any(conditions) and (number in includes or _OF_HIP.search(line)):
            return True
        if word := re.match(r"\s*#\s*(if|guard|endif)", line):
            conditions = conditions[:-1] if word[1] == "endif" else [*conditions, word[1] == "if"]
    return False


def suited(plan: Plan) -> Device:
    """An H100 for CUDA. For HIP, the first chip that has the most of the builtins that it names."""
    from . import products

    nvidias, *amds = devices()
    if not _is_hip(plan):
        return nvidias
    named = {*map(products.plain, re.findall(r"__builtin_amdgcn_\w+", without_comments(plan.code)))}
    return max(amds, key=lambda device: len(named & {*products.builtins_of(device.architecture)}))


def obstacles() -> Sequence[str]:
    return ()


def diagnoses(present: Sequence[Device]) -> Iterator[Diagnosis]:
    if find_spec("ziglang"):
        yield Diagnosis("note", "Without a GPU, .cu and .hip files get a verdict on the CPU.")


def identify(target: object) -> Device | None:
    return None


def connect(target: object, is_watched: bool = False) -> Queue:
    from .queue import EmulatorQueue

    assert isinstance(target, Device)
    return EmulatorQueue(target, is_watched)
