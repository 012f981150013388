"""The drivers and the languages, by the names under which they are stored. Each loads on first use.

Another package adds its own as entry points, so that worker processes find them too. The groups are
named after this package, as in `workbench.runtime.drivers`, and so a bundle has none but its own.
"""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import NotFoundError

if TYPE_CHECKING:
    from .backends.protocols import Driver
    from .languages.protocols import Language

#: Of two that reach one card, the first is preferred. A bundle leaves out those that it can't use.
OWN_DRIVERS = tuple(
    name
    for name in ("cuda", "opencl")
    if Path(__file__).with_name("backends").joinpath(name).is_dir()
)
#: C that builds for every one of our own drivers.
PORTABLE = ""
OWN_LANGUAGES = {"cuda": ("c", "CUDA"), "opencl": ("c", "OPENCL"), PORTABLE: ("c", "PORTABLE")}


@cache
def additions(kind: str) -> dict[str, Any]:
    """The entry points of other packages, for "drivers", "languages" or "readers"."""
    from importlib.metadata import entry_points  # which takes as long as a whole lookup

    return {entry.name: entry for entry in entry_points(group=f"{__package__}.{kind}")}


def _added(kind: str, name: str) -> Any:
    if name not in (found := additions(f"{kind}s")):
        raise NotFoundError(
            f"The {kind} '{name}' is unknown here. Install the package that has it."
        )
    return found[name].load()


def driver_names() -> Iterator[str]:
    """Our own come first, so that a search which ends among them looks for no others."""
    yield from OWN_DRIVERS
    yield from sorted(additions("drivers").keys() - OWN_DRIVERS)


@cache
def driver(name: str) -> "Driver":
    is_own = name in OWN_DRIVERS
    found: Driver = (
        import_module(f".backends.{name}.driver", __package__) if is_own else _added("driver", name)
    )
    return found


def drivers() -> Iterator["Driver"]:
    return map(driver, driver_names())


@cache
def language(name: str) -> "Language":
    module, attribute = OWN_LANGUAGES.get(name, ("", ""))
    found: Language = (
        getattr(import_module(f".languages.{module}", __package__), attribute)
        if module
        else _added("language", name)
    )
    return found


def only_in(feature: str) -> str:
    """The sentence that tells a user which languages have a feature."""
    every = map(language, (*OWN_LANGUAGES, *additions("languages")))
    titles = " or ".join(each.title for each in every if feature in each.features)
    return f"Only {titles} has {feature}."
