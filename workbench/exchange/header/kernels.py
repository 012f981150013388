"""All that a lookup knows of one kernel, as C tables."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...runtime import rules
from ...runtime.backends.protocols import STRUCT
from ...runtime.catalogue import Catalogue
from ...runtime.coverage import Coverage
from ...runtime.devices import Device
from ...runtime.errors import InputError, NotFoundError
from ...runtime.imported import Entries
from ...runtime.plan import BUFFER_ROLES, Plan
from ...runtime.registry import OWN_DRIVERS
from ...runtime.shipped import BuiltIn, is_shipped
from ...runtime.sources import Source
from ...runtime.values import canonical
from ..records import wanted
from ..request import Request
from .checks import Checks
from .declarations import Cell, Code, Declarations, row
from .routes import usable_values
from .sources import BACKENDS, declare_source, other_format
from .spelling import listing, translate

_WINNERS = """
    SELECT w.*, s.options, s.sizes FROM slots s JOIN winners w ON w.id = s.winner_id
    WHERE s.name = ? AND s.backend != ''
    ORDER BY s.options, w.created_at DESC, s.device_name, s.backend, s.sizes
"""
_COLUMNS = (
    "options, sizes, config, ms, device, source, lends, local bytes, checked against, imported, "
    "typedefs, label, sizes checked, scalars checked, checked on, proofs"
)
_END = row(None, None, None, 0, None, None, 0, 0, *[None] * 8)
_IDENTITY = ("name", "vendor", "architecture", "type", "backend")


def _listed(values: str | Mapping[str, Any] | None) -> str | None:
    if values is None:
        return None
    return listing(json.loads(values) if isinstance(values, str) else values)


def _aliases(typedefs: str | Mapping[str, str]) -> dict[str, str]:
    """The header has no use for a struct's layout."""
    stored = json.loads(typedefs) if isinstance(typedefs, str) else typedefs
    return {name: "" if meaning.startswith(STRUCT) else meaning for name, meaning in stored.items()}


def _has_struct(plan: Plan, aliases: Mapping[str, str]) -> bool:
    unknown = {name.removeprefix("struct ") for name, meaning in aliases.items() if not meaning}
    stated = any("type" in d.settings for d in plan.of(*BUFFER_ROLES))  # it may be that buffer's
    return bool(unknown - set(plan.names("type"))) and not stated


class KernelTables:
    """`c` has the declarations, and `address` is that of the `wb_kernel`."""

    def __init__(self, request: Request, catalogue: Catalogue, name: str) -> None:
        self.c = Declarations()
        self.checks = Checks(self.c, catalogue, name)
        #: The drivers that its sources build for.
        self.backends: set[str] = set()
        #: How many winners it has, and how many of them were not checked here.
        self.count = self.imported = 0
        #: Whether a parameter is sure to be a struct that no directive gives a type.
        self.structs = False
        self._request, self._catalogue, self._name = request, catalogue, name
        self._sources: dict[object, Code] = {}
        self._places: dict[Device, Code] = {}
        self._bases: dict[str, BuiltIn] = {}
        self._configs: set[str | None] = set()
        self._has_table = False
        self._devices = {r["id"]: Device.stored(r) for r in catalogue.rows("SELECT * FROM devices")}
        if entries := catalogue.entries(name):
            source = self._source(entries.plan, "")
            views = [row(source, None, self._table("none", []))] * 3
            winners = list(self._imported(entries, source))
        else:
            views = [self._view(backend) for backend in ("", *BACKENDS)]
            winners = list(self._own())
        end = row(None, None, None, 0, None, None, None, 0, 0, 0, 0, None, None)
        columns = (
            "options, test, threshold, below, above, device, range, imported, shipped, defaults"
        )
        tables = (
            self._table("winners", winners),
            self._table("shipped", list(self._shipped())),
            self._table("types", list(self._types())),
            self.c.table("wbi_rule", "rules", list(self._rules()), end, columns),
            self.checks.shipped_cases if self._bases else None,
            self.checks.failures(self._may_serve),
        )
        self.address = self.c.one("wb_kernel", "kernel", row(name, *views, *tables))

    def _table(self, label: str, rows: list[Code]) -> Code:
        return self.c.table(
            "wbi_entry", label if rows else "none", rows, _END, _COLUMNS * bool(rows)
        )

    def _source(self, plan: Plan, source_hash: str) -> Code:
        """The catalogue keeps each of its plans, so their ids tell them apart."""
        if (key := (id(plan), source_hash)) not in self._sources:
            self._sources[key] = declare_source(self.c, self._name, plan, source_hash)
            self.backends.update(plan.backends if plan.code else ())
        return self._sources[key]

    def _place(self, device: Device) -> Code:
        if device.backend not in ("", *BACKENDS):
            raise InputError(
                f"{self._name} was tuned through {device.backend}, which the C header can't use. "
                f"{other_format(device.backend in OWN_DRIVERS)}, "
                "or choose other winners with --device."
            )
        if device not in self._places:
            fields = row(*(getattr(device, key) for key in _IDENTITY), listing(device.limits))
            comment = f"Driver: {device.driver}" * bool(device.driver)
            label = f"on {device.backend} {device}"
            self._places[device] = self.c.one("wb_device", label, fields, comment)
        return self._places[device]

    def _entry(self, stored: Mapping[str, Any], device: Device, source: Code | None = None) -> Code:
        """`source` is given for another tool's entry, which no check has seen."""
        checks: Sequence[Cell] = [None] * 4
        if source is None:
            own = self._catalogue.sources[stored["source_id"]]
            source, checks = self._source(own.plan, own.hash), self._checked(stored, device, own)
        self._configs.add(_listed(stored.get("config")))
        return row(
            *(_listed(stored.get(key, {})) for key in ("options", "sizes", "config")),
            stored.get("time_ms") or 0,
            self._place(device),
            source,
            stored.get("serves_nearby", 0),
            stored["local_bytes"],
            stored["checked_against"],
            stored.get("imported"),
            listing(_aliases(stored["typedefs"])),
            stored.get("label"),
            *checks,
        )

    def _checked(self, stored: Mapping[str, Any], device: Device, source: Source) -> list[Cell]:
        coverage = Coverage.of(stored)
        return [
            listing(coverage.sizes) if coverage else None,
            self.checks.bounds(source.plan, coverage) if coverage else None,
            self.checks.checkers(device, coverage),
            self.checks.cases(source, coverage),
        ]

    def _may_serve(self, config: str) -> bool:
        """A built-in works out its default, and a table's rule alters one, so either may be any."""
        return bool(self._bases) or self._has_table or _listed(config) in self._configs

    def _serves(self, stored: Any) -> bool:
        return self._catalogue.sources.serves(self._name, stored["source_id"])

    def _wanted(self, device: Device) -> bool:
        """What is for a whole kind of device goes with any device."""
        return not (self._request.device and device.name) or wanted(self._request, device)

    def _winner(
        self, stored: Mapping[str, Any], device: Device, source: Code | None = None
    ) -> list[Code]:
        if not self._wanted(device):
            return []
        self.count += 1
        self.imported += bool(stored.get("imported"))
        return [self._entry(stored, device, source)]

    def _view(self, backend: str) -> Code:
        catalogue = self._catalogue
        try:
            variants = catalogue.variants(self._name, backend)
        except NotFoundError:
            return row(None, None, None)
        if base := catalogue.base(self._name, backend):
            self._bases[base.hash] = base
        current = catalogue.current(self._name, backend)
        first: dict[str, Any] = {}
        for variant in variants:
            first.setdefault(variant["options"], dict(variant))
        rows = [self._entry(v, self._devices[v["device_id"]]) for _, v in sorted(first.items())]
        return row(
            self._source(current.plan, current.hash),
            self._source(base.plan, base.hash) if base else None,
            self._table(f"defaults {backend}", rows),
        )

    def _own(self) -> Iterator[Code]:
        stored_rows = [r for r in self._catalogue.rows(_WINNERS, self._name) if self._serves(r)]
        for source, typedefs in {(r["source_id"], r["typedefs"]) for r in stored_rows}:
            self.structs |= _has_struct(self._catalogue.sources[source].plan, _aliases(typedefs))
        for stored in stored_rows:
            yield from self._winner(dict(stored), self._devices[stored["device_id"]])

    def _imported(self, entries: Entries, source: Code) -> Iterator[Code]:
        for options in entries.variants:
            for stored in entries.rows(options):
                own = {"options": options, "serves_nearby": stored["time_ms"] is not None}
                yield from self._winner(
                    dict(stored) | own, self._devices[stored["device_id"]], source
                )

    def _shipped(self) -> Iterator[Code]:
        for base in self._bases.values() if self._request.shipped is not False else ():
            usable = usable_values(base.plan).items()
            for winner, device in sorted(
                base.all_winners(), key=lambda w: canonical(w[0]["options"])
            ):
                if all(winner["config"][knob] in values for knob, values in usable):
                    yield from self._winner(winner, device)

    def _types(self) -> Iterator[Code]:
        for base in self._bases.values():
            for typed in base.types:
                options, typedefs = listing(typed["options"]), listing(typed["typedefs"])
                yield row(
                    options, None, None, 0, None, None, 0, 0, None, None, typedefs, *[None] * 5
                )

    def _rules(self) -> Iterator[Code]:
        """Those that stand: by options, the measured before the imported, the newest first."""
        query = "SELECT DISTINCT options FROM rules WHERE name = ? ORDER BY options"
        for (options,) in self._catalogue.rows(query, self._name):
            newest: dict[tuple[str, ...], dict[str, Any]] = {}
            for stored in filter(
                self._serves, self._catalogue.rows(rules.QUERY, self._name, options, "")
            ):
                newest.setdefault(
                    (stored["device"], *(stored[k] for k in _IDENTITY[1:])), dict(stored)
                )
            for rule in sorted(newest.values(), key=rules.from_table):
                device = self._devices[rule["device_id"]]
                if rule["threshold"] is not None and self._wanted(device):
                    yield self._rule(rule, device)
        for base in self._bases.values() if self._request.shipped is not False else ():
            yield from (self._rule({**r}, d) for r, d in base.all_rules() if self._wanted(d))

    def _rule(self, rule: dict[str, Any], device: Device) -> Code:
        self._has_table |= rules.from_table(rule)
        defaults = {
            side: self.c.one("wbi_entry", f"{side} {device}", self._entry(rule | entry, device))
            for side, entry in sorted(json.loads(rule["defaults"]).items())
        }
        return row(
            _listed(rule["options"]),
            rule["expression"],
            translate(rule["expression"]),
            rule["threshold"],
            *(_listed(rule[side]) for side in ("below", "above")),
            self._place(device),
            *(
                (-math.inf, math.inf)
                if rule["lowest"] is None
                else (rule["lowest"], rule["highest"])
            ),
            rules.from_table(rule),
            is_shipped(rule),
            *(defaults.get(side) for side in ("below", "above")),
        )
