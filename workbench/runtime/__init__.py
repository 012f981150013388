"""All that production needs: look winners up in `db.sqlite` and launch them.

This package imports nothing else of the workbench, and a lookup loads only the standard library.

The examples use the kernel `twice`, which the first example of `workbench` tunes at n=1024 and
n=4096. Every other example goes on from this one.

Example:
    >>> import numpy as np
    >>> from workbench import runtime
    >>> db = runtime.Database("db.sqlite")
    >>> twice = db.kernel("twice")
    >>> x = np.ones(1000, np.float32)
    >>> twice(x=x)[:3]
    array([2., 2., 2.], dtype=float32)
"""

from .database import Database, Selection
from .errors import (
    BuildError,
    DatabaseError,
    DeviceError,
    InputError,
    NotFoundError,
    WorkbenchError,
)

__all__ = [
    "BuildError",
    "Database",
    "DatabaseError",
    "DeviceError",
    "InputError",
    "NotFoundError",
    "Selection",
    "WorkbenchError",
]
