"""A layout as text: by element, by lane, or one record for each place."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from ..runtime.values import counted
from .architectures import ARCHITECTURES
from .definition import Instruction
from .layout import AXES, Layout, count
from .shared import SharedLayout
from .tiles import Tile, instruction_of

COLUMNS = ("matrix", "block", "row", "col", "wave", "lane", "register", "bit_lo", "bits")


def field(first_bit: int, bits: int) -> str:
    """v3 is a whole register, v[2:3] a pair, and v3[31:16] some bits, counted from v3's first."""
    register, low = divmod(first_bit, 32)
    if bits >= 32:
        return f"v{register}" if bits == 32 else f"v[{register}:{register + 1}]"
    return f"v{register}[{low + bits - 1}:{low}]"


def _places(layout: Layout) -> Iterator[tuple[int, ...]]:
    """Block, row, column, wave, lane and first bit, for every copy of every element."""
    arrays = (*np.indices(layout.shape), layout.wave, layout.lane, layout._first_bit)
    copies = list(product(layout.wave_copies, layout.lane_copies))
    for *element, wave, lane, bit in np.stack(arrays, -1).reshape(-1, 6).tolist():
        for waves_on, lanes_on in copies:
            yield (*element, wave + waves_on, lane + lanes_on, bit)


def records(layout: Layout) -> Iterator[tuple[str | int, ...]]:
    """Rows under `COLUMNS`."""
    for *place, bit in _places(layout):
        yield (layout.matrix, *place, *divmod(bit, 32), layout.bits)


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _heading(layout: Layout, key: str) -> str:
    blocks, rows, cols = layout.shape
    size = f"{blocks} blocks of " * (blocks > 1) + f"{rows}×{cols}"
    registers = counted(layout.registers, "register")
    return f"{layout.matrix}: {size} in {registers} a lane. {key}"


def as_text(layout: Layout) -> str:
    """The matrix, with each element's lane and register."""
    _, down, across = layout._axes
    key = f"Each cell is {'wave/' * bool(layout._waves)}lane:register[bits]."
    for what, copies in (("lane", layout.lane_copies), ("wave", layout.wave_copies)):
        if copies[1:]:
            key += f" Copies are in {what} + {', '.join(map(str, copies[1:]))}."
    parts = [_heading(layout, key)]
    places = np.stack((layout.wave, layout.lane, layout._first_bit), -1).tolist()
    for number, block in enumerate(places):
        rows = [[f"{down}\\{across}", *map(str, range(layout.shape[2]))]]
        for index, row in enumerate(block):
            cells = (
                f"{wave}/" * bool(layout._waves) + f"{lane}:{field(bit, layout.bits)}"
                for wave, lane, bit in row
            )
            rows.append([str(index), *cells])
        parts += [f"block {number}"] * (len(places) > 1) + [_aligned(rows)]
    return "\n".join(parts)


def by_address(layout: SharedLayout) -> str:
    """The matrix, with each element's byte."""
    rows = [["\\".join(AXES[layout.matrix]), *map(str, range(layout.shape[1]))]]
    rows += [[str(index), *map(str, row)] for index, row in enumerate(layout.byte.tolist())]
    return f"{layout._heading} Each cell is a byte's offset.\n{_aligned(rows)}"


def _span(values: Sequence[int]) -> str:
    found = sorted(set(values))
    if len(found) > 1 and found[-1] - found[0] + 1 == len(found):
        return f"{found[0]}-{found[-1]}"
    return "|".join(map(str, found))


def by_lane(layout: Layout) -> str:
    """The register file, with the elements that are read from each field."""
    held: dict[tuple[int, ...], list[tuple[int, ...]]] = defaultdict(list)
    for place in _places(layout):
        held[place[3:]].append(place[layout.shape[0] == 1 : 3])
    fields = sorted({bit for *_, bit in held})
    rows = [["wave/" * bool(layout._waves) + "lane", *(field(b, layout.bits) for b in fields)]]
    for wave, lane in product(range(count(layout._waves)), range(count(layout._lanes))):
        cells = (zip(*held.get((wave, lane, bit), ()), strict=True) for bit in fields)
        label = f"{wave}/" * bool(layout._waves) + str(lane)
        rows.append([label, *(",".join(map(_span, cell)) or "." for cell in cells)])
    key = f"Each cell is {'block,' * (layout.shape[0] > 1)}row,column."
    return f"{_heading(layout, key)}\n{_aligned(rows)}"


def program(tile: Tile, modifiers: dict[str, int]) -> str:
    """A wave's issues, with each operand's registers counted from its own first."""
    one = tile.instruction
    widths = {name: one.layout(name, **modifiers).registers for name in one.matrices}
    rows = [["issue", "rows", "columns", "k", *widths, "modifiers"]]
    for number, issue in enumerate(tile.issues(**modifiers)):
        parts = map(_span, (issue.rows, issue.cols, issue.k))
        ends = ((issue.registers[name], width - 1) for name, width in widths.items())
        registers = (f"v[{first}:{first + more}]" if more else f"v{first}" for first, more in ends)
        own = " ".join(f"{name}:{value}" for name, value in issue.modifiers.items())
        rows.append([str(number), *parts, *registers, own])
    return _aligned(rows)


def preamble(subject: Instruction | Tile, modifiers: dict[str, int]) -> str:
    """What it is, what its modifiers do, and how far its layouts can be trusted."""
    one = instruction_of(subject)
    effects = filter(None, (one._effect(name, modifiers) for name in one.matrices))
    return "\n".join([repr(subject), *effects, ARCHITECTURES[one.arch].evidence])
