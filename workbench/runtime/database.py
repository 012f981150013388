"""The read-only side of `db.sqlite`: which configuration to run, and why that one."""

import json
import math
import os
import re
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from . import rules
from .binding import hopeless, obstacle, scope_of
from .devices import Device, described_device
from .errors import DatabaseError, InputError, NotFoundError, suggest
from .imported import Entries
from .kin import Kin
from .layout import database_path
from .plan import Plan, Point
from .reader import Reader
from .selection import Selection as Selection
from .selection import from_entries
from .shipped import BuiltIn, built_in, shipped_names
from .values import canonical, describe

if TYPE_CHECKING:
    from .kernel import Kernel

_CACHE_SIZE = 65536


def _least_limits(device: Device) -> dict[str, int]:
    """What to assume of a device that is only described: little enough for any to have it."""
    sizes = {"local_mem_size": 32 << 10, "global_mem_size": 1 << 30, "max_mem_alloc_size": 1 << 28}
    counts = {"max_work_group_size": 256, "max_compute_units": 1, "warp_size": 1}
    return sizes | counts | {"is_gpu": int(device.type != "CPU")}


class Database:
    """Winners, read from a file that is never written. Safe to share between threads.

    Under them lie the built-ins. Without a `path`, those are served even if there is no file.
    `misses`, else `$WORKBENCH_MISSES`, names a file for the problems without an exact winner.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        misses: str | os.PathLike[str] | None = None,
    ) -> None:
        self.path = database_path(path)
        self._optional = path is None
        self._lock = threading.RLock()
        #: Replaced by `reload`, and so also what tells a `Kernel` to look again.
        self._reader = self._open()
        self._answers: dict[object, Selection] = {}
        self._plans: dict[int, tuple[Plan, str]] = {}
        self._imports: dict[str, Entries | None] = {}
        self._misses = None
        if misses := misses or os.environ.get("WORKBENCH_MISSES"):
            from .misses import MissLog

            self._misses = MissLog(misses, self.path)

    def _open(self) -> Reader:
        if not self._optional and not self.path.is_file():
            raise DatabaseError(f"There is no database at {self.path}. `workbench tune` makes one.")
        return Reader(self.path)

    def reload(self) -> bool:
        """Serve what the file holds now, through existing kernels too. True if it had changed.

        If the new file can't be opened, this raises and the old answers stay.
        """
        with self._lock:
            if not self._reader.outdated():
                return False
            new, old = self._open(), self._reader
            self._answers, self._plans, self._imports = {}, {}, {}
            self._reader = new
            old.close()
            if self._misses:
                self._misses.forget()
        return True

    def close(self) -> None:
        self._reader.close()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def lookup(self, name: str, device: object = None, /, **at: object) -> Selection:
        """The best stored configuration of `name` for a device at these sizes and options.

        `device` is a pyopencl device or queue, an index, part of a name, a description such as
        "vendor=ARM,type=GPU", or None for the best device here. Sizes and options that are left
        out take the template's defaults. An answer is kept until `reload`.
        """
        key = (name, device, *at.items())
        try:
            return self._answers[key]
        except (KeyError, TypeError):
            pass
        with self._lock, self._reader.snapshot():
            if device is None and "device" in at and "device" not in self._names(name):
                device = at.pop("device")
            identity = self._identify(name, device)
            if entries := self._entries(name):
                selection = from_entries(entries, identity, at, str(self.path))
            else:
                selection = self._select(name, identity, at)
            if len(self._answers) >= _CACHE_SIZE:
                self._answers.clear()
            self._answers[key] = selection
        return selection

    def kernel(self, name: str, queue: object = None, /, **options: object) -> "Kernel":
        """A callable that runs `name`'s winners on a queue, a stream or a device.

        Without one it takes the best device of a back end that has winners.
        """
        from .kernel import Kernel

        if queue is None:
            queue = options.pop("queue", None)
        return Kernel(self, name, queue, options)

    def _rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._reader.rows(sql, *parameters)

    def _identify(self, name: str, device: object) -> Device:
        if isinstance(device, str) and "=" in device:
            return described_device(device)
        if isinstance(device, Device):
            return device
        from .backend import BACKENDS, find_device  # a described device needs no back end

        entries = self._entries(name)
        try:
            return find_device(device, BACKENDS if entries else self._backends(name, device))
        except InputError:
            elsewhere = entries.device if entries else self._stored_device
            if isinstance(device, str) and len(device) > 2 and (absent := elsewhere(device)):
                return absent
            raise

    def _stored_device(self, part: str) -> Device | None:
        for row in self._rows("SELECT * FROM devices ORDER BY backend = '', length(name), name"):
            if part.lower() in row["name"].lower():
                return Device(row["name"], row["vendor"], row["architecture"], row["type"])
        return None

    def _entries(self, name: str) -> Entries | None:
        """What other tools found for `name`. They answer only while no source has that name."""
        if name not in self._imports:
            if name in shipped_names() or self._rows("SELECT 1 FROM variants WHERE name = ?", name):
                self._imports[name] = None
            elif (entries := Entries(self._rows, name)).variants:
                self._imports[name] = entries
        return self._imports.get(name)

    def _source(self, source: int | BuiltIn) -> tuple[Plan, str]:
        if isinstance(source, BuiltIn):
            return source.plan, source.hash
        if source not in self._plans:
            (row,) = self._rows("SELECT plan, hash FROM sources WHERE id = ?", source)
            self._plans[source] = Plan.from_json(row["plan"]), row["hash"]
        return self._plans[source]

    def _variants(self, name: str, backend: str) -> list[sqlite3.Row]:
        """One row for each set of options that has been tuned, the newest first.

        Another back end's come last, and only if their source builds as both. They give a default.
        Only a built-in may have none.
        """
        found = self._rows(
            "SELECT v.*, d.limits, ? IN ('', v.backend) AS own FROM variants v "
            "JOIN devices d ON d.id = v.device_id WHERE v.name = ? ORDER BY own DESC, v.id DESC",
            backend,
            name,
        )
        rows = [r for r in found if r["own"] or not self._source(r["source_id"])[0].backend]
        if rows or (not found and name in shipped_names()):
            return rows
        if self._entries(name):
            raise NotFoundError(
                f"'{name}' was imported without a source, so it can be looked up but not run. "
                "Tune a template of that name; the imported entries will start its search."
            )
        known = [row["name"] for row in self._rows("SELECT DISTINCT name FROM slots")]
        hint = suggest(name, [*known, *shipped_names()])
        if not self.path.is_file():
            raise NotFoundError(
                f"There is no database at {self.path}, and no built-in '{name}'. {hint}"
            )
        hint = f"It has none for the {backend} back end." if found else hint
        raise NotFoundError(f"{self.path} has no winner for '{name}'. {hint}")

    def _latest(self, name: str, backend: str) -> tuple[Plan, str]:
        """The plan that names the kernel's arguments, and its hash."""
        if variants := self._variants(name, backend):
            return self._source(variants[0]["source_id"])
        base = built_in(name)
        assert base is not None
        return self._source(base)

    def _base(self, name: str, backend: str) -> BuiltIn | None:
        """The built-in of this name, unless the user's own kernel has taken the name."""
        found = built_in(name)
        return found if found and found.hash == self._latest(name, backend)[1] else None

    def _backends(self, name: str, wanted: object) -> Sequence[str]:
        """Those that can build `name`. Where `wanted` leaves it open, those with winners."""
        from .backend import present_devices

        variants = self._variants(name, "")
        tuned = sorted({row["backend"] for row in variants})
        by_name = isinstance(wanted, str) and not re.match(r"\d+$|cuda|opencl", wanted.lower())
        if (wanted is None or by_name) and present_devices(tuned):
            return tuned
        plans = [self._latest(name, ""), *(self._source(row["source_id"]) for row in variants)]
        return sorted({backend for plan, _ in plans for backend in plan.backends})

    def _names(self, name: str) -> list[str]:
        entries = self._entries(name)
        return (entries.plan if entries else self._latest(name, "")[0]).names("size", "option")

    def _candidates(
        self, name: str, device: Device, point: Point, sized: bool, latest: str
    ) -> Iterator[tuple[Any, str, str]]:
        """Winners in the order of preference, each with its device match and size match.

        At each level the user's own come before those that ship.
        """
        nearby = "nearest" if sized else "any"
        for level, known in device.kinships():
            kin = Kin(self._rows, name, point, device.backend, known)
            yield from ((row, level, "exact") for row in kin.exact())
            yield from ((row, level, nearby) for row in kin.nearby(sized, latest))
            if base := self._base(name, device.backend):
                rows = base.ranked(point, device.backend, known, sized)
                yield from ((row, level, "exact" if same else nearby) for row, same in rows)

    def _defaults(
        self, name: str, device: Device, point: Point, variant: sqlite3.Row | None
    ) -> Iterator[tuple[Any, str, str]]:
        """A built-in's own default suits each size. A stored one is that of the sizes tuned."""
        if base := self._base(name, device.backend):
            yield base.default(point, device.limits or _least_limits(device)), "default", "any"
        elif variant is not None and variant["config"] is not None:
            yield variant, "default", "any"

    def _select(self, name: str, device: Device, at: Mapping[str, object]) -> Selection:
        plan = self._latest(name, device.backend)[0]
        point, served = plan.point(at), "nothing"
        try:
            found = self._choose(name, device, point, any(size in at for size in point.sizes))
            served = f"{found.device_match}, {found.size_match}{', outdated' * found.outdated}"
            return found
        except NotFoundError:
            if reason := hopeless(plan, point):
                served = ""
                raise InputError(f"{name} can't run at {point}: {reason}.") from None
            raise
        finally:
            if self._misses and served not in ("", "device, exact"):
                self._misses.note(name, device, point, served)

    def _choose(self, name: str, device: Device, point: Point, sized: bool) -> Selection:
        variants = self._variants(name, device.backend)
        latest = self._latest(name, device.backend)[1]
        variant = next((v for v in variants if v["options"] == canonical(point.options)), None)
        if variant is not None:
            latest = self._source(variant["source_id"])[1]
        elif not self._base(name, device.backend):
            tuned = "; ".join(describe(json.loads(v["options"])) or "none" for v in variants)
            raise NotFoundError(
                f"'{name}' was never tuned with {describe(point.options)}. Tuned options: {tuned}."
            )
        offers = chain(
            self._candidates(name, device, point, sized, latest),
            self._defaults(name, device, point, variant),
        )
        stored = self._rows(rules.QUERY, name, canonical(point.options), device.backend)
        ruling = rules.ruling(stored, device, point, latest)
        refusal = "its default configuration was not found right at other sizes"
        for (row, level, size_match), rule in rules.in_order(offers, ruling):
            source = row["source_id"]
            plan, source_hash = self._source(source)
            config = json.loads(row["config"])
            limits = device.limits or json.loads(row["limits"])
            reason = obstacle(scope_of(plan, limits, *point, config))
            if not reason and row["local_bytes"] > limits.get("local_mem_size", math.inf):
                reason = f"it needs {row['local_bytes']} bytes of local memory"
            if reason:
                refusal = reason.rstrip(".")
                continue
            tuned_here = level != "default"
            return Selection(
                name,
                MappingProxyType(
                    {knob: config[knob] for knob in plan.names("tune") if knob in config}
                ),
                level,
                size_match,
                MappingProxyType(point.options),
                MappingProxyType(json.loads(row["sizes"])) if tuned_here else None,
                row["device"] if tuned_here else None,
                row["time_ms"] if tuned_here else None,
                row["checked_against"],
                source_hash,
                source_hash != latest,
                isinstance(source, BuiltIn),
                rule and MappingProxyType(rule),
                str(source.path if isinstance(source, BuiltIn) else self.path),
                dict(row).get("imported"),
                plan,
                json.loads(row["typedefs"]),
            )
        raise NotFoundError(
            f"No stored configuration of '{name}' serves {point} on {device}: {refusal}. "
            "Tune it at these sizes."
        )
