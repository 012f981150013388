"""All that production needs: look winners up in `db.sqlite` and launch them.

This package imports nothing else of the workbench, and a lookup loads only the standard library.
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
