"""What a language provides, once its template has been read. A lookup loads this."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from ..backends.protocols import Compiled, Queue, Typedefs
    from ..devices import Device
    from ..plan import Scope

#: The file name under which a compiler's log reports lines of `Plan.code`.
CODE_NAME = "wb_source"
#: The features that only some languages have, as a sentence names them.
TEMPLATES = "function templates"
TENSOR_MAPS = "tensor maps"
CLUSTERS = "clusters and cooperative launches"
SHARED_BYTES = "dynamic shared memory"
#: A launch gives only a grid. The compiler chooses the block, and builds some arguments in.
PROGRAMS = "grids of programs"
#: A name in a scope that asks for a build which takes no integer to be divisible.
GENERAL = "general build"


class Build(NamedTuple):
    """What the compiler is given."""

    source: str
    flags: tuple[str, ...]
    #: The kernels that launches name, with whatever else it takes to instantiate them.
    kernels: tuple[str, ...] = ()
    #: What directives fill besides parameters: fields, as `params.x`, and any input that might be
    #: a variable of the program's.
    filled: tuple[str, ...] = ()


class Compiler(Protocol):
    """For one language on one driver. It is pickled, to be sent to the processes that build.

    If it has `is_stored` and that is true, winners keep their builds and production never calls it.
    """

    def identity(self, device: "Device") -> str:
        """Its name and version. Builds and trials are reused only while this stays the same."""

    def compile(
        self, build: Build, device: "Device", typedefs: "Typedefs", queue: Callable[[], "Queue"]
    ) -> "Compiled":
        """Build, or raise `BuildError`. Right guesses in `typedefs` save a second build.

        `queue` opens the device, for a compiler that is part of its driver.
        """


class Language(Protocol):
    @property
    def title(self) -> str:
        """As a sentence names it."""

    @property
    def compilers(self) -> Mapping[str, Compiler]:
        """By the name of each driver that it runs on."""

    @property
    def features(self) -> Collection[str]: ...

    def render(self, scope: "Scope") -> Build:
        """The source for one configuration."""

    def tokens(self, code: str) -> list[str]:
        """What is left without comments and white space. Sources with equal tokens are one."""

    def kernel_names(self, code: str) -> list[str]:
        """The kernels that the code plainly defines, as far as that shows without a build."""
