"""What each of AMD's chips has room for, and how many waves that lets it hold."""

from typing import NamedTuple

WAVE = 64
_SIMDS = 4
#: A compute unit has this many barriers, and a group of several waves needs one.
_BARRIERS = 16
#: Waves a SIMD holds, up to each count of scalar registers. With more, it holds 7.
_BY_SGPRS = {80: 10, 88: 9, 100: 8}


class Chip(NamedTuple):
    #: The card whose memory and count of units a template sees.
    card: str
    units: int
    memory_gib: int
    lds_bytes: int
    lds_granule: int
    #: Waves a SIMD can hold.
    waves: int
    #: Whether VGPRs and AGPRs share one file of 512, instead of having 256 each.
    unified: bool


CHIPS = {
    "gfx908": Chip("MI100", 120, 32, 64 << 10, 512, 10, unified=False),
    "gfx90a": Chip("MI210", 104, 64, 64 << 10, 512, 8, unified=True),
    "gfx942": Chip("MI300X", 304, 192, 64 << 10, 512, 8, unified=True),
    "gfx950": Chip("MI355X", 256, 288, 160 << 10, 1280, 8, unified=True),
}


def _rounded(count: int, step: int) -> int:
    return -(-count // step) * step


def occupancy(
    chip: Chip, vgprs: int, agprs: int, sgprs: int, lds_bytes: int, group: int
) -> tuple[int, str]:
    """The most waves that one SIMD holds, and what keeps it from holding more, if anything.

    The compiler's own figure knows neither the launch nor registers named in inline assembly.
    """
    if chip.unified:
        by_vectors = 512 // _rounded(max(_rounded(vgprs, 4) + agprs, 1), 8)
    else:
        by_vectors = 256 // _rounded(max(vgprs, agprs, 1), 4)
    waves = -(-group // WAVE)
    groups = min(chip.waves * _SIMDS // waves, _BARRIERS if waves > 1 else chip.waves * _SIMDS)
    in_lds = chip.lds_bytes // _rounded(lds_bytes, chip.lds_granule) if lds_bytes else groups
    bounds = {
        "": chip.waves,
        "group size": -(-groups * waves // _SIMDS),
        "registers": by_vectors,
        "LDS": -(-in_lds * waves // _SIMDS),
        "SGPRs": next((held for most, held in _BY_SGPRS.items() if sgprs <= most), 7),
    }
    cause = min(bounds, key=bounds.__getitem__)
    return bounds[cause], cause
