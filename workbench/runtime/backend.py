"""What a back end provides. The tuner and production drive devices through this alone."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from .binding import Build
from .devices import TYPES, Device, choose
from .errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

BACKENDS = ("opencl",)

#: Device memory, in the back end's own type.
Memory = Any
#: What the compiler said type names stand for, such as {"real": "float2"}. "" is a struct.
Typedefs = Mapping[str, str]


class Parameter(NamedTuple):
    """One parameter of a kernel, as the compiler sees it."""

    name: str
    #: "value", "global", "constant" or "local".
    space: str
    #: The type as written, without qualifiers or `*`.
    type_name: str
    #: NumPy's name for its scalar type; empty for a struct.
    scalar: str
    lanes: int
    const: bool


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


class LocalMemory(NamedTuple):
    """The argument for a `__local` pointer."""

    nbytes: int


class Call(NamedTuple):
    """One launch with its arguments: a buffer's name, `LocalMemory`, None or a scalar's bytes."""

    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    arguments: tuple[Any, ...]

    @property
    def local_bytes(self) -> int:
        """The local memory that the launch adds to the kernel's own."""
        return sum(value.nbytes for value in self.arguments if isinstance(value, LocalMemory))


class DeviceArray(NamedTuple):
    """A caller's array that is already on the device."""

    memory: Memory
    shape: tuple[int, ...] | None
    dtype: Any
    nbytes: int


class Backend(Protocol):
    """One in-order queue on one device. Driver errors surface as `DeviceError`."""

    device: Device
    #: Bytes to read so that nothing else stays in the device's caches.
    flush_bytes: int

    def compile(self, build: Build, typedefs: Typedefs) -> Compiled:
        """Build, or raise `BuildError`. Right guesses in `typedefs` save a second build."""

    def load(self, compiled: Compiled) -> Any:
        """A program for `launch`."""

    def launch(self, program: Any, call: Call, memory: Mapping[str, Memory]) -> None: ...

    def await_start(self) -> None:
        """Return once the driver has finished compiling for the last launch."""

    def finish(self) -> None: ...

    def time(self, before: Callable[[], None], timed: Callable[[], None]) -> float:
        """Device milliseconds for what `timed` launches, with the host's own pace left out."""

    def allocate(self, nbytes: int) -> Memory: ...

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
    return import_module(f".{backend}", __package__)


@cache
def present_devices() -> tuple[Device, ...]:
    """Every device of every back end, the best first."""
    found: list[Device] = []
    for name in BACKENDS:
        with suppress(ModuleNotFoundError):  # without its driver's bindings it has no devices
            found += _module(name).devices()
    return tuple(sorted(found, key=lambda device: TYPES.index(device.type)))


def find_device(wanted: object = None) -> Device:
    """The device meant by an index, part of a name, a driver's own object, or None."""
    if isinstance(wanted, Device):
        return wanted
    if wanted is None or isinstance(wanted, (int, str)):
        return choose(present_devices(), wanted)
    if type(wanted).__module__.startswith("pyopencl"):
        device: Device = _module("opencl").identify(wanted)
        return device
    raise InputError(f"{wanted!r} is not a device. Give an index, part of a name or a queue.")


def open_backend(target: object = None) -> Backend:
    """A back end on the caller's own queue, or on a new queue for the device named."""
    if type(target).__module__.startswith("pyopencl"):
        name = "opencl"
    else:
        target = device = find_device(target)
        name = device.backend
    backend: Backend = _module(name).connect(target)
    return backend
