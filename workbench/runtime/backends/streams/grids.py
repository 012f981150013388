"""A launch in CUDA's terms, and the limits that every card puts on it."""

from ..protocols import Call

Extents = tuple[int, ...]
_LARGEST = {"grid": (2**31 - 1, 65535, 65535), "block": (1024, 1024, 64)}


def _block_for(total: Extents) -> Extents:
    """OpenCL's drivers choose a work-group where a launch names none. CUDA's doesn't."""
    width = next(size for size in range(min(total[0], 256), 0, -1) if total[0] % size == 0)
    return (width, *[1] * (len(total) - 1))


def geometry(call: Call) -> tuple[Extents, Extents]:
    """The grid and the block."""
    block = call.local_size or _block_for(call.global_size)
    return tuple(total // size for total, size in zip(call.global_size, block, strict=True)), block


def misfit(grid: Extents, block: Extents) -> str:
    """Why a card would refuse these. Empty if it wouldn't."""
    for (name, limits), extents in zip(_LARGEST.items(), (grid, block), strict=True):
        for axis, extent, limit in zip("xyz", extents, limits, strict=False):
            if extent > limit:
                way_out = "Put the long axis first" if axis != "x" else "Give each block more work"
                size = f"{extent:,} along {axis}, over CUDA's {limit:,}"
                return f"the {name} is too large: {size}. {way_out}"
    return ""
