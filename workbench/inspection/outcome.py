"""What an inspection finds."""

from dataclasses import asdict, dataclass
from typing import Any

from ..runtime.values import Values, describe
from .amd.usage import Usage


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
    #: The rest is for AMD's targets, where `registers` is VGPRs and AGPRs together.
    vgprs: int | None = None
    agprs: int | None = None
    #: Matrix instructions in the assembly, dense and sparse.
    mfma: int | None = None
    #: The fewest waves on a SIMD of any kernel.
    occupancy: int | None = None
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
        if not self.kernels:
            return (
                f"{head}: {self.registers} registers, {self.local_bytes:,} bytes of shared memory, "
                f"{self.spills} bytes spilled"
            )
        lines = [f"{head}, by {self.compiler}", *map(str, self.kernels)]
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])
