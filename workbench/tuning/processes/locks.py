"""Machine-wide locks that keep a timing to itself.

A timed run holds its device's lock exclusively, and an untimed run shares it. Builds share the
lock of the host's processor, so they pause while a CPU device is timed. The operating system
frees a lock when its holder dies, so a crash leaves none behind.
"""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from ...runtime.devices import Device

HOST = "host"


def lock_name(device: Device) -> str:
    """The same for every back end and driver that reaches this piece of hardware."""
    return HOST if device.type == "CPU" else re.sub(r"\W", "_", f"{device.vendor}-{device.address}")


@contextmanager
def _opened(name: str) -> Iterator[int]:
    # Readable by all and not in $TMPDIR, since users and batch jobs share a machine's GPUs.
    folder = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
    path = Path(folder) / f"kernel-workbench-{name}.lock"
    with suppress(FileExistsError):
        created = os.open(path, os.O_CREAT | os.O_EXCL)
        os.fchmod(created, 0o444)
        os.close(created)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _held(name: str, mode: int) -> Iterator[None]:
    with _opened(name) as lock:
        # Everyone passes a turnstile first, or a steady stream of builds would starve a timing.
        with _opened(f"{name}-turn") as turnstile:
            fcntl.flock(turnstile, fcntl.LOCK_EX)
            fcntl.flock(lock, mode)
        yield


def shared(name: str) -> AbstractContextManager[None]:
    return _held(name, fcntl.LOCK_SH)


def exclusive(name: str) -> AbstractContextManager[None]:
    return _held(name, fcntl.LOCK_EX)
