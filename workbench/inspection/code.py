"""A listing's instructions, in terms that are the same for every vendor."""

from dataclasses import dataclass, field
from typing import NamedTuple

#: An integer result: a register or a number, or "add", "mul", "shl" or "and" with two formulas.
Formula = str | tuple[str, "Formula", "Formula"]


class Place(NamedTuple):
    file: str
    line: int


@dataclass(eq=False)
class Instruction:
    #: Its line in the listing, counted from 1.
    row: int
    opcode: str
    #: Those that stand just before it.
    labels: tuple[str, ...] = ()
    #: Where the compiler says that it comes from: the innermost inlined function first.
    frames: tuple[Place, ...] = ()
    #: The user's line.
    place: Place | None = None
    #: "load", "store", "argument", "double", "widen" or "narrow" (to or from a double), "fma",
    #: "matrix", "barrier", "call", or empty.
    kind: str = ""
    #: Of a load or a store: "global", "shared", or "private" for a thread's own memory.
    space: str = ""
    #: The bytes that one thread moves.
    width: int = 0
    is_spill: bool = False
    #: Registers and numbers, whose sum is the address.
    address: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    #: The value of the first of `writes`, where it can be told.
    formula: Formula | None = None
    #: The label that it may jump to, or the function that it calls.
    target: str = ""
    #: Whether the next instruction can follow it.
    continues: bool = True
    #: Of a branch: "target" or "next", if that leads to a library's path for rare arguments.
    rare: str = ""


#: Each function's instructions, by its symbol.
Functions = dict[str, list[Instruction]]


class Room(NamedTuple):
    """How full one kernel keeps a multiprocessor or a compute unit."""

    #: Warps or waves that it holds, and the most that it could.
    held: int
    most: int
    limited_by: str
    #: Such as "warps on a multiprocessor".
    unit: str

    @property
    def share(self) -> float:
        return self.held / self.most


@dataclass(frozen=True)
class Kernel:
    """One launch of a kernel or, where the template has none, the kernel itself."""

    name: str
    symbol: str
    #: The place of its `launch` line.
    launch: Place | None
    #: Of the whole launch, and of one block.
    threads: int
    block: int
    registers: int
    #: Shared memory or LDS: the kernel's own, and what the launch adds.
    own_shared: int
    added_shared: int
    spills: int
    #: A thread's own memory, spills included.
    private_bytes: int
    room: Room
    #: Whether the compiler says that one of its buffers holds doubles.
    takes_doubles: bool


@dataclass(frozen=True)
class Program:
    """What a report was made from."""

    kernels: list[Kernel] = field(default_factory=list)
    #: Of the report's `assembly`, and of its `sass`.
    assembly: Functions = field(default_factory=dict)
    sass: Functions = field(default_factory=dict)
    #: How many times longer an operation takes on doubles than on floats.
    double_ratio: int = 2
