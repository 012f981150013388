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


def _status(process: int, field: str) -> str:
    with suppress(OSError):
        text = Path(f"/proc/{process}/status").read_text(errors="replace")
        return "".join(re.findall(rf"(?m)^{field}:\s*(.*)", text))
    return ""


def _is_our_worker(process: int) -> bool:
    """It may be a grandchild, under a race checker."""
    while process > 1 and _is_worker(process):
        if (process := int(_status(process, "PPid") or 0)) == os.getpid():
            return True
    return False


def _is_worker(process: int) -> bool:
    with suppress(OSError):
        return f"{__package__}.child".encode() in Path(f"/proc/{process}/cmdline").read_bytes()
    return False


def _owner(process: int) -> str:
    """The program that a user would know: not a worker, but the one that started it."""
    while _is_worker(process):
        process = int(_status(process, "PPid") or 0)
    name = _status(process, "Name")
    return f"process {process} ({name})" if name else ""


def say(wait: Wait) -> None:
    """On standard error. This process's own workers take turns all the time, which is no news."""
    others = [process for process in wait.holders if not _is_our_worker(process)]
    if wait.holders and not others:
        return
    holder = ", ".join(sorted(set(filter(None, map(_owner, others))))) or "another job"
    with _lock:
        if wait.subject in _said and time.monotonic() < _said[wait.subject] + _REPEAT_S:
            return
        _said[wait.subject] = time.monotonic()
    message = f"Waiting for {wait.subject}, which is in use: {wait.path} is held by {holder}."
    print(message, file=sys.stderr, flush=True)
