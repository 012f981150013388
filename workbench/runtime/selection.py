"""The answer to a lookup."""

import json
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from . import imported as imports
from . import rules
from .coverage import Coverage
from .devices import Device
from .plan import Plan
from .record import Record
from .values import Value, describe


class Selection(Record):
    """A configuration, how well it matches the request, and where it came from."""

    name: str
    config: Mapping[str, Value]
    #: "device", "architecture", "vendor", "type" or "default".
    device_match: str
    #: "exact", "nearest" or "any".
    size_match: str
    options: Mapping[str, Value]
    #: The sizes and the device it was tuned for, and its time there. None for a default.
    tuned_sizes: Mapping[str, Value] | None
    tuned_device: str | None
    time_ms: float | None
    #: What its results were compared with: "expect", "default" for the default's outputs, or
    #: "nothing" if it came from another tool.
    checked_against: str
    source_hash: str = ""
    #: Always false: only the name's current source answers.
    outdated: bool = False
    #: Whether it came with the package, as a built-in's winner or default.
    shipped: bool = False
    #: The crossover rule that chose among its alternatives, if one did.
    rule: Mapping[str, Any] | None = None
    database: str = ""
    #: The format that it was imported from, in which case it was not checked here.
    imported: str | None = None
    _plan: Plan = Plan()
    _typedefs: Mapping[str, str] = {}
    #: Why `db.kernel` won't run it at these sizes, if no check has reached them.
    unchecked: str | None = None
    _coverage: Coverage | None = None
    #: The devices and drivers that have checked it.
    _checkers: Sequence[list[str]] = ()
    _is_built_in: bool = False
    #: Those of the device that it was stored for.
    _limits: Mapping[str, int] = {}

    def to_dict(self) -> dict[str, Any]:
        values = self._asdict().items()
        return {name: dict(v) if isinstance(v, Mapping) else v for name, v in values}

    def __repr__(self) -> str:
        return f"<Selection {self}>"

    def __str__(self) -> str:
        if self.checked_against == "nothing":
            origin = f"for {self.tuned_device} at {describe(self.tuned_sizes or {}) or 'any size'}"
        elif self.tuned_sizes is None:
            origin = "the template's default, not tuned"
        else:
            origin = (
                f"tuned on {self.tuned_device} at {describe(self.tuned_sizes) or 'its one size'}"
            )
        if self.shipped:
            origin += ", shipped with the package"
        if self.imported:
            origin += f", {imports.explained(self.imported)}"
        if self.rule:
            origin += f"; {rules.explained(self.rule)}"
        if self.unchecked:
            origin += f"; db.kernel refuses these sizes, since {self.unchecked}"
        matches = f"device match: {self.device_match}, size match: {self.size_match}"
        return f"{self.name}: {describe(self.config) or 'no knobs'} ({matches}; {origin})"


def from_entries(
    entries: imports.Entries, device: Device, at: Mapping[str, object], database: str
) -> Selection:
    """The answer for a name that has only other tools' entries."""
    (row, device_match, size_match), options = entries.select(device, at)
    return Selection(
        entries.name,
        MappingProxyType(json.loads(row["config"])),
        device_match,
        size_match,
        MappingProxyType(options),
        MappingProxyType(sizes) if (sizes := json.loads(row["sizes"])) else None,
        row["label"],
        row["time_ms"],
        row["checked_against"],
        database=database,
        imported=row["imported"],
        _plan=entries.plan,
    )
