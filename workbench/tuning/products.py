"""Having a GPU work out the large products of a reference, in the measuring worker."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.devices import Device
from ..runtime.errors import WorkbenchError
from .checking.factors import Multiplier, ProductRows
from .mapped import in_file
from .measuring.measurer import Measurer
from .measuring.product import KINDS
from .threads import core_count, log, spawn
from .workers.device import workers_for
from .workers.worker import WorkerLost

#: A core does this many multiplications in about 0.1 s, which is the least that the GPU costs.
_WORTHWHILE = 2e9


@contextmanager
def on_device(device: Device, a: NDArray[Any], b: NDArray[Any]) -> Iterator[ProductRows]:
    """Where the device fails, as one without double precision does, the host takes over."""
    workers, key = workers_for(device), uuid.uuid4().hex
    begun, failed = spawn("product", partial(workers.ask, Measurer.multiply, key, a, b)), False

    own = threading.local()

    def rows_of(rows: slice) -> NDArray[np.float64] | None:
        """A thread's next call overwrites them."""
        nonlocal failed
        if failed:
            return None
        try:
            if len(getattr(own, "rows", ())) != (count := rows.stop - rows.start):
                own.rows = in_file((count, b.shape[1]), np.dtype(np.float64))
                own.rows.fill(0)  # here it is done in parallel, and in the worker in turn
            begun.result()
            workers.ask(Measurer.product_rows, key, own.rows, rows.start)
        except (WorkbenchError, WorkerLost, OSError):
            log.debug("The host makes this product.", exc_info=True)
            failed = True
            return None
        return np.asarray(own.rows)

    try:
        yield rows_of
    finally:
        with suppress(WorkbenchError, WorkerLost):
            begun.result()
            workers.ask(Measurer.forget, [key])


def multiplier_on(device: Device) -> Multiplier:
    def multiplier(a: NDArray[Any], b: NDArray[Any]) -> AbstractContextManager[ProductRows] | None:
        is_large = a.size * b.shape[1] > _WORTHWHILE * core_count()
        fits = {a.dtype.name, b.dtype.name} <= {*KINDS}
        return on_device(device, a, b) if device.type == "GPU" and is_large and fits else None

    return multiplier
