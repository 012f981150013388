"""Which lane and register holds which element of a matrix instruction.

This needs NumPy only, and no GPU. `workbench.matrix.microscaling` has the MX formats.

Every other example goes on from this one.

Example:
    >>> from workbench import matrix
    >>> mfma = matrix.instruction("v_mfma_f32_16x16x16_f16", "cdna3")
    >>> int(mfma.layout("A").lane[0, 5, 6])  # block 0, row 5, column 6
    21
"""

from .definition import Instruction
from .layout import Layout
from .names import instruction, instructions
from .shared import SharedLayout
from .tiles import Tile

__all__ = ["Instruction", "Layout", "SharedLayout", "Tile", "instruction", "instructions"]
