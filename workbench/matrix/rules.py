"""How each maker's instructions spread their operands over a wave.

An input's rule is given for A. B follows the same rule with n in the place of m.
"""

from typing import NamedTuple

from .layout import Digit, Digits, count, cut, only

BITS = {
    **dict.fromkeys(("fp4", "iu4"), 4),
    **dict.fromkeys(("fp6", "bf6"), 6),
    **dict.fromkeys(("fp8", "bf8", "amd_fp8", "amd_bf8", "int8", "iu8"), 8),
    **dict.fromkeys(("fp16", "bf16"), 16),
    **dict.fromkeys(("fp32", "xf32", "tf32", "int32"), 32),
    "fp64": 64,
}


class Shape(NamedTuple):
    m: int
    n: int
    k: int
    blocks: int
    wave: int
    sparse: bool


class Spread(NamedTuple):
    slots: Digits
    lanes: Digits


class Cdna:
    def input(self, s: Shape, axis: str, bits: int) -> Spread:
        """A lane has one row of one block, and a run of k. Lanes left over take further runs."""
        groups = s.wave // (s.m * s.blocks)
        run = min(s.k // groups, 16 if bits == 8 else s.k)  # 32 bytes come as two runs
        slots = Digit("k", run), Digit("k", s.k // groups // run, run * groups)
        return Spread(slots, (Digit(axis, s.m), Digit("block", s.blocks), Digit("k", groups, run)))

    def output(self, s: Shape, bits: int) -> Spread:
        """A lane has one column, in runs of four rows. Lanes left over take rows, then blocks."""
        run = 1 if bits == 64 else 4
        groups = min(s.wave // s.n, s.m // run)
        across = s.wave // s.n // groups
        further = Digit("m", s.m // run // groups, run * groups)
        return Spread(
            (Digit("m", run), further, Digit("block", s.blocks // across, across)),
            (Digit("n", s.n), Digit("block", across), Digit("m", groups, run)),
        )


class Rdna3:
    def input(self, s: Shape, axis: str, bits: int) -> Spread:
        """A lane has a whole row, and every 16 lanes repeat the first 16."""
        return Spread((Digit("k", s.k),), (Digit(axis, 16), Digit("copy", s.wave // 16)))

    def output(self, s: Shape, bits: int) -> Spread:
        """Groups of 16 lanes take the rows in turn. An element has a register to itself."""
        groups = s.wave // 16
        slots = only(32 // bits), Digit("m", 16 // groups, groups)
        return Spread(slots, (Digit("n", 16), Digit("m", groups)))


class Rdna4:
    def input(self, s: Shape, axis: str, bits: int) -> Spread:
        """Two groups of 16 lanes take k in turn, in runs that fill at most two registers of A."""
        run = min(s.k // 2, 64 // bits * (1 + s.sparse))
        slots = Digit("k", run), Digit("k", s.k // 2 // run, 2 * run)
        stored = bits * count(slots) // (2 if s.sparse and axis == "m" else 1)
        return self._widened(s, Spread(slots, (Digit(axis, 16), Digit("k", 2, run))), stored)

    def output(self, s: Shape, bits: int) -> Spread:
        narrow = Spread((Digit("m", 8),), (Digit("n", 16), Digit("m", 2, 8)))
        return self._widened(s, narrow, 8 * bits)

    def _widened(self, s: Shape, narrow: Spread, bits_in_a_lane: int) -> Spread:
        """A wave of 64 moves the later half of the registers to its upper lanes."""
        if s.wave == 32:
            return narrow
        if bits_in_a_lane == 32:
            return Spread(narrow.slots, (*narrow.lanes, only(2)))
        kept, moved = cut(narrow.slots, count(narrow.slots) // 2)
        return Spread(kept, narrow.lanes + moved)


class Nvidia:
    def input(self, s: Shape, axis: str, bits: int) -> Spread:
        """A register is eight rows, each shared by four lanes. Further ones go down, then along."""
        run = max(32 // bits, 1)
        down = Digit(axis, (s.m if axis == "m" else s.n) // 8, 8)
        slots = Digit("k", run), down, Digit("k", s.k // run // 4, 4 * run)
        return Spread(slots, (Digit("k", 4, run), Digit(axis, 8)))

    def output(self, s: Shape, bits: int) -> Spread:
        slots = Digit("n", 2), Digit("m", 2, 8), Digit("n", s.n // 8, 8)
        return Spread(slots, (Digit("n", 4, 2), Digit("m", 8)))


Rule = Cdna | Rdna3 | Rdna4 | Nvidia
