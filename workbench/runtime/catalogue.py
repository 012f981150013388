"""Which kernels a database holds, and which source each name stands for.

Lookups, `db.kernel` and the C header's tables all ask here, so that they agree.
"""

import os
import re
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .devices import Device
from .errors import DatabaseError, NotFoundError, suggest
from .imported import Entries
from .layout import database_path, missing
from .plan import Plan
from .reader import Reader
from .shipped import BuiltIn, built_in, shipped_names


class Catalogue:
    """The file's kernels over the built-ins. Without a `path`, the file may be absent."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.path = database_path(path)
        self._optional = path is None
        #: Held across queries that `reload` must not come between.
        self.lock = threading.RLock()
        #: Replaced by `reload`, and so also what tells a `Kernel` to look again.
        self.reader = self._open()
        self._plans: dict[int, tuple[Plan, str]] = {}
        self._imports: dict[str, Entries | None] = {}

    def _open(self) -> Reader:
        if not self._optional and not self.path.is_file():
            raise DatabaseError(missing(self.path))
        return Reader(self.path)

    def reload(self) -> bool:
        """Follow the file, if it has changed. If it can't be opened, nothing changes."""
        with self.lock:
            if not self.reader.outdated():
                return False
            new, old = self._open(), self.reader
            self._plans, self._imports = {}, {}
            self.reader = new
            old.close()
        return True

    def close(self) -> None:
        self.reader.close()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Queries inside see one state of one file."""
        with self.lock, self.reader.snapshot():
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

    def source(self, source: int | BuiltIn) -> tuple[Plan, str]:
        """The plan and the hash of a row of `sources`, or of a built-in."""
        if isinstance(source, BuiltIn):
            return source.plan, source.hash
        if source not in self._plans:
            (row,) = self.rows("SELECT plan, hash FROM sources WHERE id = ?", source)
            self._plans[source] = Plan.from_json(row["plan"]), row["hash"]
        return self._plans[source]

    def variants(self, name: str, backend: str) -> list[sqlite3.Row]:
        """One row for each set of options that has been tuned, the newest first.

        Another back end's come last, and only if their source builds as both. They give a default.
        Only a built-in may have none.
        """
        found = self.rows(
            "SELECT v.*, d.limits, ? IN ('', v.backend) AS own FROM variants v "
            "JOIN devices d ON d.id = v.device_id WHERE v.name = ? ORDER BY own DESC, v.id DESC",
            backend,
            name,
        )
        rows = [r for r in found if r["own"] or not self.source(r["source_id"])[0].backend]
        if rows or (not found and name in shipped_names()):
            return rows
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
        hint = f"It has none for the {backend} back end." if found else hint
        raise NotFoundError(f"{self.path} has no winner for '{name}'. {hint}")

    def latest(self, name: str, backend: str) -> tuple[Plan, str]:
        """The plan that names the kernel's arguments, and its hash."""
        if variants := self.variants(name, backend):
            return self.source(variants[0]["source_id"])
        base = built_in(name)
        assert base is not None
        return self.source(base)

    def base(self, name: str, backend: str) -> BuiltIn | None:
        """The built-in of this name, unless the user's own kernel has taken the name."""
        found = built_in(name)
        return found if found and found.hash == self.latest(name, backend)[1] else None

    def backends(self, name: str, wanted: object) -> Sequence[str]:
        """Those that can build `name`. Where `wanted` leaves it open, those with winners."""
        from .backend import present_devices

        variants = self.variants(name, "")
        tuned = sorted({row["backend"] for row in variants})
        by_name = isinstance(wanted, str) and not re.match(r"\d+$|cuda|opencl", wanted.lower())
        if (wanted is None or by_name) and present_devices(tuned):
            return tuned
        plans = [self.latest(name, ""), *(self.source(row["source_id"]) for row in variants)]
        return sorted({backend for plan, _ in plans for backend in plan.backends})

    def names(self, name: str) -> list[str]:
        """Those of its sizes and options."""
        entries = self.entries(name)
        return (entries.plan if entries else self.latest(name, "")[0]).names("size", "option")
