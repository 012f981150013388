"""Each architecture's local memory: its banks, and which lanes' loads are served together."""

from functools import cache
from typing import Any

#: Lanes are served together if they differ by an XOR of these. Elsewhere they are neighbours.
_WIDE_LOADS = dict.fromkeys(("cdna1", "cdna2", "cdna3"), (1, 2, 20)) | {"cdna4": (1, 2, 12, 20)}
_SOURCES = {
    "cdna": "The phases of 16-byte loads are as published for {}.",
    "rdna": "That a wave sees 32 banks, in phases of neighbouring lanes, is assumed.",
    "nvid": "An ldmatrix reads one 8×8 matrix, eight runs of 16 bytes, in each phase.",
}


def _phases(wave: int, generators: tuple[int, ...]) -> list[int]:
    """Each lane's phase, named by its lowest lane."""
    together = {0}
    for generator in generators:
        together |= {lane ^ generator for lane in together}
    return [min(lane ^ other for other in together) for lane in range(wave)]


@cache
def bank_model(arch: str, wave: int) -> dict[str, Any]:
    banks = 64 if arch == "cdna4" else 32
    bits = (1, 2, 4, 8, 16, 32)
    # A phase has as many lanes as fill the banks once.
    phases = {n: _phases(wave, tuple(b for b in bits if b * n < banks * 4)) for n in (4, 8, 16)}
    if arch in _WIDE_LOADS:
        phases[16] = _phases(wave, _WIDE_LOADS[arch])
    return {
        "banks": banks,
        "phases": {str(size): lanes for size, lanes in phases.items()},
        "ldmatrix": arch == "nvidia",
        "source": _SOURCES[arch[:4]].format("CDNA4" if arch == "cdna4" else "CDNA3"),
    }
