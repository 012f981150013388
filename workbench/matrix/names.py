"""From any spelling of an instruction's name to the instruction."""

import re
from functools import cache

from ..runtime.errors import InputError, suggest
from .architectures import ARCHITECTURES, architecture
from .catalogue import catalogue
from .definition import Instruction

_PREFIX = re.compile(r"^(@?llvm[._](intrin_)?(amdgcn|nvvm)[._]|__builtin_amdgcn_|wb_|v_)")
#: Words that change no layout: PTX's qualifiers, LLVM's overloads, and the encoding.
_NOISE = re.compile(r"^mma(?=[._])|[._](sync|aligned|row|col|satfinite|tied|e64)(?=[._]|$)|\.v\d.*")
_SUFFIX = re.compile(r"_w(32|64)(_gfx12)?$")


def _key(name: str) -> str:
    bare = _NOISE.sub("", _PREFIX.sub("", _SUFFIX.sub("", name)))
    return re.sub(r"[._\s]", "", bare.replace(".u8", ".s8"))


@cache
def _by_key(arch: str, wave: int) -> dict[str, Instruction]:
    found: dict[str, Instruction] = {}
    for each in catalogue(arch):
        for spelling in (each.name, *each._spellings) if each.wave == wave else ():
            found.setdefault(_key(spelling), each)
    return found


def instructions(arch: str | None = None) -> list[Instruction]:
    """Those of one architecture, or of all. Each comes once for each size of wave."""
    names = ARCHITECTURES if arch is None else [architecture(arch).name]
    return [each for name in names for each in catalogue(name)]


def homes(name: str) -> list[Instruction]:
    """What a name means on each architecture that has it, oldest first."""
    name = name.strip().lower()
    suffix = _SUFFIX.search(name)
    found = [
        each
        for arch in ARCHITECTURES.values()
        if (each := _by_key(arch.name, int(suffix[1]) if suffix else arch.waves[0]).get(_key(name)))
    ]
    if suffix:  # RDNA3 and RDNA4 have different builtins for instructions of one name
        return [e for e in found if (e.builtin or "").endswith(suffix[0])]
    return found


def instruction(name: str, arch: str | None = None, *, wave: int | None = None) -> Instruction:
    """Find an instruction by its name in assembly or in LLVM, or by its builtin.

    `arch` may be left out unless the layouts depend on it. `wave` is 32 or 64 on RDNA.
    """
    found, spelt = homes(name), name.strip().lower()
    if arch is not None:
        arch = architecture(arch).name
        if found and not any(each.arch == arch for each in found):
            elsewhere = ", ".join(each.arch for each in found)
            raise InputError(f"{arch} has no {name}. It is an instruction of {elsewhere}.")
        found = [each for each in found if each.arch == arch]
    if not found:
        hint = suggest(name, (each.name for each in instructions(arch)))
        raise InputError(f"Unknown matrix instruction '{name}'. {hint}")
    if {"rdna3", "rdna4"} <= {each.arch for each in found}:
        raise InputError(f"{name} has different layouts on rdna3 and rdna4: give the architecture.")
    chosen = next((each for each in found if each.name == spelt), found[0])
    if wave is None or wave == chosen.wave:
        return chosen
    if _SUFFIX.search(spelt) or wave not in ARCHITECTURES[chosen.arch].waves:
        raise InputError(f"{name} runs in waves of {chosen.wave} lanes, not {wave}.")
    return _by_key(chosen.arch, wave)[_key(chosen.name)]
