"""Which kernels a database holds, and which source each name stands for.

Lookups, `db.kernel` and the C header's tables all ask here, so that they agree.
"""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from . import forks
from .coverage import checker, proof_digest
from .devices import Device, backend_in
from .errors import DatabaseError, NotFoundError, suggest
from .failures import failed_trials
from .imported import Entries
from .layout import SALVAGE, database_path, missing
from .reader import Reader
from .registry import is_untimed
from .selection import Selection
from .shipped import BuiltIn, built_in, shipped_names
from .sources import Sources, Versioned, is_built_in, same_source
from .values import Values, canonical, describe


class Catalogue:
    """The file's kernels over the built-ins. Only a file that nobody named may be absent."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.path = database_path(path)
        self._is_from_variable = not path and bool(os.environ.get("WORKBENCH_DB"))
        self._optional = not (path or self._is_from_variable)
        #: Held across queries that `reload` must not come between.
        self.lock = threading.RLock()
        self.reader = self._open()
        self._forget()
        #: What came of each proof that a device has run: None, or what was wrong.
        self.proved: dict[object, str | None] = {}
        forks.locks.add(self.lock)

    def _forget(self) -> None:
        """At a reload, and when a name has moved, so that no two sources ever serve it at once."""
        #: Those of lookups, by their arguments.
        self.answers: dict[object, Selection] = {}
        self._imports: dict[str, Entries | None] = {}
        #: A new one tells a `Kernel` to look again.
        self.sources = Sources(self.rows, self.path)

    def _open(self) -> Reader:
        if not self._optional and not self.path.is_file():
            origin = " $WORKBENCH_DB names it: correct that, or unset it." * self._is_from_variable
            raise DatabaseError(missing(self.path) + origin)
        return Reader(self.path)

    def reload(self) -> bool:
        """Follow the file, if it has changed. If it can't be opened, nothing changes."""
        with self.lock:
            if not self.reader.outdated():
                return False
            new, old = self._open(), self.reader
            self.reader = new
            self._forget()
            old.close()
        return True

    def close(self) -> None:
        self.reader.close()

    @contextmanager
    def snapshot(self, name: str | None = None) -> Iterator[None]:
        """Queries inside see one state of one file, and the source that `name` has in it."""
        with self.lock, self.reader.snapshot():
            if name is not None and self.sources.has_moved(name):
                self._forget()
            yield

    def rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        with self.lock:
            return self.reader.rows(sql, *parameters)

    def stored_device(self, part: str) -> Device | None:
        """A device with `part` in its name that something was stored for. It may be absent."""
        for row in self.rows("SELECT * FROM devices ORDER BY backend = '', length(name), name"):
            if part.lower() in row["name"].lower():
                return Device(row["name"], row["vendor"], row["architecture"], row["type"])
        return None

    def entries(self, name: str) -> Entries | None:
        """What other tools found for `name`. They answer only while no source has that name."""
        if name not in self._imports:
            if name in shipped_names() or self.rows("SELECT 1 FROM variants WHERE name = ?", name):
                self._imports[name] = None
            elif (entries := Entries(self.rows, name)).variants:
                self._imports[name] = entries
        return self._imports.get(name)

    def device(self, number: int) -> Device:
        return Device.stored(self.rows("SELECT * FROM devices WHERE id = ?", number)[0])

    def variants(self, name: str, backend: str) -> list[sqlite3.Row]:
        """One row for each set of options that the current source was tuned with, the newest first.

        Another driver's come last, and only if their source builds as both. They give a default.
        Only a built-in may have none.
        """
        found = self.rows(
            "SELECT v.*, d.limits, ? IN ('', v.backend) AS own FROM variants v "
            "JOIN devices d ON d.id = v.device_id WHERE v.name = ? ORDER BY own DESC, v.id DESC",
            backend,
            name,
        )
        current = self.current(name, backend)
        return [row for row in found if same_source(self.sources[row["source_id"]], current)]

    def current(self, name: str, backend: str) -> Versioned:
        """The source that `name` stands for."""
        found = self.sources.current(name)
        for source in found:
            if backend in ("", *source.plan.backends):
                return source
        if self.entries(name):
            raise NotFoundError(
                f"'{name}' was imported without a source, so it can be looked up but not run. "
                "Tune a template of that name; the imported entries will start its search."
            )
        known = [row["name"] for row in self.rows("SELECT DISTINCT name FROM slots")]
        hint = suggest(name, [*known, *shipped_names()])
        if not self.path.is_file():
            raise NotFoundError(
                f"There is no database at {self.path}, and no built-in '{name}'. {hint}"
            )
        hint = f"It has none for the {backend} driver." if found else hint
        raise NotFoundError(f"{self.path} has no winner for '{name}'. {hint}")

    def base(self, name: str, backend: str) -> BuiltIn | None:
        """The built-in of this name, unless the user's own kernel has taken the name."""
        return built_in(name) if is_built_in(name, self.current(name, backend)) else None

    def proofs(self, selection: Selection) -> list[Any]:
        """The cases with which it can prove itself on a new device."""
        if selection._is_built_in and (base := built_in(selection.name)):
            return base.proofs(selection.options)
        if not (selection._coverage and (digest := selection._coverage.proof)):
            return []
        rows = self.rows("SELECT data FROM proofs WHERE digest = ?", digest)
        if any(proof_digest(str(row["data"])) != digest for row in rows):
            raise DatabaseError(f"Can't use {self.path}: the proof {digest} is damaged. {SALVAGE}")
        return [json.loads(row["data"]) for row in rows]

    def failure(self, selection: Selection, sizes: Values, device: Device) -> str | None:
        """How this device's studies have found the selection wrong, if they have.

        A built-in is known to fit all sizes, so only a failure at these counts against it.
        """
        options, config = canonical(dict(selection.options)), canonical(dict(selection.config))
        with self.lock:
            for failed in failed_trials(self.rows, self.sources, selection.name, config):
                is_here = (failed.options, failed.device) == (options, checker(device))
                if is_here and (failed.sizes == canonical(sizes) or not selection._is_built_in):
                    return (
                        f"{failed.status} at {describe(json.loads(failed.sizes))}: {failed.message}"
                    )
        return None

    def backends(self, name: str, wanted: object) -> Sequence[str]:
        """Those that can build `name`. Where `wanted` leaves it open, those with winners."""
        from .discovery import present_devices

        self.current(name, "")  # which refuses an unknown name
        variants = self.rows("SELECT backend, source_id FROM variants WHERE name = ?", name)
        tuned = sorted({row[0] for row in variants if self.sources.serves(name, row[1])})
        by_name = isinstance(wanted, str) and not (wanted.isdecimal() or backend_in(wanted)[0])
        if (wanted is None or by_name) and present_devices(tuned):
            return tuned
        every = {b for source in self.sources.current(name) for b in source.plan.backends}
        return sorted(backend for backend in every if not is_untimed(backend))

    def names(self, name: str) -> list[str]:
        """Those of its sizes and options."""
        entries = self.entries(name)
        return (entries or self.current(name, "")).plan.names("size", "option")
