"""The drivers and the languages, by the names under which they are stored. Each loads on first use.

Another package adds its own as entry points, so that worker processes find them too. The groups are
named after this package, as in `workbench.runtime.drivers`, and so a bundle has none but its own.
A broken one is passed over, and raises `PluginError` only when it is asked for by name.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import NotFoundError, PluginError

if TYPE_CHECKING:
    from .backends.protocols import Driver
    from .languages.protocols import Language

#: Where in the package each of our drivers is. The emulator is no part of the runtime.
HOMES = {name: f"runtime.backends.{name}" for name in ("cuda", "hip", "opencl", "interpreter")}
HOMES["emulator"] = "emulation"
#: Of two that reach one card, the first is preferred. A bundle leaves out those that it can't use.
OWN_DRIVERS = tuple(
    name for name in HOMES if Path(__file__).parents[1].joinpath(*HOMES[name].split(".")).is_dir()
)
#: C that builds for every one of our own drivers.
PORTABLE = ""
OWN_LANGUAGES = {
    "cuda": ("c", "CUDA"),
    "opencl": ("c", "OPENCL"),
    PORTABLE: ("c", "PORTABLE"),
    "triton": ("triton", "TRITON"),
}
#: Each kind of plug-in, with the names that are ours.
KINDS = {"driver": OWN_DRIVERS, "language": tuple(OWN_LANGUAGES), "reader": ()}
_MEMBERS = {
    "driver": ("traits", "devices", "obstacles", "diagnoses", "identify", "connect"),
    "language": ("title", "compilers", "features", "render", "tokens", "kernel_names"),
    "reader": ("__call__",),
}


@cache
def additions(kind: str) -> dict[str, list[Any]]:
    """The entry points of other packages, by name."""
    from importlib.metadata import entry_points  # which takes as long as a whole lookup

    entries = entry_points(group=f"{__package__}.{kind}s")
    return {name: list(entries.select(name=name)) for name in sorted(entries.names)}


def fault(kind: str, name: str, reason: str) -> PluginError:
    packages = [str(entry.dist.name) for entry in additions(kind)[name]]
    return PluginError(
        f"The {kind} '{name}' from {' and '.join(packages)} can't be used: {reason.rstrip('.')}. "
        f"Update or uninstall {'one of those packages' if packages[1:] else 'that package'}."
    )


@contextmanager
def blame(kind: str, name: str, *meant: type[Exception]) -> Iterator[None]:
    """Around a plug-in's code. Whatever it raises becomes its fault, except the errors `meant`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if name in KINDS[kind] or isinstance(error, (PluginError, *meant)):
            raise
        raise fault(kind, name, f"{type(error).__name__}: {error}") from error


def _check_driver(name: str, found: "Driver") -> None:
    from .backends.protocols import Traits

    if name != name.lower() or ":" in name:
        raise fault("driver", name, "a driver's name has no capitals and no colon")
    if not isinstance(found.traits, Traits):
        raise fault("driver", name, "its traits are no Traits")
    if not all(isinstance(x, str) for pair in found.traits.environment.items() for x in pair):
        raise fault("driver", name, "the environment in its traits may hold only strings")


@cache
def _loaded(kind: str, name: str) -> Any:
    """The plug-in, or else its fault, so that a slow failure happens only once."""
    entry, *others = additions(kind)[name]
    if others or name in KINDS[kind]:
        return fault(kind, name, "they share a name" if others else "the workbench has that name")
    try:
        with blame(kind, name):
            found = entry.load()
            if missing := [member for member in _MEMBERS[kind] if not hasattr(found, member)]:
                raise fault(kind, name, f"{entry.value} lacks {', '.join(missing)}")
            if kind == "driver":
                _check_driver(name, found)
    except PluginError as error:
        return error
    return found


def added(kind: str, name: str) -> Any:
    """Another package's driver, language or reader."""
    if name not in additions(kind):
        raise NotFoundError(
            f"The {kind} '{name}' is unknown here. Install the package that has it."
        )
    if isinstance(found := _loaded(kind, name), PluginError):
        raise found.with_traceback(None)
    return found


def driver_names() -> Iterator[str]:
    """Our own come first, so that a search which ends among them looks for no others."""
    yield from OWN_DRIVERS
    yield from (name for name in additions("driver") if name not in OWN_DRIVERS)


@cache
def driver(name: str) -> "Driver":
    is_own = name in OWN_DRIVERS
    found: Driver = (
        import_module(f"..{HOMES[name]}.driver", __package__) if is_own else added("driver", name)
    )
    return found


def drivers() -> Iterator["Driver"]:
    """Those that load."""
    for name in driver_names():
        with suppress(PluginError):
            yield driver(name)


def is_untimed(name: str) -> bool:
    """Whether this driver gives a verdict but no time. One that doesn't load gives neither."""
    try:
        return bool(name and driver(name).traits.untimed)
    except NotFoundError:
        return False


@cache
def language(name: str) -> "Language":
    module, attribute = OWN_LANGUAGES.get(name, ("", ""))
    found: Language = (
        getattr(import_module(f".languages.{module}", __package__), attribute)
        if module
        else added("language", name)
    )
    return found


def only_in(feature: str) -> str:
    """The sentence that tells a user which languages have a feature."""
    every = []
    for name in dict.fromkeys((*OWN_LANGUAGES, *additions("language"))):
        with suppress(PluginError):
            every.append(language(name))
    titles = " or ".join(each.title for each in every if feature in each.features)
    return f"Only {titles} has {feature}."
