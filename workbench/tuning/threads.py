"""Starting threads, and giving their work up. None of them keeps the program from ending."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")
#: Answers whether the caller has lost interest.
Flag = Callable[[], bool]
log = logging.getLogger("workbench")


class Cancelled(Exception):
    """The caller lost interest before the work ended."""


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def never() -> bool:
    return False


def spawn(name: str, work: Callable[[], T]) -> Future[T]:
    """For work whose result, or error, the caller will read."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=f"workbench-{name}", daemon=True).start()
    return future


def detach(name: str, work: Callable[[], object], level: int = logging.ERROR) -> Future[None]:
    """For work that nobody asks about. Its error goes to the log."""

    def logged() -> None:
        try:
            work()
        except Exception:
            log.log(level, "The workbench's thread '%s' failed.", name, exc_info=True)

    return spawn(name, logged)


def ahead(work: Callable[[], object]) -> None:
    """For work that only saves time. Its error comes again, and is reported, in its own turn."""
    detach("ahead", work, logging.DEBUG)


def result_of(future: Future[T], cancelled: Flag) -> T:
    while not wait([future], 0.05).done:
        if cancelled():
            raise Cancelled
    return future.result()
