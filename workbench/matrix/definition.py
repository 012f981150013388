"""One matrix instruction: its shape and types, and what its modifiers do to its layouts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ..runtime.errors import InputError
from .architectures import ARCHITECTURES, WGMMA
from .layout import Digit, Layout, count, cut, only
from .rules import BITS, Shape
from .shared import SWIZZLES, SharedLayout
from .showing import Viewable

if TYPE_CHECKING:
    from .tiles import Tile

MODIFIERS = ("cbsz", "abid", "blgp", "opsel")
#: What `cbsz` chooses for A, and `blgp` for B, in a scaled instruction.
FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")
#: For the values of `blgp` that broadcast: how many lanes are read, and which group of that size.
LANE_GROUPS = {1: (32, 0), 2: (32, 1), 4: (16, 0), 5: (16, 1), 6: (16, 2), 7: (16, 3)}


@dataclass(frozen=True, repr=False)
class Instruction(Viewable):
    """A matrix instruction, which computes D = A × B + C.

    Attributes:
        name: Its name in assembly.
        arch: Its architecture, such as "cdna3".
        m, n, k: The shape of one product, in which A is m×k and B is k×n.
        a_type, b_type, d_type: The element types of A, of B, and of C and D.
        blocks: The number of separate products that it computes at once.
        wave: The number of lanes in a wave. One wave executes it, or four for `wgmma`.
        sparse: Whether A keeps only two of every four values along k.
        cycles: The cycles that it takes, or None if that is not known.
        builtin: The function that a kernel calls. On NVIDIA it is None, since kernels write the
            instruction in `asm`.

    Example:
        >>> mfma
        v_mfma_f32_16x16x16_f16 on cdna3: 16×16×16, fp16 × fp16 → fp32, 64 lanes
    """

    name: str
    arch: str
    m: int
    n: int
    k: int
    a_type: str
    b_type: str
    d_type: str
    blocks: int = 1
    wave: int = 64
    sparse: bool = False
    cycles: int | None = None
    builtin: str | None = None
    #: Which of cbsz, blgp and opsel it takes, if that doesn't follow from the above.
    _takes: tuple[str, ...] = ()
    _spellings: tuple[str, ...] = ()
    #: On NVIDIA, the first compute capability that has it, such as 80.
    _since: int = 0

    @property
    def confirmed(self) -> bool:
        """False if its layouts were never checked against the maker's tool or a GPU."""
        return ARCHITECTURES[self.arch].confirmed

    @property
    def _scaled(self) -> bool:
        return "_scale_" in self.name

    @property
    def _is_wgmma(self) -> bool:
        return self.arch == WGMMA

    @property
    def matrices(self) -> tuple[str, ...]:
        """The names of the operands that have a layout in registers. C has the layout of D."""
        if self._is_wgmma:
            return ("A", "D")
        more = ("index",) if self.sparse else ("scale_a", "scale_b") if self._scaled else ()
        return ("A", "B", "D", *more)

    @property
    def modifiers(self) -> dict[str, tuple[int, ...]]:
        """The values that each modifier may have. A broadcast also needs abid < 2 ** cbsz."""
        found: dict[str, range]
        if self._scaled:
            found = {"cbsz": range(len(FORMATS)), "blgp": range(len(FORMATS)), "opsel": range(4)}
        elif self.sparse:
            sets = range(32 // (count(self._plain("A", self.a_type)._slots) * 4))
            found = {"opsel": sets} if self.arch == "rdna4" else {"cbsz": range(4), "abid": sets}
        else:
            every = {"cbsz": range(self.blocks.bit_length()), "abid": range(self.blocks)}
            every |= {"blgp": range(8), "opsel": range(0, 8, 4)}
            found = {name: every[name] for name in self._takes}
        return {name: tuple(values) for name, values in found.items()}

    def _checked(self, given: Mapping[str, object]) -> dict[str, int]:
        """The modifiers that it takes, with their values."""
        allowed = self.modifiers
        chosen = dict.fromkeys(allowed, 0)
        for name, value in given.items():
            if name not in allowed and (value != 0 or name not in MODIFIERS):
                takes = f"It takes {', '.join(allowed)}." if allowed else "It has no modifiers."
                raise InputError(f"{self.name} on {self.arch} takes no {name}. {takes}")
            if name in allowed:
                if not isinstance(value, Integral) or int(value) not in allowed[name]:
                    choices = ", ".join(map(str, allowed[name]))
                    raise InputError(f"{name} is {value!r}, but {self.name} takes {choices}.")
                chosen[name] = int(value)
        if self.blocks > 1 and chosen.get("abid", 0) >> chosen.get("cbsz", 0):
            raise InputError(
                f"abid={chosen['abid']} picks one of 2^cbsz blocks, so cbsz must be at least "
                f"{chosen['abid'].bit_length()}."
            )
        return chosen

    def _matrix(self, name: str) -> str:
        by_case = {each.lower(): each for each in self.matrices} | {"c": "D"}
        if self._is_wgmma and str(name).lower() == "b":
            raise InputError('wgmma reads B from shared memory. Its layout there is shared("B").')
        if (found := by_case.get(str(name).lower())) is None:
            raise InputError(
                f"{self.name} has no matrix '{name}'. Choose from: {', '.join(self.matrices)}."
            )
        return found

    def _type(self, matrix: str, chosen: Mapping[str, int]) -> str:
        if self._scaled and matrix in ("A", "B"):
            return FORMATS[chosen.get("cbsz" if matrix == "A" else "blgp", 0)]
        own = {"A": self.a_type, "B": self.b_type, "D": self.d_type, "index": "2 × 2 bits"}
        return own.get(matrix, "e8m0")

    def _plain(self, matrix: str, element: str) -> Layout:
        rule, bits = ARCHITECTURES[self.arch].rule, BITS[element]
        m = 16 if self._is_wgmma else self.m  # each wave has that many of the rows
        waves = (Digit("m", self.m // m, m),)
        shape = Shape(m, self.n, self.k, self.blocks, self.wave, self.sparse)
        if matrix == "D":
            return Layout("D", bits, *rule.output(shape, bits), waves)
        slots, lanes = rule.input(shape, "m" if matrix == "A" else "n", bits)
        if self.sparse and matrix == "A":
            four, slots = cut(slots, 4)
            return Layout("A", 2 * bits, slots, lanes, _shared=four)
        return Layout(matrix, bits, slots, lanes, waves)

    def layout(self, matrix: str, **modifiers: int) -> Layout:
        """Return the `Layout` in which the instruction reads or writes one matrix.

        Args:
            matrix: "A", "B", "C" or "D". A sparse instruction also has "index", and a scaled one
                has "scale_a" and "scale_b".
            **modifiers: Values for `cbsz`, `abid`, `blgp` and `opsel`, where the instruction takes
                them. Each is 0 by default.

        Example:
            >>> two_blocks = matrix.instruction("v_mfma_f32_32x32x4f16", "cdna1")
            >>> int(two_blocks.layout("A").lane[0, 5, 2])
            5
            >>> int(two_blocks.layout("A", cbsz=1, abid=1).lane[0, 5, 2])
            37
        """
        matrix, chosen = self._matrix(matrix), self._checked(modifiers)
        cbsz, abid, blgp, opsel = (chosen.get(name, 0) for name in MODIFIERS)
        if matrix == "index":
            a = self._plain("A", self.a_type)
            which = only(8 // count(a._slots), opsel or (0 if cbsz else abid))
            return replace(a, matrix="index", bits=4, _slots=(*a._slots, which))
        if matrix.startswith("scale"):
            lanes = Digit("m" if matrix == "scale_a" else "n", self.m), Digit("k", self.k // 32, 32)
            return Layout(matrix, 8, (only(4, opsel),), lanes, _shared=(Digit("k", 32),))
        plain = self._plain(matrix, self._type(matrix, chosen))
        if self._scaled or self.sparse or self.a_type == "fp64":  # their modifiers move no lanes
            return plain
        if matrix == "A" and cbsz:
            return plain._broadcast(self.m, 2**cbsz, abid)
        if matrix == "B" and blgp in LANE_GROUPS:
            size, group = LANE_GROUPS[blgp]
            return plain._broadcast(size, 64 // size, group)
        if matrix == "B" and blgp:
            return replace(plain, _rotation=16)
        if matrix == "D" and opsel:
            return replace(plain, _slots=(only(2, 1), *plain._slots[1:]))
        return plain

    def shared(self, matrix: str, *, swizzle: int = 128, transposed: bool = False) -> SharedLayout:
        """Return the `SharedLayout` in which `wgmma` reads a matrix from shared memory.

        Args:
            matrix: "B", or "A" if that is not passed in registers.
            swizzle: The swizzle's width in bytes, as in a tensor map: 128, 64, 32 or 0.
            transposed: Whether lines run along m or n. Only 16-bit types allow it.

        Example:
            >>> wgmma = matrix.instruction("wgmma.m64n64k16.f32.f16.f16")
            >>> int(wgmma.shared("B", swizzle=0).byte[1, 0])
            2
        """
        if not self._is_wgmma:
            raise InputError(f"{self.name} takes its operands from registers. Only wgmma doesn't.")
        if (name := str(matrix).upper()) not in ("A", "B"):
            raise InputError(f"wgmma reads only A and B from shared memory, not '{matrix}'.")
        if not isinstance(swizzle, Integral) or swizzle not in SWIZZLES:
            raise InputError(f"swizzle is {swizzle!r}, but it can be 128, 64, 32 or 0 bytes.")
        if transposed and BITS[self.a_type] != 16:
            raise InputError(f"wgmma can't transpose {self.a_type}. Store its lines along k.")
        shape = (self.m, self.k) if name == "A" else (self.k, self.n)
        return SharedLayout(name, BITS[self.a_type], shape, int(swizzle), bool(transposed))

    def _effect(self, matrix: str, chosen: Mapping[str, int]) -> str:
        """What the modifiers do to a matrix, in words."""
        cbsz, abid, blgp, opsel = (chosen.get(name, 0) for name in MODIFIERS)
        if self._scaled:
            return {
                "A": f"cbsz={cbsz}: A is {FORMATS[cbsz]}.",
                "B": f"blgp={blgp}: B is {FORMATS[blgp]}.",
                "scale_a": f"opsel={opsel}: a scale is byte {opsel} of its register.",
            }.get(matrix, "")
        if self.sparse:
            if matrix != "index" or not (cbsz or abid or opsel):
                return ""
            if cbsz:
                return f"cbsz={cbsz}: abid is ignored, and the first set of indices is read."
            name, value = ("opsel", opsel) if opsel else ("abid", abid)
            return f"{name}={value}: set {value} of the register's indices is read."
        if matrix == "A" and cbsz:
            if 2**cbsz == self.blocks:
                return f"cbsz={cbsz}, abid={abid}: A's block {abid} is broadcast to all blocks."
            return (
                f"cbsz={cbsz}, abid={abid}: in each group of {2**cbsz} blocks, all use the A of "
                f"the group's block {abid}."
            )
        if matrix == "B" and blgp:
            if self.a_type == "fp64":
                negated = " and ".join(name for bit, name in enumerate("ABC") if blgp >> bit & 1)
                return f"blgp={blgp} negates {negated}, and moves no lanes."
            if blgp not in LANE_GROUPS:
                return "blgp=3: each lane's B is read from 16 lanes further on, round the end."
            size, which = LANE_GROUPS[blgp]
            lanes = f"{size * which}-{size * which + size - 1}"
            return f"blgp={blgp}: B's lanes {lanes} are broadcast to all 64."
        upper = matrix == "D" and opsel
        return "opsel=4: C and D are in the registers' upper halves." if upper else ""

    def tile(
        self,
        m: int | None = None,
        n: int | None = None,
        k: int | None = None,
        *,
        waves: tuple[int, int] = (1, 1),
    ) -> "Tile":
        """Return the `Tile` that a wave builds by repeating this instruction.

        Args:
            m, n, k: The shape of one wave's product. Each must be a multiple of the instruction's,
                and the default is what one instruction covers.
            waves: How many waves lie along m and along n.

        Example:
            >>> mfma.tile(32, 32, waves=(2, 2))
            32×32×16 in each of 2×2 waves: 4 × v_mfma_f32_16x16x16_f16 on cdna3
        """
        from .tiles import compose

        return compose(self, m, n, k, waves)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes, and each operand's number of registers, as plain data for JSON.

        Example:
            >>> mfma.to_dict()["registers"]
            {'A': 2, 'B': 2, 'D': 4}
        """
        public = {name: value for name, value in vars(self).items() if name[0] != "_"}
        modifiers = {name: list(values) for name, values in self.modifiers.items()}
        registers = {name: self.layout(name).registers for name in self.matrices}
        return public | {
            "confirmed": self.confirmed,
            "modifiers": modifiers,
            "registers": registers,
        }

    def __repr__(self) -> str:
        blocks = f"{self.blocks} blocks of " * (self.blocks > 1)
        types = "fp8, fp6 or fp4" if self._scaled else f"{self.a_type} × {self.b_type}"
        return (
            f"{self.name} on {self.arch}: {blocks}{self.m}×{self.n}×{self.k}, "
            f"{'sparse ' * self.sparse}{types} → {self.d_type}, "
            f"{'4 waves of ' * self._is_wgmma}{self.wave} lanes"
            f"{'' if self.confirmed else ', unconfirmed'}"
        )
