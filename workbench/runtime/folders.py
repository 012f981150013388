"""The folders that outlast a process, and clearing what the dead left in them."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

#: A temporary file that has not been written for this long has lost its owner.
ORPHAN_SECONDS = 3600


def user_cache() -> Path:
    """Where platformdirs has it, which a bundle lacks. Without a home, no folder can be there."""
    if sys.platform == "win32":
        root = os.environ.get("LOCALAPPDATA", "")
    else:
        usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
        named = os.environ.get("XDG_CACHE_HOME", "")
        root = named if os.path.isabs(named) else os.path.expanduser(usual)
    return Path(root if os.path.isabs(root) else os.devnull)


def cache_folder(name: str) -> Path:
    root = os.environ.get("WORKBENCH_CACHE") or user_cache() / "kernel-workbench"
    return Path(root, name).absolute()


def pocl_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("POCL_CACHE_DIR") or Path(cache, "pocl", "kcache"))


def remove_older(folder: Path, pattern: str, seconds: float) -> None:
    with suppress(OSError):
        for path in folder.glob(pattern):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - seconds:
                    path.unlink()
