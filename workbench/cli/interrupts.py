"""Ctrl-C ends a command with status 130 and no traceback, whenever it comes."""

import atexit
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

_INTERRUPTED = 130
_RETRY_SECONDS = 0.02


def _is_delicate(frame: FrameType | None) -> bool:
    """Imports turn an interrupt into other errors, or abort. SQLAlchemy logs its traceback."""
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module == "workbench.runtime.waiting":  # under SQLAlchemy, and perhaps for a minute
            return False
        if module.startswith(("importlib._bootstrap", "_frozen_importlib", "sqlalchemy.")):
            return True
        frame = frame.f_back
    return False


def _interrupt_soon() -> None:
    signal.signal(signal.SIGALRM, _interrupt)
    signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)


def _interrupt(_: int, frame: FrameType | None) -> None:
    if _is_delicate(frame):
        _interrupt_soon()
    else:
        raise KeyboardInterrupt


def _on_unraisable(event: "sys.UnraisableHookArgs") -> None:
    """Python prints and drops what a finalizer raises."""
    if issubclass(event.exc_type, KeyboardInterrupt):
        _interrupt_soon()
    else:
        sys.__unraisablehook__(event)


def _leave(status: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, RuntimeError):
            stream.flush()
    os._exit(status)


@contextmanager
def handling_interrupts() -> Iterator[None]:
    """Around all that the process does."""
    is_ignored = signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    if is_ignored or not hasattr(signal, "setitimer"):  # a background job, or Windows
        yield
        return
    signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _on_unraisable
    status = 1

    @atexit.register  # the first to be registered, so it runs after all our clearing up
    def finish() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Python is about to drop its handlers
        if status == _INTERRUPTED:  # threads may be at work in libraries that would be unloaded
            _leave(status)

    try:
        yield
    except KeyboardInterrupt:
        status = _INTERRUPTED
        raise
    except Exception as error:
        if not isinstance(error.__context__, KeyboardInterrupt):
            raise
        status = _INTERRUPTED  # it came between two steps of a library's, such as with a lock
        raise KeyboardInterrupt from None
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
    finally:
        signal.signal(signal.SIGINT, lambda *_: _leave(status))  # only clearing up is left
        signal.setitimer(signal.ITIMER_REAL, 0)
