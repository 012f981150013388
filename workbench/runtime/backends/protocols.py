"""What a back end provides. The tuner and production drive devices through this alone."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from .. import forks
from ..binding import Build
from ..devices import BACKENDS as BACKENDS
from ..devices import TYPES, Device, choose, on_backend
from ..errors import DeviceError, InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Device memory, in the back end's own type.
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

    @property
    def is_tensor_map(self) -> bool:
        return "CUtensorMap" in self.type_name.split()


@dataclass(frozen=True)
class Compiled:
    """The result of a build. It can be sent to another process and loaded there."""

    build: Build
    #: None where the driver's own cache makes a second build cheaper than a binary.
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


class LocalMemory(NamedTuple):
    """The argument for a `__local` pointer."""

    nbytes: int


class Call(NamedTuple):
    """One launch with its arguments.

    Each is a buffer's name, `LocalMemory`, a `TensorMap`, None or a scalar's bytes.
    """

    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    arguments: tuple[Any, ...]
    #: CUDA's dynamic shared memory.
    shared_bytes: int = 0
    #: Buffers to fill with zeros first, and their bytes.
    zeroed: tuple[tuple[str, int], ...] = ()
    #: The blocks of a CUDA cluster along each axis, if there are clusters.
    cluster: tuple[int, ...] = ()
    #: Whether all blocks must run at once.
    cooperative: bool = False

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


class Queue(Protocol):
    """One in-order queue on one device. Driver errors surface as `DeviceError`."""

    device: Device
    #: Bytes to read so that nothing else stays in the device's caches.
    flush_bytes: int

    def compile(self, build: Build, typedefs: Typedefs) -> Compiled:
        """Build, or raise `BuildError`. Right guesses in `typedefs` save a second build."""

    def load(self, compiled: Compiled) -> Any:
        """A program for `launch`."""

    def unload(self, program: Any) -> None:
        """Free a program that no queued work and no graph uses."""

    def following(self, arrays: Sequence[object]) -> "Queue":
        """The back end whose work is in order with the caller's own on these device arrays."""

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


def _module(backend: str) -> Any:
    forks.use_driver()
    return import_module(f".{backend}.entry", __package__)


def _ask(backend: str, question: str) -> tuple[Any, ...]:
    """What a function of the back end lists. Without a driver or its bindings, that is nothing."""
    if backend == "cuda":
        try:  # far quicker than importing the bindings to hear the same
            import_module("ctypes").CDLL("libcuda.so.1")
        except OSError:
            return ()
    with suppress(ModuleNotFoundError):
        return tuple(getattr(_module(backend), question)())
    return ()


@cache
def _devices_of(backend: str) -> tuple[Device, ...]:
    return _ask(backend, "devices")


def cuda_obstacles() -> tuple[str, ...]:
    """For each card that NVIDIA's driver lists and CUDA can't use, the reason and the way out."""
    return _ask("cuda", "obstacles")


def present_devices(backends: Sequence[str] = BACKENDS) -> tuple[Device, ...]:
    """Every device of these back ends, the best first."""
    found = (device for name in BACKENDS if name in backends for device in _devices_of(name))
    return tuple(sorted(found, key=lambda device: TYPES.index(device.type)))


def _owner(target: object) -> Any:
    """The back end's module, if `target` is a device or a queue of some driver's library."""
    library = {kind.__module__.partition(".")[0] for kind in type(target).__mro__}
    if "pyopencl" in library:
        return _module("opencl")
    if library & {"torch", "cupy", "cuda"}:
        try:
            return _module("cuda")
        except ModuleNotFoundError:
            raise InputError("CUDA needs an extra: pip install 'kernel-workbench[cuda]'") from None
    return None


def find_device(wanted: object = None, backends: Sequence[str] = BACKENDS) -> Device:
    """The device meant by an index, part of a name, a library's own object, or None.

    If another back end than one of `backends` lists it, the same card is sought among those.
    """
    try:
        return _find_device(wanted, backends)
    except (DeviceError, InputError) as error:
        needs_cuda = tuple(backends) == ("cuda",) or str(wanted).lower().startswith("cuda")
        if needs_cuda and not _owner(wanted) and (reasons := " ".join(cuda_obstacles())):
            raise type(error)(f"{error} {reasons}" if _devices_of("cuda") else reasons) from None
        raise


def _find_device(wanted: object, backends: Sequence[str]) -> Device:
    if wanted is None:
        return choose(present_devices(backends), None, backends)
    if isinstance(wanted, Device):
        device = wanted
    elif isinstance(wanted, (int, str)):
        devices = present_devices()
        if not str(wanted).strip().isdecimal():  # an index counts as `workbench devices` does
            devices = tuple(sorted(devices, key=lambda device: device.backend not in backends))
        device = choose(devices, wanted)
    elif owner := _owner(wanted):
        device = owner.identify(wanted)
    else:
        raise InputError(f"{wanted!r} is not a device. Give an index, part of a name or a queue.")
    if device.backend in ("", *backends):
        return device
    return on_backend(device, present_devices(backends), backends)


def open_queue(target: object = None, backends: Sequence[str] = BACKENDS) -> Queue:
    """A back end on the caller's own queue or stream, or for the device named."""
    if (owner := _owner(target)) is None:
        target = device = find_device(target, backends)
        owner = _module(device.backend)
    backend: Queue = owner.connect(target)
    return backend
