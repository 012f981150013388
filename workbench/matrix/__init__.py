"""Which lane and register holds which element of a matrix instruction. NumPy only.

    from workbench import matrix

    mfma = matrix.instruction("v_mfma_f32_32x32x4f16", "cdna1")
    mfma.layout("A", cbsz=1, abid=1).lane[0, 5, 2]
    mfma.tile(64, 64).explore()

`workbench.matrix.microscaling` has the MX formats.
"""

from .definition import Instruction
from .layout import Layout
from .names import instruction, instructions
from .tiles import Tile

__all__ = ["Instruction", "Layout", "Tile", "instruction", "instructions"]
