"""The layouts that Triton's compiler chose, as tiles for the viewer."""

import re
from dataclasses import replace

from ...inspection.outcome import Dot, Report
from ...matrix import Tile
from ...matrix.names import instruction
from ...runtime.errors import InputError
from .uses import Use

_WARP_GROUP = re.compile(r"wgmma.*\.m64n(\d+)k(\d+)(?:\.satfinite)?\.(\w+)\.(\w+\.\w+)")


def tile_of(dot: Dot, target: str) -> Tile:
    """The part of the block that each wave has one share of. It repeats to fill the block."""
    if group := _WARP_GROUP.match(dot.instruction):
        n, k, result, operands = group.groups()
        one = instruction(
            f"mma.sync.aligned.m16n8k{k}.row.col.{result}.{operands}.{result}", target
        )
        return replace(one.tile(one.m, int(n), waves=dot.warps), _counts_down=True)
    one = instruction(dot.instruction, target)
    tile = one.tile(one.m * dot.tiles[0], one.n * dot.tiles[1], waves=dot.warps)
    return replace(tile, _transposed=dot.transposed)


def _caption(dot: Dot, tile: Tile) -> str:
    rows, columns = tile.m * tile.waves[0], tile.n * tile.waves[1]
    said = [
        f"{dot.warps[0]}×{dot.warps[1]} warps cover {rows}×{columns} of the result with "
        f"{dot.instruction}, and that pattern repeats over its {dot.shape[0]}×{dot.shape[1]}."
    ]
    if _WARP_GROUP.match(dot.instruction):
        said.append(
            "Only D applies: wgmma holds it as the mma.sync that is drawn would, but reads B, and "
            "often A, from shared memory."
        )
    elif dot.k_width * tile.instruction.wave > tile.instruction.m * tile.instruction.k:
        said.append(f"A lane loads {dot.k_width} neighbours along k, so k is in another order.")
    if dot.transposed:
        said.append("The operands are swapped, so the instruction's D is drawn transposed.")
    return " ".join(said)


def chosen_uses(report: Report) -> tuple[list[Use], list[str]]:
    """As `uses` gives them."""
    found, problems = [], [report.message] * (report.status != "ok")
    for dot in report.dots:
        try:
            tile = tile_of(dot, report.target)
        except InputError:
            problems.append(f"The compiler chose {dot.instruction}, whose layout isn't drawn.")
            continue
        label = f"{dot.instruction} for {dot.shape[0]}×{dot.shape[1]}"
        found.append(Use(tile, {}, {}, True, label, _caption(dot, tile)))
    return found, problems
