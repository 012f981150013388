"""Machine-wide locks that keep a timing to itself.

A timed run holds its device's lock exclusively, and an untimed run shares it. Builds share the
lock of the host's processor, so they pause while a CPU device is timed. The operating system
frees a lock when its holder dies, so a crash leaves none behind.
"""

import fcntl
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from ...runtime.devices import Device
from ..threads import detach
from .waits import Wait, holders_of, say

HOST = "host"
#: A wait is reported after this long, and again as often, since the holder may change.
_NOTICED_S = 2.0
#: Who hears of it. A worker passes it on to the workbench.
report: Callable[[Wait], object] = say


def lock_name(device: Device) -> str:
    """The same for every driver that reaches this piece of hardware."""
    return HOST if device.type == "CPU" else re.sub(r"\W", "_", f"{device.vendor}-{device.place}")


def _path(name: str) -> Path:
    # Readable by all and not in $TMPDIR, since users and batch jobs share a machine's GPUs.
    folder = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
    return Path(folder) / f"kernel-workbench-{name}.lock"


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    with suppress(FileExistsError):
        created = os.open(path, os.O_CREAT | os.O_EXCL)
        os.fchmod(created, 0o444)
        os.close(created)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _take(descriptor: int, mode: int, wait: Callable[[], Wait]) -> None:
    with suppress(BlockingIOError):
        return fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    taken = threading.Event()

    def watch() -> None:
        while not taken.wait(_NOTICED_S):
            report(wait())

    watcher = detach("lock", watch)
    try:
        fcntl.flock(descriptor, mode)
    finally:
        taken.set()
        watcher.result()  # in a worker it writes to the socket that this thread uses next


@contextmanager
def _held(name: str, mode: int) -> Iterator[None]:
    path = _path(name)

    def wait() -> Wait:
        subject = "the CPU" if name == HOST else f"the device {name}"
        return Wait(subject, str(path), holders_of(lock))

    with _opened(path) as lock:
        # Everyone passes a turnstile first, or a steady stream of builds would starve a timing.
        with _opened(_path(f"{name}-turn")) as turnstile:
            _take(turnstile, fcntl.LOCK_EX, wait)
            _take(lock, mode, wait)
        yield


def shared(name: str) -> AbstractContextManager[None]:
    return _held(name, fcntl.LOCK_SH)


def exclusive(name: str) -> AbstractContextManager[None]:
    return _held(name, fcntl.LOCK_EX)
