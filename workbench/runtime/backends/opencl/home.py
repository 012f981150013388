"""Running without a home to write in, where PoCL and pyopencl would fail over their own caches."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pyopencl as cl

from ...folders import pocl_folder, user_cache


def _can_be_made(folder: Path) -> bool:
    nearest = next(filter(os.path.exists, (folder, *folder.absolute().parents)))
    with suppress(OSError), tempfile.TemporaryFile(dir=nearest):
        return True
    return False


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a child of `fork`
        shutil.rmtree(folder, ignore_errors=True)


def do_without_a_home() -> None:
    """Before PoCL starts. It builds through files, so it is lent a folder for this process.

    Where no home is named it would take /tmp/pocl, in which any user could have put code.
    """
    if not _can_be_made(user_cache() / "pytools"):
        vars(cl)["_PYOPENCL_NO_CACHE"] = True  # it has read the variable of that name by now
    is_named = os.environ.get("XDG_CACHE_HOME") or os.environ.get("HOME") or os.name != "posix"
    if "POCL_CACHE_DIR" not in os.environ and not (is_named and _can_be_made(pocl_folder())):
        with suppress(OSError):
            folder = os.environ["POCL_CACHE_DIR"] = tempfile.mkdtemp(prefix="workbench-pocl-")
            atexit.register(_remove, folder, os.getpid())
