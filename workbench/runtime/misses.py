"""The log of problems that had no exact winner: one JSON object a line, for a sweep to tune."""

import os
import warnings
from pathlib import Path

from .devices import Device
from .errors import InputError
from .plan import Point
from .values import canonical

#: A service with ever new sizes must fill neither its memory nor the disk.
MOST_PROBLEMS = 100_000
_LINE_START = b'{"backend":"'


class MissLog:
    """Each line is appended in one write, so any number of processes may share a file."""

    def __init__(self, path: str | os.PathLike[str], database: Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self._seen: set[int] = set()
        self._warned = False
        try:
            with self.path.open("a+b") as file:
                file.seek(0)
                start = file.read(len(_LINE_START))
        except OSError as error:
            raise InputError(f"Can't log misses to {self.path}: {error.strerror}.") from None
        if not _LINE_START.startswith(start.strip()) or self.path == database:
            raise InputError(f"{self.path} is not a log of misses. Give them a file of their own.")

    def note(self, name: str, device: Device, point: Point, served: str) -> None:
        """A failure to write is worth one warning, and never the caller's request."""
        place = {"device": device.name, "backend": device.backend}
        line = canonical({"name": name, **point._asdict(), **place, "served": served})
        if hash(line) in self._seen or len(self._seen) >= MOST_PROBLEMS:
            return
        self._seen.add(hash(line))
        try:  # opened anew each time, so that the file may be moved away or rotated
            with self.path.open("ab", buffering=0) as file:
                file.write(f"{line}\n".encode())
        except OSError as error:
            if not self._warned:
                self._warned = True
                warnings.warn(f"Can't log misses to {self.path}: {error.strerror}.", stacklevel=2)

    def forget(self) -> None:
        """Log each problem again, if it is still missed."""
        self._seen.clear()
