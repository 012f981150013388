"""The architectures, the names that they go by, and what is known of each one's layouts."""

import math
import re
from typing import NamedTuple

from ..runtime.errors import InputError, suggest
from .rules import Cdna, Nvidia, Rdna3, Rdna4, Rule

_CALCULATOR = "The instruction's layouts match AMD's Matrix Instruction Calculator 1.3.2."
#: Hopper's second family, in which four waves issue an instruction and B stays in shared memory.
WGMMA = "wgmma"


class Architecture(NamedTuple):
    name: str
    title: str
    #: A pattern for its compiler targets and products.
    aliases: str
    rule: Rule
    #: The usual size comes first.
    waves: tuple[int, ...]
    evidence: str = _CALCULATOR
    confirmed: bool = True


_ALL = (
    Architecture("cdna1", "CDNA1 (gfx908)", "cdna|gfx908|mi100", Cdna(), (64,)),
    Architecture("cdna2", "CDNA2 (gfx90a)", r"gfx90a|mi2\d0x?", Cdna(), (64,)),
    Architecture("cdna3", "CDNA3 (gfx942)", r"gfx94[012]|mi3[02]\d[ax]?", Cdna(), (64,)),
    Architecture(
        "cdna4",
        "CDNA4 (gfx950)",
        "gfx950|mi35[05]x?",
        Cdna(),
        (64,),
        "Unconfirmed: the scaled instructions follow Composable Kernel's tests, and the others "
        "CDNA3's rule. None was checked on a GPU or against AMD's calculator.",
        confirmed=False,
    ),
    Architecture("rdna3", "RDNA3 (gfx11)", r"gfx11([05]\d)?", Rdna3(), (32, 64)),
    Architecture("rdna4", "RDNA4 (gfx12)", r"gfx12(0\d)?", Rdna4(), (32, 64)),
    Architecture(
        "nvidia",
        "NVIDIA (mma.sync)",
        r"sm_?(7\.?5|8\.?\d|9\.?0|1\d\.?\d)[af]?|ampere|ada|hopper|blackwell|[ah]100|h200",
        Nvidia(),
        (32,),
        "The instruction's layouts follow the PTX ISA, and were confirmed on an H100.",
    ),
    Architecture(
        WGMMA,
        "NVIDIA Hopper (wgmma)",
        WGMMA,
        Nvidia(),
        (32,),
        "The instruction's layouts follow the PTX ISA, and were confirmed on an H100.",
    ),
)
ARCHITECTURES = {each.name: each for each in _ALL}


def known_as(name: str) -> Architecture | None:
    plain = name.strip().lower().partition(":")[0]  # gfx90a:xnack-
    return next((a for a in _ALL if plain == a.name or re.fullmatch(a.aliases, plain)), None)


def capability(name: str) -> float:
    """80 for sm_80 or an A100. Infinite for a name that rules out none of NVIDIA's instructions."""
    plain = re.sub("ampere|a100", "sm_80", name.strip().lower())
    found = re.match(r"sm_?([\d.]+)", plain)
    return int(found[1].replace(".", "")) if found else math.inf


def has_wgmma(name: str) -> bool:
    return bool(re.fullmatch(r"wgmma|nvidia|hopper|h[12]00|sm_?9\.?0a?", name.strip().lower()))


def architecture(name: str) -> Architecture:
    if found := known_as(name):
        return found
    raise InputError(
        f"No matrix instructions are known for '{name}'. {suggest('', ARCHITECTURES)} "
        "A target such as gfx942 or sm_90 will do too."
    )
