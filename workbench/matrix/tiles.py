"""One large product from many issues of an instruction, and from several waves.

A wave tile repeats the instruction along m, n and k, and each repeat adds a digit to the
registers. An instruction of several blocks spreads them over the tile too. With two blocks of
32×32, the tile 64×64 keeps 64 rows of A and 64 columns of B in one register set each. Each of two
issues then broadcasts one half of A (cbsz=1, abid=0 and 1) against both halves of B.
"""

from dataclasses import dataclass, replace
from itertools import product
from math import gcd
from numbers import Integral
from typing import NamedTuple

from ..runtime.errors import InputError
from .definition import LANE_GROUPS, Instruction
from .layout import AXES, Digit, Digits, Layout, only
from .showing import Viewable

#: Far beyond any register file. It keeps a mistyped size from filling the memory.
_MOST_ELEMENTS = 1 << 18


class Issue(NamedTuple):
    """One use of the instruction in a wave tile."""

    #: The first register of each operand.
    registers: dict[str, int]
    modifiers: dict[str, int]
    #: The part of the wave's tile that it adds to, and the part of k that it sums.
    rows: range
    cols: range
    k: range

    def to_dict(self) -> dict[str, object]:
        parts = {"rows": self.rows, "cols": self.cols, "k": self.k}
        return self._asdict() | {name: [part.start, part.stop] for name, part in parts.items()}


class _Plan(NamedTuple):
    #: One issue's blocks form a grid of `down` by `across`.
    down: int
    across: int
    #: The operand that a modifier broadcasts, if any, and how many issues share its registers.
    broadcast: str = ""
    turns: int = 1


def _plan(one: Instruction, down: int, across: int) -> _Plan | None:
    """How to cover a grid of blocks, with the modifiers if they can do it."""
    blocks, broadcasts = one.blocks, one.blocks > 1 and "cbsz" in one.modifiers
    if broadcasts and across % blocks == 0:
        return _Plan(1, blocks, "A", gcd(down, blocks))
    if broadcasts and blocks <= 4 and down % blocks == 0:
        return _Plan(blocks, 1, "B", gcd(across, blocks))
    wide = gcd(across, blocks)
    return None if down % (blocks // wide) else _Plan(blocks // wide, wide)


def _swapped(digits: Digits) -> Digits:
    return tuple(d._replace(axis={"m": "n", "n": "m"}.get(d.axis, d.axis)) for d in digits)


@dataclass(frozen=True, repr=False)
class Tile(Viewable):
    """A larger product that repeats one instruction, as `Instruction.tile` returns it.

    Attributes:
        instruction: The `Instruction` that it repeats.
        m, n, k: Each wave computes an m×n part of D, and sums over k.
        waves: How many waves lie along m and along n. They are numbered along n first.

    Example:
        >>> tile = mfma.tile(32, 64)
        >>> tile.m, tile.n, tile.k
        (32, 64, 16)
    """

    instruction: Instruction
    m: int
    n: int
    k: int
    waves: tuple[int, int]
    _plan: _Plan
    #: Whether waves count along m first instead.
    _counts_down: bool = False
    #: Whether a square instruction gets its operands swapped, so that D's rows become columns.
    _transposed: bool = False

    @property
    def _repeats(self) -> dict[str, Digit]:
        """The issues along each axis."""
        one, plan = self.instruction, self._plan
        spans = {"m": one.m * plan.down, "n": one.n * plan.across, "k": one.k}
        return {axis: Digit(axis, getattr(self, axis) // s, s) for axis, s in spans.items()}

    def _checked(self, modifiers: dict[str, int]) -> dict[str, int]:
        """A tile sets the broadcasts itself. The other modifiers hold for all of its issues."""
        one = self.instruction
        chosen = one._checked(modifiers)
        if one._scaled or one.sparse or one.a_type == "fp64":
            return chosen
        for name in ("cbsz", "abid", "blgp"):
            if chosen.pop(name, 0):
                raise InputError(f"A tile sets {name} for each of its issues: leave it out.")
        return chosen

    def _blocks(self, matrix: str, digit: Digit) -> Digits:
        """What a digit that counts blocks counts in the tile."""
        one, plan = self.instruction, self._plan
        if matrix == plan.broadcast:
            axis, size = ("m", one.m) if matrix == "A" else ("n", one.n)
            return Digit(axis, plan.turns, size), only(digit.size // plan.turns)
        grid = Digit("n", plan.across, one.n), Digit("m", plan.down, one.m)
        return tuple(d if d.axis in AXES[matrix] else Digit("copy", d.size) for d in grid)

    def layout(self, matrix: str, **modifiers: int) -> Layout:
        """Return the `Layout` in which the waves hold one matrix of the whole tile.

        Args:
            matrix: The operand's name, as in `Instruction.layout`.
            **modifiers: The modifiers of every instruction. Leave out those that broadcast, since
                the tile sets them itself.

        Example:
            >>> mfma.tile(32, 32, waves=(2, 2)).layout("D").shape
            (1, 64, 64)
        """
        one = self.instruction.layout(matrix, **self._checked(modifiers))
        matrix, repeats = one.matrix, self._repeats
        if self._transposed and matrix == "D":
            one = replace(one, _slots=_swapped(one._slots), _lanes=_swapped(one._lanes))

        def placed(digits: Digits) -> Digits:
            parts = (self._blocks(matrix, d) if d.axis == "block" else (d,) for d in digits)
            return tuple(digit for part in parts for digit in part)

        slow, fast = AXES[matrix] if "m" in AXES[matrix] else ("n", "k")
        outer = repeats[slow]
        if matrix == self._plan.broadcast:
            outer = Digit(slow, outer.size // self._plan.turns, outer.step * self._plan.turns)
        grid = Digit("n", self.waves[1], self.n), Digit("m", self.waves[0], self.m)
        grid = grid[::-1] if self._counts_down else grid
        return replace(
            one,
            _slots=(*placed(one._slots), repeats[fast], outer),
            _lanes=placed(one._lanes),
            _waves=tuple(d if d.axis in AXES[matrix] else Digit("copy", d.size) for d in grid),
        )

    def issues(self, **modifiers: int) -> list[Issue]:
        """List the uses of the instruction that each wave executes, in order.

        Args:
            **modifiers: As in `Tile.layout`.

        Returns:
            A list in which each item has the first of each operand's `registers`, its `modifiers`,
            the `rows` and `cols` that it adds to, and the part of `k` that it sums.

        Example:
            >>> [issue.cols for issue in mfma.tile(16, 32).issues()]
            [range(0, 16), range(16, 32)]
        """
        one, plan, chosen = self.instruction, self._plan, self._checked(modifiers)
        widths = {name: one.layout(name, **chosen).registers for name in one.matrices}
        down, across, deep = self._repeats.values()
        found = []
        for step, i, j in product(range(deep.size), range(down.size), range(across.size)):
            own, row, col = {name: value for name, value in chosen.items() if value}, i, j
            if plan.broadcast == "A":
                row, turn = divmod(i, plan.turns)
                own = {"cbsz": one.blocks.bit_length() - 1, "abid": turn}
            elif plan.broadcast == "B":
                col, turn = divmod(j, plan.turns)
                own = {"blgp": next(v for v, g in LANE_GROUPS.items() if g == (one.n, turn))}
            sets = {
                ("m", "k"): row * deep.size + step,
                ("k", "n"): col * deep.size + step,
                ("m", "n"): i * across.size + j,
            }
            first = {name: sets[AXES[name]] * width for name, width in widths.items()}
            places = zip((i, j, step), (down, across, deep), strict=True)
            found.append(
                Issue(first, own, *(range(p * d.step, (p + 1) * d.step) for p, d in places))
            )
        return found

    def __repr__(self) -> str:
        waves = f" in each of {self.waves[0]}×{self.waves[1]} waves" * (self.waves != (1, 1))
        return (
            f"{self.m}×{self.n}×{self.k}{waves}: {len(self.issues())} × {self.instruction.name} on "
            f"{self.instruction.arch}{'' if self.instruction.confirmed else ', unconfirmed'}"
        )


def instruction_of(subject: Instruction | Tile) -> Instruction:
    return subject.instruction if isinstance(subject, Tile) else subject


def compose(
    one: Instruction, m: int | None, n: int | None, k: int | None, waves: tuple[int, int]
) -> Tile:
    if one._is_wgmma:
        raise InputError("wgmma has no tiles, since it spans four waves. Name a wider one instead.")
    m = one.m if m is None else m
    n = one.n * one.blocks if n is None else n
    k = one.k if k is None else k
    for axis, size, unit in (("m", m, one.m), ("n", n, one.n), ("k", k, one.k)):
        if not isinstance(size, Integral) or size < 1 or size % unit:
            raise InputError(
                f"A tile of {one.name} needs a multiple of {unit} for {axis}, not {size!r}."
            )
    pair = isinstance(waves, (tuple, list)) and len(waves) == 2
    if not pair or not all(isinstance(each, Integral) and each > 0 for each in waves):
        raise InputError(f"Give the waves along m and along n, such as (2, 2), not {waves!r}.")
    m, n, k, down, across = map(int, (m, n, k, *waves))
    if down * across * one.wave > 1024:
        raise InputError(f"A work-group has at most {1024 // one.wave} waves of {one.wave} lanes.")
    if down * across * max(m * n, m * k, k * n) > _MOST_ELEMENTS:
        raise InputError(f"No register file holds a tile of {m}×{n}×{k} for each wave.")
    if (plan := _plan(one, m // one.m, n // one.n)) is None:
        raise InputError(
            f"{one.name} computes {one.blocks} blocks of {one.m}×{one.n} at once, which don't fit "
            f"{m}×{n}. The smallest tiles include {one.m}×{one.n * one.blocks} and "
            f"{one.m * one.blocks}×{one.n}."
        )
    return Tile(one, m, n, k, (down, across), plan)
