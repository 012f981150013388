"""Finding ROCm's libraries. The bindings bring none."""

import ctypes
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from rocm.bindings.util import paths

RUNTIME, COMPILER = "amdhip64", "hiprtc"
_usual_path = paths.get_library_path


def _loaded(file: str) -> str | None:
    with suppress(OSError), open("/proc/self/maps", "rb") as regions:
        named = (os.fsdecode(line.split(maxsplit=5)[-1].strip()) for line in regions)
        return next((path for path in named if Path(path).name.startswith(file)), None)
    return None


def _of_torch(file: str) -> str | None:
    folders = getattr(find_spec("torch"), "submodule_search_locations", None) or ()
    return next((str(p) for folder in folders if (p := Path(folder, "lib", file)).exists()), None)


@cache
def path_of(name: str, *more: object) -> bytes:
    """One runtime knows nothing of another's memory and streams, and ROCm's torch has its own.

    So this is the copy that the process has loaded, or else the one that torch will load.
    """
    file = f"lib{name}.so"
    shared = _loaded(file) or _of_torch(file) if name in (RUNTIME, COMPILER) else None
    path = os.fsencode(shared or _usual_path(name, *more))
    # hipRTC seeks its compiler beside the name that it was opened by, and crashes without it.
    return os.path.realpath(path) if os.path.isabs(path) else path


@cache
def library(name: str) -> ctypes.CDLL:
    """The one that the bindings call. If it is absent, this raises `OSError`."""
    return ctypes.CDLL(os.fsdecode(path_of(name)))


# They ask this function at their first call, and have no other way to be told.
paths.get_library_path = path_of
