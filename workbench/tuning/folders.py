"""The folders that tuning writes beside the database, and clearing what the dead left in them."""

import os
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from ..runtime.devices import Device

#: A temporary file that has not been written for this long has lost its owner.
ORPHAN_SECONDS = 3600


def cache_folder(name: str) -> Path:
    root = os.environ.get("WORKBENCH_CACHE") or platformdirs.user_cache_dir("kernel-workbench")
    return Path(root) / name


def remove_older(folder: Path, pattern: str, seconds: float) -> None:
    with suppress(OSError):
        for path in folder.glob(pattern):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - seconds:
                    path.unlink()


def pocl_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("POCL_CACHE_DIR") or Path(cache, "pocl", "kcache"))


def remove_driver_litter(device: Device) -> None:
    """PoCL leaves a file behind for each process, each `#error` and each build that is killed."""
    if device.type == "CPU":
        remove_older(pocl_folder(), "tempfile_*", ORPHAN_SECONDS)
