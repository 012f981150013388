"""What an inspection finds."""

from dataclasses import asdict, dataclass
from typing import Any

from ..runtime.values import Values, describe
from .amd.usage import Usage


@dataclass(frozen=True)
class Origin:
    """One of the user's lines, and the lines of a listing that come from it, counted from 1."""

    file: str
    line: int
    rows: tuple[int, ...]


@dataclass(frozen=True)
class Dot:
    """How Triton's compiler spread one `tl.dot` over the warps."""

    instruction: str
    #: The rows and columns of the result, the warps along each, and each warp's adjacent tiles.
    shape: tuple[int, int]
    warps: tuple[int, int]
    tiles: tuple[int, int]
    #: Whether the instruction gets its operands swapped, and so computes the transpose.
    transposed: bool
    #: The neighbours along k that one lane holds. 0 if A is read from shared memory.
    k_width: int


@dataclass(frozen=True, repr=False)
class Report:
    """One configuration's assembly and resources, for one target."""

    target: str
    config: Values
    #: "ok", or how the build failed.
    status: str
    message: str = ""
    log: str = ""
    assembly: str = ""
    #: The most that any kernel uses. Local memory includes what a launch adds.
    registers: int | None = None
    local_bytes: int | None = None
    #: Bytes of registers that are stored to memory.
    spills: int | None = None
    compiler: str = ""
    #: For the kernel with the least. On AMD the waves on a SIMD, and on NVIDIA the share of a
    #: multiprocessor's warps, from 0 to 1.
    occupancy: float | None = None
    limited_by: str = ""
    assembly_lines: tuple[Origin, ...] = ()
    #: For Triton, its products that matrix instructions compute.
    dots: tuple[Dot, ...] = ()
    #: These three are for NVIDIA's targets, where `assembly` is PTX.
    sass: str = ""
    sass_lines: tuple[Origin, ...] = ()
    #: On one multiprocessor.
    warps: int | None = None
    #: The rest but `notes` is for AMD's targets, where `registers` is VGPRs and AGPRs together.
    vgprs: int | None = None
    agprs: int | None = None
    #: Matrix instructions in the assembly, dense and sparse.
    mfma: int | None = None
    kernels: tuple[Usage, ...] = ()
    #: Functions whose code is in neither the assembly nor the figures.
    left_out: tuple[str, ...] = ()
    #: What to know before trusting the figures.
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        head = " ".join(filter(None, (self.target, describe(self.config))))
        if self.status != "ok":
            return f"{head}: {self.status}: {self.message}"
        if self.kernels:
            lines = [f"{head}, by {self.compiler}", *map(str, self.kernels)]
        else:
            held = f", occupancy {self.occupancy or 0:.0%} (limited by {self.limited_by})"
            lines = [
                f"{head}: {self.registers} registers, {self.local_bytes:,} bytes of shared memory, "
                f"{self.spills} bytes spilled{held * bool(self.limited_by)}"
            ]
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])
