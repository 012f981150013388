"""What a child of `fork` may still do. It has its parent's locks, but none of the threads.

Lookups work there. A driver that the parent had started does not: it would wait for ever.
"""

import os
import weakref
from contextlib import suppress
from typing import Any, Protocol

from .errors import DeviceError


class Follower(Protocol):
    def forked(self) -> None:
        """Called in the child."""


#: Held over a fork, so that no query is half done in the child.
locks: "weakref.WeakSet[Any]" = weakref.WeakSet()
followers: "weakref.WeakSet[Follower]" = weakref.WeakSet()
_held: list[Any] = []
_is_driver_started = _is_driver_lost = False


def use_driver() -> None:
    """To be called before any use of a driver."""
    global _is_driver_started
    if _is_driver_lost:
        raise DeviceError(
            "This process was forked after its parent had opened a device, and a driver doesn't "
            "survive that. Start it with multiprocessing.get_context('spawn'), or open devices "
            "only after the fork."
        )
    _is_driver_started = True


def _has_pocl() -> bool:
    """The program may have started it by itself, and not through us."""
    with suppress(OSError), open("/proc/self/maps", "rb") as libraries:
        return b"libpocl" in libraries.read()
    return False


def _before() -> None:
    for lock in list(locks):
        lock.acquire()
        _held.append(lock)


def _after() -> None:
    while _held:
        _held.pop().release()


def _in_child() -> None:
    global _is_driver_lost
    _after()
    _is_driver_lost = _is_driver_started or _has_pocl()
    for follower in followers:
        follower.forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_in_child)
