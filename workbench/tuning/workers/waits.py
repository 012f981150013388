"""Telling the user that a lock keeps their work waiting, and who holds it."""

import os
import re
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

#: The same wait is mentioned again only after this long.
_REPEAT_S = 60.0
_said: dict[str, float] = {}
_lock = threading.Lock()


class Wait(NamedTuple):
    """A wait for a lock that has lasted long enough to be noticed."""

    #: What the lock stands for, in words.
    subject: str
    path: str
    #: The processes that hold it, as far as the system tells.
    holders: tuple[int, ...]


def holders_of(descriptor: int) -> tuple[int, ...]:
    """Linux lists them, except for those in another container."""
    with suppress(OSError):
        held = rf"(?m)^\d+: FLOCK +\w+ +\w+ +(\d+) \w+:\w+:{os.fstat(descriptor).st_ino} "
        return tuple(map(int, re.findall(held, Path("/proc/locks").read_text())))
    return ()


def _owner(number: int) -> str | None:
    """The program that a user would know: not a worker, but the one that started it."""
    import psutil  # which every worker would otherwise load for nothing

    with suppress(psutil.Error):
        process = psutil.Process(number)
        while f"{__package__}.child" in " ".join(process.cmdline()):
            if (process := psutil.Process(process.ppid())).pid == os.getpid():
                return None
        return f"process {process.pid} ({process.name()})"
    return ""


def say(wait: Wait) -> None:
    """On standard error. This process's own workers take turns all the time, which is no news."""
    if (owners := set(map(_owner, wait.holders))) == {None}:
        return
    holder = ", ".join(sorted(filter(None, owners))) or "another job"
    with _lock:
        if wait.subject in _said and time.monotonic() < _said[wait.subject] + _REPEAT_S:
            return
        _said[wait.subject] = time.monotonic()
    message = f"Waiting for {wait.subject}, which is in use: {wait.path} is held by {holder}."
    print(message, file=sys.stderr, flush=True)
