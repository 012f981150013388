"""From any spelling of an instruction's name to the instruction."""

import re
from functools import cache

from ..runtime.errors import InputError, suggest
from .architectures import ARCHITECTURES, WGMMA, architecture, capability, has_wgmma
from .catalogue import catalogue, wgmmas
from .definition import Instruction

_PREFIX = re.compile(r"^((@?llvm|int|__builtin)[._](intrin_)?(amdgcn|nvvm)[._]|rocdl\.|wb_|v_)")
#: Words that change no layout: PTX's qualifiers, LLVM's overloads, and the encoding.
_NOISE = re.compile(
    r"^mma(?=[._])|[._](mma_async|sync|aligned|row.col|satfinite|tied|e64)(?=[._]|$)|\.v\d.*"
)
_SUFFIX = re.compile(r"_w(32|64)(_gfx12)?$")
#: LLVM's first overload of a WMMA is a lane's part of D, which tells the size of the wave.
_RESULT = re.compile(r"wmma.*?\.v(\d+)(?:bf|f|i)(\d+)")


def _key(name: str) -> str:
    bare = _NOISE.sub("", _PREFIX.sub("", _SUFFIX.sub("", ".".join(name.split()))))
    return re.sub(r"[._]", "", bare.replace(".u8", ".s8"))


@cache
def _by_key(arch: str, wave: int) -> dict[str, Instruction]:
    found: dict[str, Instruction] = {}
    for each in catalogue(arch):
        for spelling in (each.name, *each._spellings) if each.wave == wave else ():
            found.setdefault(_key(spelling), each)
    return found


def instructions(arch: str | None = None) -> list[Instruction]:
    """Return the known instructions. Each comes once for each size of wave.

    Args:
        arch: An architecture such as "cdna3", or a target such as "gfx942". The default is all
            architectures. Hopper's `wgmma` differs from the rest, and is listed only under the name
            "wgmma".

    Example:
        >>> mfma in matrix.instructions("gfx942")
        True
    """
    if arch is None:
        return [each for name in ARCHITECTURES if name != WGMMA for each in catalogue(name)]
    return [each for each in catalogue(architecture(arch).name) if each._since <= capability(arch)]


def is_on(one: Instruction, target: str) -> bool:
    offered = instructions(target)  # which refuses an unknown name
    return has_wgmma(target) if one.arch == WGMMA else one in offered


def home_of(one: Instruction, usual: str) -> str:
    """The targets that have it, where they are not the whole architecture called `usual`."""
    return "sm_90" if one.arch == WGMMA else f"sm_{one._since} and later" if one._since else usual


def homes(name: str) -> list[Instruction]:
    """What a name means on each architecture that has it, oldest first."""
    name = name.strip().lower()
    if width := re.match(r"wgmma.*m64n(\d{1,3})k", name):
        key, every = _key(name), wgmmas(int(width[1]))
        return [e for e in every if key in map(_key, (e.name, *e._spellings))][:1]
    suffix, result = _SUFFIX.search(name), _RESULT.search(name)
    found = [
        each
        for arch in ARCHITECTURES.values()
        for wave in (arch.waves if suffix or result else arch.waves[:1])
        if (each := _by_key(arch.name, wave).get(_key(name)))
    ]
    if result:
        return [e for e in found if e.layout("D").registers * 32 == int(result[1]) * int(result[2])]
    if suffix:  # RDNA3 and RDNA4 have different builtins for instructions of one name
        return [e for e in found if (e.builtin or "").endswith(suffix[0])]
    return found


def instruction(name: str, arch: str | None = None, *, wave: int | None = None) -> Instruction:
    """Find an `Instruction` by any spelling of its name.

    Args:
        name: Its name in assembly or in LLVM, or its builtin.
        arch: An architecture such as "cdna3", or a target such as "gfx942". It may be left out
            unless the layouts depend on it.
        wave: On RDNA, the number of lanes: 32 or 64.

    Example:
        >>> matrix.instruction("__builtin_amdgcn_mfma_f32_16x16x16f16", "gfx942").name
        'v_mfma_f32_16x16x16_f16'
    """
    found, spelt = homes(name), name.strip().lower()
    if arch is not None:
        own = [each for each in found if is_on(each, arch)]
        if found and not own:
            elsewhere = ", ".join(home_of(each, each.arch) for each in found)
            raise InputError(f"{arch} has no {name}. It is an instruction of {elsewhere}.")
        found = own
    if not found:
        listed = instructions(WGMMA if spelt.startswith(WGMMA) else arch)
        hint = suggest(name, (each.name for each in listed))
        if spelt.startswith(WGMMA) and re.search(r"\.(sp|b1)\b", spelt):
            hint = "The sparse and the single-bit wgmma are not covered."
        elif not hint.startswith("Did you mean"):  # too many to choose from in one line
            hint = "`workbench layout` lists them, as does `matrix.instructions()`."
        raise InputError(f"Unknown matrix instruction '{name}'. {hint}")
    if {"rdna3", "rdna4"} <= {each.arch for each in found}:
        raise InputError(f"{name} has different layouts on rdna3 and rdna4: give the architecture.")
    chosen = next((each for each in found if each.name == spelt), found[0])
    if wave is None or wave == chosen.wave:
        return chosen
    told = _SUFFIX.search(spelt) or _RESULT.search(spelt)
    if wave not in (sizes := (chosen.wave,) if told else ARCHITECTURES[chosen.arch].waves):
        allowed = " or ".join(map(str, sizes))
        raise InputError(f"{name} runs in waves of {allowed} lanes, not {wave}.")
    return _by_key(chosen.arch, wave)[_key(chosen.name)]
