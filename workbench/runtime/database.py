"""The read-only side of `db.sqlite`: which configuration to run, and why that one."""

import json
import math
import os
import sqlite3
from collections.abc import Iterator, Mapping
from itertools import chain
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from . import rules
from .binding import hopeless, obstacle, scope_of
from .catalogue import Catalogue
from .devices import Device, described_device
from .errors import InputError, NotFoundError
from .kin import Kin
from .plan import Point
from .selection import Selection as Selection
from .selection import from_entries
from .shipped import BuiltIn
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
        self._catalogue = Catalogue(path)
        self.path = self._catalogue.path
        self._answers: dict[object, Selection] = {}
        self._misses = None
        if misses := misses or os.environ.get("WORKBENCH_MISSES"):
            from .misses import MissLog

            self._misses = MissLog(misses, self.path)

    def reload(self) -> bool:
        """Serve what the file holds now, through existing kernels too. True if it had changed.

        If the new file can't be opened, this raises and the old answers stay.
        """
        with self._catalogue.lock:
            if not self._catalogue.reload():
                return False
            self._answers = {}
            if self._misses:
                self._misses.forget()
        return True

    def close(self) -> None:
        self._catalogue.close()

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
        with self._catalogue.snapshot():
            if device is None and "device" in at and "device" not in self._catalogue.names(name):
                device = at.pop("device")
            identity = self._identify(name, device)
            if entries := self._catalogue.entries(name):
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
        return Kernel(self._catalogue, self.lookup, name, queue, options)

    def _identify(self, name: str, device: object) -> Device:
        if isinstance(device, str) and "=" in device:
            return described_device(device)
        if isinstance(device, Device):
            return device
        from .backend import BACKENDS, find_device  # a described device needs no back end

        entries = self._catalogue.entries(name)
        try:
            return find_device(
                device, BACKENDS if entries else self._catalogue.backends(name, device)
            )
        except InputError:
            elsewhere = entries.device if entries else self._catalogue.stored_device
            if isinstance(device, str) and len(device) > 2 and (absent := elsewhere(device)):
                return absent
            raise

    def _candidates(
        self, name: str, device: Device, point: Point, sized: bool, latest: str
    ) -> Iterator[tuple[Any, str, str]]:
        """Winners in the order of preference, each with its device match and size match.

        At each level the user's own come before those that ship.
        """
        nearby = "nearest" if sized else "any"
        for level, known in device.kinships():
            kin = Kin(self._catalogue.rows, name, point, device.backend, known)
            yield from ((row, level, "exact") for row in kin.exact())
            yield from ((row, level, nearby) for row in kin.nearby(sized, latest))
            if base := self._catalogue.base(name, device.backend):
                rows = base.ranked(point, device.backend, known, sized)
                yield from ((row, level, "exact" if same else nearby) for row, same in rows)

    def _defaults(
        self, name: str, device: Device, point: Point, variant: sqlite3.Row | None
    ) -> Iterator[tuple[Any, str, str]]:
        """A built-in's own default suits each size. A stored one is that of the sizes tuned."""
        if base := self._catalogue.base(name, device.backend):
            yield base.default(point, device.limits or _least_limits(device)), "default", "any"
        elif variant is not None and variant["config"] is not None:
            yield variant, "default", "any"

    def _select(self, name: str, device: Device, at: Mapping[str, object]) -> Selection:
        plan = self._catalogue.latest(name, device.backend)[0]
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
        variants = self._catalogue.variants(name, device.backend)
        latest = self._catalogue.latest(name, device.backend)[1]
        variant = next((v for v in variants if v["options"] == canonical(point.options)), None)
        if variant is not None:
            latest = self._catalogue.source(variant["source_id"])[1]
        elif not self._catalogue.base(name, device.backend):
            tuned = "; ".join(describe(json.loads(v["options"])) or "none" for v in variants)
            raise NotFoundError(
                f"'{name}' was never tuned with {describe(point.options)}. Tuned options: {tuned}."
            )
        offers = chain(
            self._candidates(name, device, point, sized, latest),
            self._defaults(name, device, point, variant),
        )
        stored = self._catalogue.rows(rules.QUERY, name, canonical(point.options), device.backend)
        ruling = rules.ruling(stored, device, point, latest)
        refusal = "its default configuration was not found right at other sizes"
        for (row, level, size_match), rule in rules.in_order(offers, ruling):
            source = row["source_id"]
            plan, source_hash = self._catalogue.source(source)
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
