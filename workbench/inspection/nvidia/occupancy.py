"""What each of NVIDIA's multiprocessors has room for, and how many warps that lets it hold."""

from typing import NamedTuple

from ..code import Room

WARP = 32
#: A multiprocessor has four parts. Each has its own registers, and gives them out in granules.
_PARTS, _REGISTERS, _REGISTER_GRANULE = 4, 16384, 256


class Multiprocessor(NamedTuple):
    warps: int
    blocks: int
    shared_kib: int
    #: How many times longer an operation takes on doubles than on floats.
    double_ratio: int
    #: Named barriers, where they can run out.
    barriers: int = 0
    #: Shared memory that the driver keeps for each block.
    reserve: int = 1024
    shared_granule: int = 128

    @property
    def block_bytes(self) -> int:
        """The shared memory that a block may ask for."""
        return (self.shared_kib << 10) - self.reserve


MULTIPROCESSORS = {
    "sm_75": Multiprocessor(32, 16, 64, 32, reserve=0, shared_granule=256),
    "sm_80": Multiprocessor(64, 32, 164, 2),
    "sm_86": Multiprocessor(48, 16, 100, 64),
    "sm_87": Multiprocessor(48, 16, 164, 64),
    "sm_89": Multiprocessor(48, 24, 100, 64),
    "sm_90": Multiprocessor(64, 32, 228, 2, barriers=64),
    "sm_100": Multiprocessor(64, 32, 228, 2, barriers=64),
    "sm_120": Multiprocessor(48, 24, 100, 64, barriers=24),
}


def _rounded(count: int, step: int) -> int:
    return -(-count // step) * step


def occupancy(
    unit: Multiprocessor, registers: int, shared_bytes: int, block: int, barriers: int = 0
) -> Room:
    """As cuda_occupancy.h has it, with as much of the cache as can be given to shared memory."""
    warps = -(-block // WARP)
    for_warp = _rounded(max(registers, 1) * WARP, _REGISTER_GRANULE)
    shared = _rounded(shared_bytes + unit.reserve, unit.shared_granule)
    bounds = {
        "block size" if unit.warps % warps else "warp limit": unit.warps // warps,
        "block limit": unit.blocks,
        "registers": _REGISTERS // for_warp * _PARTS // warps,
        "shared memory": (unit.shared_kib << 10) // shared if shared else unit.blocks,
        "barriers": unit.barriers // barriers if unit.barriers and barriers else unit.blocks,
    }
    cause = min(bounds, key=bounds.__getitem__)
    return Room(bounds[cause] * warps, unit.warps, cause, "warps on a multiprocessor")
