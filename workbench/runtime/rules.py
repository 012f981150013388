"""Crossover rules: which of two alternatives a request is to run, by the size of its problem."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from . import imported
from .devices import LEVELS, Device
from .expressions import expression
from .offers import Offer, Sieve, kinds_of
from .plan import Point
from .shipped import is_shipped
from .values import Values, describe

#: Every rule ever stored for a kernel's options, the newest first.
QUERY = """
    SELECT r.*, d.name AS device, d.backend, d.vendor, d.architecture, d.type, d.limits
    FROM rules r JOIN devices d ON d.id = r.device_id
    WHERE r.name = ? AND r.options = ? AND (? IN ('', d.backend) OR d.backend = '')
    ORDER BY r.id DESC
"""
_CHAIN = [*(level for level, _ in LEVELS), "default"]


class Ruling(NamedTuple):
    """A rule, applied to one request."""

    row: Mapping[str, Any]
    device_match: str
    value: float
    #: "below" or "above".
    side: str
    #: The knobs that the side fixes.
    choice: Values

    def agrees(self, config: Values) -> bool:
        return self.choice.items() <= config.items()

    def governs(self, offer: Offer) -> bool:
        """Whether a winner must agree. One that is better evidence than the rule need not.

        A rule that ships has no say over the user's own.
        """
        if is_shipped(self.row) and not is_shipped(offer.row):
            return False
        steps = _CHAIN.index(offer.device_match) - _CHAIN.index(self.device_match)
        return steps > 0 or (steps == 0 and offer.size_match != "exact")

    def default(self) -> Mapping[str, Any] | None:
        """The side's default configuration in the form of a winner, if one was found right."""
        if (entry := json.loads(self.row["defaults"]).get(self.side)) is None:
            return None
        texts = {key: json.dumps(entry[key]) for key in ("config", "typedefs")}
        return {**self.row, **entry, **texts}

    def to_dict(self) -> dict[str, Any]:
        return {
            "expression": self.row["expression"],
            "threshold": self.row["threshold"],
            "value": self.value,
            "choice": self.choice,
            "device_match": self.device_match,
            "tuned_device": self.row["device"] or None,
            "imported": self.row["imported"],
        }


def _first_match(rows: list[Mapping[str, Any]], device: Device) -> tuple[Mapping[str, Any], str]:
    """At each level, a measured rule comes before a table's."""
    tables = [row for row in rows if from_table(row)]
    measured = [row for row in rows if not from_table(row)]
    for level, known in device.kinships():
        for row in measured:
            own = {key: row["device" if key == "name" else key].lower() for key in known}
            # A rule for a whole vendor is no rule for another vendor's devices of that type.
            narrower = level == "type" and row["vendor"] and not row["device"]
            if own == {key: value.lower() for key, value in known.items()} and not narrower:
                return row, level
        for row in tables:
            if imported.fits(row, level, device, lends=False):
                return row, level
    general = (row for row in measured + tables if imported.own_level(row) == "default")
    return next(general, {}), "default"


def from_table(row: Mapping[str, Any]) -> bool:
    return row["imported"] is not None and not row["backend"]


def is_measured(row: Mapping[str, Any], point: Point) -> bool:
    """Whether the request lies in the range that the rule was measured over, if that is known."""
    if row.get("lowest") is None:
        return True
    return bool(row["lowest"] <= expression(row["expression"])(point.sizes) <= row["highest"])


def ruling(
    rows: Iterable[Any], device: Device, point: Point, serves: Callable[[int], bool]
) -> Ruling | None:
    """What the nearest device's rule says. Only those of a source that `serves` count."""
    newest: dict[tuple[str, ...], Mapping[str, Any]] = {}
    for row in rows:
        if serves(row["source_id"]):
            identity = ("backend", "device", "vendor", "architecture", "type")
            newest.setdefault(tuple(row[key] for key in identity), dict(row))
    standing = [r for r in newest.values() if r["threshold"] is not None and is_measured(r, point)]
    row, level = _first_match(standing, device)
    if not row:
        return None
    value = expression(row["expression"])(point.sizes)
    side = "below" if value < row["threshold"] else "above"
    return Ruling(row, level, value, side, json.loads(row[side]))


def in_order(
    offers: Callable[[], Iterable[Offer]], ruling: Ruling | None, sieve: Sieve
) -> Iterator[tuple[Offer, dict[str, Any] | None]]:
    """What `offers` gives, as a rule ranks it, each with the rule if that chose it.

    Those of the other alternative come last, since a slower answer is better than none.
    """
    if ruling is None:
        yield from ((offer, None) for offer in offers())
        return
    rule = ruling.to_dict()
    for offer in offers():
        row, level = offer.row, offer.device_match
        if not ruling.governs(offer):
            yield offer, None
        elif ruling.agrees(json.loads(row["config"])):
            yield offer, rule
        elif level == "default" and from_table(ruling.row):  # which brings no defaults
            config = json.dumps(json.loads(row["config"]) | ruling.choice)
            yield offer._replace(row={**row, "config": config}), rule
        else:
            sieve.postponed |= kinds_of(row)
    if default := ruling.default():
        yield Offer(default), rule
    sieve.postponed.clear()
    for offer in offers():
        if ruling.governs(offer) and not ruling.agrees(json.loads(offer.row["config"])):
            yield offer._replace(has_rivals=False), None


def explained(rule: Mapping[str, Any]) -> str:
    """`Selection.rule` in words."""
    sign = "<" if rule["value"] < rule["threshold"] else "≥"
    test = f"{rule['expression']} {sign} {rule['threshold']:.3g}"
    origin = f" from {rule['tuned_device']}" if rule["tuned_device"] else ""
    mark = f" ({imported.explained(rule['imported'])})" if rule["imported"] else ""
    return (
        f"{describe(rule['choice'])} {f'as {test}' if rule['threshold'] else 'at any size'}, "
        f"by a rule{origin} with device match: {rule['device_match']}{mark}"
    )
