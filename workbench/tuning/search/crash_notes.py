"""Remembering which configuration was running when the workbench itself died.

A kernel that crashes its worker is an ordinary trial. One that takes the whole machine down, or
draws the out-of-memory killer, leaves no trial, and a resumed search would walk into it again. So
each search keeps the running configuration in a small locked file. A file that nobody has locked
is what a death left behind. One death proves nothing, since `kill -9` also hits the innocent.

A folder that can't be written only costs this protection, so its errors are not raised.
"""

import fcntl
import hashlib
import json
import os
import tempfile
import weakref
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from ...runtime.folders import cache_folder, remove_older
from ...runtime.values import Values, canonical

#: A configuration that was running at this many deaths is taken for their cause.
STRIKES = 2
#: Notes are padded to whole blocks of this size, so that each overwrites the last in one write.
_BLOCK = 4096
#: The note of a search that nobody resumes goes after a month.
_KEPT_SECONDS = 30 * 86400


def _remove(path: str | Path) -> None:
    with suppress(OSError):
        os.unlink(path)


class CrashNotes:
    """The notes of all searches for which `identity` is the same."""

    def __init__(self, identity: str, durable: bool) -> None:
        """`durable` notes outlast a power cut, at the price of a flush to disk for each trial."""
        self._folder = cache_folder("in-flight")
        remove_older(self._folder, "*", _KEPT_SECONDS)
        self._prefix = f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}-"
        self._durable = durable
        self._own: tuple[int, str] | None = None
        self._left: dict[str, list[Path]] = defaultdict(list)
        for path in self._folder.glob(f"{self._prefix}*"):
            with suppress(OSError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails while its search lives
                try:
                    self._left[canonical(dict(json.load(file)))].append(path)
                except (ValueError, TypeError):  # it died between two trials
                    path.unlink()

    def culprits(self) -> list[Values]:
        return [json.loads(key) for key, paths in self._left.items() if len(paths) >= STRIKES]

    def settle(self, config: Values) -> None:
        """Drop the strikes against a configuration, because its outcome is now on record."""
        for path in self._left.pop(canonical(config), ()):
            _remove(path)

    def note(self, config: Values | None) -> None:
        """`config` is about to run. With None, nothing is running."""
        with suppress(OSError):
            if self._own is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._own = tempfile.mkstemp(prefix=self._prefix, dir=self._folder)
                # This runs at an orderly exit too, such as a notebook's restart, which is no death.
                self._remove = weakref.finalize(self, _remove, self._own[1])
                fcntl.flock(self._own[0], fcntl.LOCK_EX)
            text = canonical(config).encode()
            size = max(len(text) + -len(text) % _BLOCK, os.fstat(self._own[0]).st_size)
            os.pwrite(self._own[0], text.ljust(size), 0)
            if self._durable and config is not None:
                os.fsync(self._own[0])

    def close(self) -> None:
        if self._own is not None:
            (descriptor, _), self._own = self._own, None
            self._remove()
            os.close(descriptor)
