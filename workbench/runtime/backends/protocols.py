"""What a driver provides. The tuner and production drive devices through this alone."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

from ..devices import Device
from ..languages.protocols import Build

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Device memory, in the driver's own type.
Memory = Any
#: What the compiler said type names stand for, such as {"real": "float2"}. A struct's meaning is
#: `STRUCT` and the answers to `structs.questions`, or "" if its layout can't be told.
Typedefs = Mapping[str, str]
STRUCT = "struct: "


class Parameter(NamedTuple):
    """One parameter of a kernel, as the compiler sees it."""

    name: str
    #: "value", "global", "constant", "local", or "table" for a pointer to pointers.
    space: str
    #: The type as written, without qualifiers or `*`.
    type_name: str
    #: NumPy's name for its scalar type; empty for a struct.
    scalar: str
    lanes: int
    const: bool
    #: Its size, where the compiler tells.
    nbytes: int = 0
    #: For a struct whose fields are known, what `structs.struct_type` takes.
    layout: str = ""
    #: For another, what `members.members_of` takes. A class without data has an empty list.
    members: str = ""

    @property
    def is_tensor_map(self) -> bool:
        return "CUtensorMap" in self.type_name.split()


class Variable(NamedTuple):
    """One of a program's own, in constant memory, that an input fills or ought to."""

    symbol: str
    described: Parameter
    #: The kernels that read it.
    readers: tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    """How to launch a kernel of a language with `PROGRAMS`. It is all plain JSON."""

    #: The name of the buffer that holds `scratch_bytes` for each block.
    SCRATCH: ClassVar[str] = "wb_scratch"

    #: Where its own binary starts and ends within the whole.
    span: list[int]
    threads: int
    shared_bytes: int
    #: The blocks that make one program.
    cluster: int
    cooperative: bool
    scratch_bytes: int
    #: What the address of each buffer must be a multiple of.
    alignment: int
    #: Each argument's source and bytes. That is a parameter's name, `SCRATCH`, nothing for zeros,
    #: or a part of a tensor map: "NAME base", "NAME extent AXIS" or "NAME stride AXIS".
    passed: list[list[Any]]
    #: The box and the swizzle that each tensor map is to have.
    boxes: dict[str, list[Any]]
    #: What one thread has of registers, and of memory for those that are spilled.
    registers: int = 0
    stack_bytes: int = 0


@dataclass(frozen=True)
class Compiled:
    """The result of a build. It can be sent to another process and loaded there."""

    build: Build
    #: None where asking for one would cost the tuner more than a second build.
    binary: bytes | None
    kernels: dict[str, tuple[Parameter, ...]]
    typedefs: dict[str, str]
    log: str
    #: The most that any kernel uses of `registers`, `local_bytes` and `spills`, where known.
    resources: dict[str, int]
    #: The generated code, where it is text.
    assembly: str = ""
    #: Each kernel's name in the binary, where that differs.
    symbols: dict[str, str] = field(default_factory=dict)
    variables: tuple[Variable, ...] = ()
    entries: dict[str, Entry] = field(default_factory=dict)
    #: The compiler's own form, where that tells the layouts that it chose.
    intermediate: str = ""
    #: The kernels that have a barrier across the grid.
    cooperative: tuple[str, ...] = ()


class LocalMemory(NamedTuple):
    """The argument for a `__local` pointer."""

    nbytes: int


class Addressed(NamedTuple):
    """The argument for a struct that holds pointers."""

    data: bytes
    #: Each pointer's offset, and the name of its buffer.
    addresses: tuple[tuple[int, str], ...]


class Call(NamedTuple):
    """One launch with its arguments.

    Each is a buffer's name, `LocalMemory`, a `TensorMap`, `Addressed`, None or a scalar's bytes.
    """

    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    arguments: tuple[Any, ...]
    #: Dynamic shared memory.
    shared_bytes: int = 0
    #: Buffers to fill with zeros first, and their bytes.
    zeroed: tuple[tuple[str, int], ...] = ()
    #: The blocks of a cluster along each axis, if there are clusters.
    cluster: tuple[int, ...] = ()
    #: Whether all blocks must run at once.
    cooperative: bool = False
    #: Variables to fill first: each one's symbol, its buffer and that buffer's bytes.
    variables: tuple[tuple[str, str, int], ...] = ()

    @property
    def local_bytes(self) -> int:
        """The local memory that the launch adds to the kernel's own."""
        given = (value.nbytes for value in self.arguments if isinstance(value, LocalMemory))
        return self.shared_bytes + sum(given)


class DeviceArray(NamedTuple):
    """A caller's array that is already on the device."""

    memory: Memory
    shape: tuple[int, ...] | None
    dtype: Any
    #: Needed only where there is no shape.
    nbytes: int
    #: Where it starts, as a number by which overlaps show. For a list of arrays, a tuple.
    address: Any = 0
    #: The elements from one row to the next, if it is a matrix with gaps between its rows.
    pitch: int = 0


class Shelf(Protocol):
    """Room in the build cache for what belongs to one build. Anything may go missing from it."""

    def read(self, *name: str) -> bytes | None: ...

    def write(self, data: bytes, *name: str) -> None: ...


#: Takes a kernel's name and a variant, and sees to it that such a launch compiles nothing.
Finisher = Callable[[str, str], None]


class LateCompiler(Protocol):
    """For a driver that makes machine code only at a launch, to suit that launch's shape."""

    def variant(self, total: tuple[int, ...], local: tuple[int, ...] | None) -> str:
        """Equal for the global and local sizes that share a kernel's machine code."""

    def load(self, compiled: Compiled, shelf: Shelf) -> tuple[Any, Finisher]:
        """As `Queue.load`. What it and the finisher build is taken from the shelf, or put there."""


class Queue(Protocol):
    """One in-order queue on one device. Driver errors surface as `DeviceError`.

    It may also have a `late_compiler`, which production then loads its programs with.
    """

    device: Device
    #: Bytes to read so that nothing else stays in the device's caches.
    flush_bytes: int

    def load(self, compiled: Compiled) -> Any:
        """A program for `launch`."""

    def unload(self, program: Any) -> None:
        """Free a program that no queued work and no graph uses."""

    def following(self, arrays: Sequence[object]) -> "Queue":
        """The queue whose work is in order with the caller's own on these device arrays."""

    def beside(self) -> "Queue":
        """Another queue for the same memory and programs, which works at the same time."""

    def launch(self, program: Any, call: Call, memory: Mapping[str, Memory]) -> None: ...

    def await_start(self) -> None:
        """Return once the driver has finished compiling for the last launch."""

    def finish(self) -> None: ...

    def timer(
        self, before: Callable[[], None], timed: Callable[[], None]
    ) -> AbstractContextManager[Callable[[], float]]:
        """Each call of the timer runs both, and gives the device's milliseconds for the second.

        The host's own pace is left out. Both must queue the same work whenever they are called.
        """

    def allocate(self, nbytes: int) -> Memory: ...

    def temporary(self, nbytes: int) -> Memory:
        """Memory that may be dropped while launches that use it are still queued."""

    def table(self, memories: Sequence[Memory]) -> Memory:
        """An array of pointers to these."""

    def view(self, memory: Memory, offset: int, nbytes: int) -> Memory: ...

    def write(self, memory: Memory, array: "NDArray[Any]", offset: int = 0) -> None: ...

    def read(self, array: "NDArray[Any]", memory: Memory, offset: int = 0) -> None: ...

    def copy(self, target: Memory, source: Memory, nbytes: int) -> None: ...

    def fill(self, memory: Memory, byte: int, nbytes: int) -> None: ...

    def borrow(self, name: str, array: object) -> DeviceArray | None:
        """The memory behind a caller's device array; None if `array` is not one."""

    def empty(self, shape: tuple[int, ...], dtype: Any, like: object) -> Any:
        """A new device array of the same family as `like`."""

    def written(self, arrays: Sequence[object]) -> None:
        """Tell a caller's arrays about the launches just made."""


class Library(Protocol):
    """An array library, such as torch, on one device. A driver's `library_on` may give one."""

    @property
    def queue(self) -> Queue | None:
        """The one on which its work goes. None on the host."""

    def array(self, values: "NDArray[Any]") -> Any:
        """A copy of its own kind."""

    def timer(
        self, before: Callable[[], None], timed: Callable[[], None], captures: bool
    ) -> AbstractContextManager[Callable[[], float]]:
        """As `Queue.timer`. Unless it `captures`, both are called anew for each sample."""

    def finish(self) -> None: ...


class Traits(NamedTuple):
    """What the rest of the package must know of a driver, without loading it."""

    #: As a sentence names it.
    title: str
    #: What to do about a machine on which it has no working device.
    advice: str
    #: The packages whose devices, queues and arrays it takes.
    libraries: tuple[str, ...] = ()
    #: The device's memory to allow for each process that builds.
    builder_bytes: int = 0
    #: Whether it holds a GPU's queued launches back, and then submits them one by one.
    submits_late: bool = False
    #: For every worker process.
    environment: Mapping[str, str] = {}
    #: If its devices give a verdict but no time, the sentence that says so. They are then listed
    #: only for a language that runs on them, large default sizes shrink, and production shuns them.
    untimed: str = ""
    #: The work-items, and the elements of all buffers, that default sizes then shrink to.
    most_load: tuple[int, int] = (128, 1 << 18)


class Diagnosis(NamedTuple):
    """One line of `workbench doctor`."""

    #: "ok", "note" or "problem".
    level: str
    text: str
    advice: str = ""


class Driver(Protocol):
    """An object or a module. Loading it must work without the driver and its bindings.

    It may also have `influences(device)`: a list of texts for whatever changes a binary and is in
    neither the device's fields nor the compiler's identity. Builds are reused while they stay.
    And it may have `suited(plan)`: the one of its devices that a source gets if none is named.
    """

    traits: Traits

    def devices(self) -> Sequence[Device]:
        """Those that it can use here, the best first. With no card there are none, and no error.

        Each has a `name`, one of `devices.TYPES` as its `type`, the driver's name in the registry
        as its `backend`, and in `limits` an `int` for each of `devices.LIMITS`. Its other fields
        are strings, and may be empty. A driver that raises or gives less counts as broken.
        """

    def obstacles(self) -> Sequence[str]:
        """For each card that it sees and can't use, the reason and the way out."""

    def diagnoses(self, present: Sequence[Device]) -> Iterable[Diagnosis]:
        """What else it lacks, on a machine where all drivers together list these devices."""

    def identify(self, target: object) -> Device | None:
        """The device behind a library's own object. None if it is for another driver."""

    def connect(self, target: object) -> Queue:
        """A queue on a `Device`, or on what `identify` knows. A caller's own queue is kept."""


def made_by(target: object, libraries: Collection[str]) -> bool:
    """Whether its class comes from one of these packages. None of them is imported to tell."""
    return any(kind.__module__.partition(".")[0] in libraries for kind in type(target).__mro__)
