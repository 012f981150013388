"""Where `wgmma` finds an operand in shared memory.

The operand lies in lines as long as the swizzle is wide, or of 16 bytes without one. A line runs
along k, or along m or n if the operand is transposed. The tensor cores fetch one word of 16 bytes
from each of eight lines at once, and the swizzle puts those words into different banks.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .layout import AXES, Map

#: Each width in bytes, with its number in a descriptor.
SWIZZLES = {128: 1, 64: 2, 32: 3, 0: 0}
WORD = 16


@dataclass(frozen=True, repr=False)
class SharedLayout:
    """Where the elements of an operand of `wgmma` lie in shared memory.

    Groups of eight lines follow one another as closely as they can. A kernel may space them out,
    and then gives its own distances in the descriptor.

    Attributes:
        matrix: "A" or "B".
        bits: The width of one element.
        shape: The numbers of rows and columns.
        swizzle: The swizzle's width in bytes, or 0.
        transposed: Whether lines run along m or n, and not along k.

    Example:
        >>> wgmma = matrix.instruction("wgmma.m64n64k16.f32.f16.f16")
        >>> b = wgmma.shared("B", swizzle=128)
        >>> b.shape, int(b.byte[0, 1])  # column 1 is the second line, whose words are swapped
        ((16, 64), 144)
    """

    matrix: str
    bits: int
    shape: tuple[int, int]
    swizzle: int
    transposed: bool

    @property
    def _line(self) -> int:
        return self.swizzle or WORD

    @property
    def _strides(self) -> tuple[int, int]:
        """What a descriptor calls the leading and the stride offset, in bytes."""
        if not self.swizzle:
            return 8 * WORD, 16 * WORD
        return 16 * self.swizzle * self.transposed, 8 * self.swizzle

    @property
    def _terms(self) -> list[tuple[str, int, int, int]]:
        """Before the swizzle, an address sums `index / step % count * bytes`. 0 is no count."""
        size, other = self.bits // 8, "m" if self.matrix == "A" else "n"
        run = self._line // size
        if self.transposed:
            return [
                (other, run, 0, 16 * self._line),
                ("k", 1, 0, self._line),
                (other, 1, run, size),
            ]
        if self.swizzle:
            return [(other, 1, 0, self.swizzle), ("k", 1, 0, size)]
        leading, stride = self._strides
        words = [(other, 8, 0, stride), ("k", run, 0, leading), (other, 1, 8, WORD)]
        return [*words, ("k", 1, run, size)]

    @property
    def byte(self) -> Map:
        """Each element's distance from the operand's start, indexed by `[row, column]`.

        Under a swizzle, the start must be a multiple of eight times the swizzle's width.
        """
        along = dict(zip(AXES[self.matrix], np.indices(self.shape), strict=True))
        plain = np.zeros(self.shape, np.int64)
        for axis, step, count, size in self._terms:
            plain += (along[axis] // step % count if count else along[axis] // step) * size
        return plain ^ plain // 128 % (self._line // WORD) * WORD

    @property
    def descriptor(self) -> int:
        """The 64 bits that describe it to `wgmma`, before its address divided by 16 is added."""
        leading, stride = self._strides
        return leading // WORD << 16 | stride // WORD << 32 | SWIZZLES[self.swizzle] << 62

    @property
    def _heading(self) -> str:
        axis = next(axis for axis in AXES[self.matrix] if (axis == "k") != self.transposed)
        lines = f"lines of {self._line} bytes along {axis}"
        return f"{self.matrix} in shared memory: {lines}, {'not ' * (not self.swizzle)}swizzled."

    def formulas(self) -> str:
        """Return C macros for an element's byte, and for the descriptor.

        Example:
            >>> wgmma = matrix.instruction("wgmma.m64n64k16.f32.f16.f16")
            >>> "#define B_DESCRIPTOR(address)" in wgmma.shared("B").formulas()
            True
        """
        name, words = self.matrix, dict(zip(AXES[self.matrix], ("(row)", "(col)"), strict=True))
        plain = " + ".join(
            words[axis] + f" / {step}" * (step > 1) + f" % {count}" * (count > 0) + f" * {size}"
            for axis, step, count, size in self._terms
        )
        lines = [f"// {self._heading}"]
        if self.swizzle:
            turn = f"(byte) / 128 % {self.swizzle // WORD} * {WORD}"
            lines += [f"// It must start at a multiple of {8 * self.swizzle} bytes."]
            lines += [f"#define {name}_SWIZZLE(byte) ((byte) ^ ({turn}))"]
        lines += [
            f"#define {name}_BYTE(row, col) {f'{name}_SWIZZLE' * bool(self.swizzle)}({plain})",
            f"#define {name}_DESCRIPTOR(address) "
            f"({self.descriptor:#018x}ull | (address) % 0x40000 / {WORD})",
        ]
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes, `descriptor` and `byte` as plain data for JSON.

        The descriptor becomes a hexadecimal text, and `byte` a flat list in row-major order.

        Example:
            >>> matrix.instruction("wgmma.m64n8k16.f32.f16.f16").shared("B").to_dict()["byte"][:3]
            [0, 144, 288]
        """
        own = {"shape": list(self.shape), "descriptor": f"{self.descriptor:#018x}"}
        return vars(self) | own | {"byte": self.byte.ravel().tolist()}

    def __repr__(self) -> str:
        from .tables import by_address

        return by_address(self)
