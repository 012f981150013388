"""Telling a full disk from a bad kernel."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..runtime.devices import Device
from ..runtime.errors import MAKE_ROOM, BuildError, DeviceError
from ..runtime.folders import pocl_folder
from .measuring.failures import Failure
from .workers.worker import WorkerLost

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
#: More than a build needs. PoCL writes a megabyte for the shortest source.
_ROOM = 16 << 20


def _shortage(device: Device, said: str) -> str | None:
    """A CPU's driver builds through files, and often doesn't say why that failed."""
    for folder in (pocl_folder(), Path(tempfile.gettempdir())) * (device.type == "CPU"):
        try:
            with tempfile.TemporaryFile(dir=folder) as probe:
                probe.write(bytes(_ROOM))
        except OSError as error:
            if error.errno in _FULL:
                return f"{error.strerror} in {folder}"
    return next((text for text in map(os.strerror, _FULL) if text in said), None)


@contextmanager
def blaming_a_full_disk(device: Device) -> Iterator[None]:
    """Raise `DeviceError` in place of a failure that would stay on an innocent kernel's record."""
    try:
        yield
    except (BuildError, Failure, WorkerLost) as error:
        if isinstance(error, BuildError):
            doubtful = not re.search(r":\d+:\d+: ", str(error))  # the compiler names no line
        else:
            doubtful = error.status in ("crashed", "launch_error")
        said = error.fault.message if isinstance(error, Failure) else str(error)
        if doubtful and (cause := _shortage(device, said)):
            raise DeviceError(
                f"There is no room to build for {device}: {cause}. {MAKE_ROOM}, and try again. "
                "Finished trials are kept."
            ) from None
        raise
