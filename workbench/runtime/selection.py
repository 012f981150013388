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
    """A lookup's answer: a configuration, how well it matches, and where it came from.

    Attributes:
        name: The kernel's name.
        config: Each knob's value.
        device_match: What its device has in common with yours: "device", "architecture", "vendor"
            or "type". It is "default" for the template's default.
        size_match: "exact", "nearest" or "any".
        options: Each option's value.
        tuned_sizes, tuned_device, time_ms: The sizes and the device that it was tuned for, and its
            time there. They are None for a default.
        checked_against: What its results were compared with: "expect", "default" for the default
            configuration's outputs, or "nothing" if it came from another tool.
        source_hash: The hash of the text that it was tuned with.
        outdated: Always False, since only the name's current source answers.
        shipped: Whether it came with the package, as a built-in's winner or default.
        rule: The crossover rule that chose between alternatives, or None.
        database: The file that answered.
        imported: The format that it was imported from, in which case it was not checked here.
            Otherwise it is None.
        unchecked: None, or why a `Kernel` refuses to run it at these sizes, which no check has
            reached.

    Example:
        >>> selection = db.lookup("twice", n=1024)
        >>> selection.device_match, selection.size_match
        ('device', 'exact')
    """

    name: str
    config: Mapping[str, Value]
    device_match: str
    size_match: str
    options: Mapping[str, Value]
    tuned_sizes: Mapping[str, Value] | None
    tuned_device: str | None
    time_ms: float | None
    checked_against: str
    source_hash: str = ""
    outdated: bool = False
    shipped: bool = False
    rule: Mapping[str, Any] | None = None
    database: str = ""
    imported: str | None = None
    _plan: Plan = Plan()
    _typedefs: Mapping[str, str] = {}
    unchecked: str | None = None
    _coverage: Coverage | None = None
    #: The devices and drivers that have checked it.
    _checkers: Sequence[list[str]] = ()
    _is_built_in: bool = False
    #: Those of the device that it was stored for.
    _limits: Mapping[str, int] = {}

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as plain data for JSON.

        Example:
            >>> db.lookup("twice", n=1000).to_dict()["tuned_sizes"]
            {'n': 1024}
        """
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
    (row, device_match, size_match, _), options = entries.select(device, at)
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
