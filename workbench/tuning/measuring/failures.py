"""How a run in the measuring worker fails, and what its kernels have printed."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ...runtime.errors import BuildError, DeviceError, WorkbenchError
from ..checking.comparison import Fault

OUTPUT_BYTES = 16384
flush = partial(ctypes.CDLL(None).fflush, None)


class Failure(WorkbenchError):
    """A candidate failed. If `fault.tainted`, this process must not be used again."""

    def __init__(self, status: str, fault: Fault, output: str = "") -> None:
        super().__init__(status, fault, output)
        self.status = status
        self.fault = fault
        self.output = output


@contextmanager
def failing_as(status: str, place: str = "") -> Iterator[None]:
    try:
        yield
    except (DeviceError, BuildError) as error:
        # After a fault on NVIDIA, a process can never use the device again.
        fault = Fault(f"{place}{error}", tainted=status == "crashed")
        raise Failure(status, fault, printed() if status == "crashed" else "") from None


def printed() -> str:
    flush()
    text = os.pread(1, OUTPUT_BYTES, 0)
    return text.decode(errors="replace") + ("\n…" if len(text) == OUTPUT_BYTES else "")
