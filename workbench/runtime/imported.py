"""Entries that came from another tool's file. They have no source: a lookup gives only knobs."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from .devices import LEVELS, Device, known_vendor, table_name
from .errors import InputError, Location, NotFoundError
from .nearest import distance
from .offers import Offer, lent, nearest_first
from .plan import Directive, Plan, Point
from .values import Values, canonical, describe

#: The formats that can be imported, as a sentence names them.
ORIGINS = {
    "workbench": "another database",
    "clblast-header": "a CLBlast database header",
    "clblast-tuner": "CLBlast's tuner",
    "kernel-tuner": "a Kernel Tuner cache",
    "t4": "a T4 file",
}
_FROM = """
    FROM slots s CROSS JOIN winners w ON w.id = s.winner_id
    CROSS JOIN devices d ON d.id = w.device_id WHERE s.name = ? AND s.backend = ''
"""
_COLUMNS = (
    "w.*, s.sizes, s.device_name AS label, d.name AS device, d.vendor, d.architecture, d.type"
)


def explained(origin: str) -> str:
    return f"imported from {ORIGINS.get(origin, origin)}, not checked here"


def own_level(row: Mapping[str, Any]) -> str:
    """The level of the fallback chain that a row's device is described to."""
    return next((level for level, _ in LEVELS if row[level]), "default")


def fits(row: Mapping[str, Any], level: str, device: Device, lends: bool) -> bool:
    """Whether an imported row serves `device` at `level`. Unless it `lends`, only at its own.

    A table has its own rows for a vendor and for all others, so none of its rows stands in for
    them. A row that was timed on some device does, as a winner would.
    """
    if level != own_level(row) and (not lends or level == "default"):
        return False
    if level == "device":
        named = row["device"].lower() in (device.name.lower(), table_name(device.name).lower())
        pairs = ((row[key], getattr(device, key)) for key in ("vendor", "architecture"))
        return named and all(a.lower() == b.lower() for a, b in pairs if a and b)
    known = dict(device.kinships()).get(level, {})
    return all(row[key].lower() == value.lower() for key, value in known.items())


def levels(device: Device) -> list[str]:
    return [*(level for level, _ in device.kinships()), "default"]


class Entries:
    """The imported entries of one name. `query` runs SQL with its parameters."""

    def __init__(self, query: Callable[..., list[Any]], name: str) -> None:
        self._query = query
        self.name = name
        self._rows: dict[str, list[Any]] = {}
        found = query(f"SELECT DISTINCT s.options {_FROM} ORDER BY s.options", name)
        self.variants: list[Values] = [json.loads(row[0]) for row in found]

    def rows(self, options: Values) -> list[Any]:
        """Of two that match equally well, the earlier in this list answers."""
        if (key := canonical(options)) not in self._rows:
            order = "ORDER BY w.created_at DESC, s.device_name, s.sizes"
            sql = f"SELECT {_COLUMNS} {_FROM} AND s.options = ? {order}"
            self._rows[key] = self._query(sql, self.name, key)
        return self._rows[key]

    @cached_property
    def plan(self) -> Plan:
        """Names the options, sizes and knobs. The defaults are 32 bits and the newest sizes."""
        listed: dict[tuple[str, str], dict[Any, None]] = {}
        for options in sorted(self.variants, key=lambda options: options.get("PRECISION") != 32):
            for row in self.rows(options):
                sizes = {name: str(size) for name, size in json.loads(row["sizes"]).items()}
                parts = {"option": options, "size": sizes, "tune": json.loads(row["config"])}
                for kind, values in parts.items():
                    for name, value in values.items():
                        listed.setdefault((kind, name), {})[value] = None
        where = Location(self.name, 1)
        directives = (
            Directive(kind, name, tuple(values)[: 1 if kind == "size" else None], {}, "", where)
            for (kind, name), values in listed.items()
        )
        return Plan(directives=tuple(directives))

    def device(self, text: str) -> Device | None:
        """The absent device that a vendor's name, or part of an entry's device's name, means."""
        sql = (
            f"SELECT DISTINCT d.name, d.vendor, d.architecture, d.type {_FROM} ORDER BY 1, 2, 3, 4"
        )
        known = [Device(*row) for row in self._query(sql, self.name)]
        vendor = known_vendor(text) or text
        if all(text.lower() != device.vendor.lower() for device in known):
            named = (device for device in known if text.lower() in device.name.lower())
            if found := min(named, key=lambda device: len(device.name), default=None):
                return found
            if not known_vendor(text):
                return None
        kinds = {device.type for device in known if device.vendor.lower() == vendor.lower()}
        return Device(vendor=vendor, type="GPU" * ("GPU" in kinds))

    def offers(self, device: Device, point: Point, sized: bool) -> Iterator[Offer]:
        """At each level, those that hold at any size come last."""
        for level in levels(device):
            ranked: list[tuple[float | None, Offer]] = []
            for row in self.rows(point.options):
                if fits(row, level, device, lends=row["time_ms"] is not None):
                    own = json.loads(row["sizes"])
                    wanted = {name: point.sizes[name] for name in own if name in point.sizes}
                    if not own:
                        ranked.append((math.inf, Offer(row, level)))
                    elif wanted == own:
                        ranked.append((-1, Offer(row, level, "exact")))
                    else:
                        ranked.append((distance(wanted, own, sized), lent(row, level, sized)))
            yield from nearest_first(ranked)

    def select(self, device: Device, at: Mapping[str, object]) -> tuple[Offer, Values]:
        """The entry that answers, and the options."""
        names = self.plan.names("option", "size", "tune")
        if not self.plan.of("size"):  # its entries hold at any size, whatever that is called
            at = {name: v for name, v in at.items() if name in names or _near(name, names)}
        try:
            point = self.plan.point(at)
        except InputError as error:
            if at.keys() <= set(self.plan.names("option")):
                raise NotFoundError(f"No entry of '{self.name}' was imported: {error}") from None
            raise
        if point.options not in self.variants:  # two files may differ in the options they name
            given = {name: point.options[name] for name in point.options if name in at}
            fitting = (v for v in self.variants if given.items() <= v.items())
            point = point._replace(options=next(fitting, point.options))
        for offer in self.offers(device, point, any(size in at for size in point.sizes)):
            return offer, point.options
        rows = self.rows(point.options)
        have = [f"{r['label']} {describe(json.loads(r['sizes']))}".strip() for r in rows[:6]]
        raise NotFoundError(
            f"No imported entry of '{self.name}' serves {device}{f' at {point}' * bool(at)}. "
            f"With these options it has: {'; '.join(have) or 'none'}{'; …' * (len(rows) > 6)}."
        )


def _near(name: str, known: list[str]) -> bool:
    """Whether `name` looks like a slip for one of `known`."""
    from difflib import get_close_matches

    return bool(get_close_matches(name.lower(), [other.lower() for other in known], cutoff=0.7))
