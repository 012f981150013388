"""Crossover rules. Rows are only ever added: a device's newest stands."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from ..runtime.devices import Device
from ..runtime.errors import NotFoundError
from ..runtime.expressions import expression
from ..runtime.values import Values, canonical, describe
from ..template.definition import Definition
from .models import DeviceRow, RuleRow, StudyRow, after
from .shared import amend_rule, device_row, source_row, sources_of
from .store import Store
from .winners import Entry


class Rule(NamedTuple):
    """Run `below` where `expression` is less than `threshold`, and `above` elsewhere."""

    expression: str
    threshold: float
    below: Values
    above: Values

    def __str__(self) -> str:
        if not self.threshold:
            return f"{describe(self.above)} at any size"
        test = f"{self.expression} < {self.threshold:.3g}"
        return f"{describe(self.below)} if {test}, else {describe(self.above)}"


def _stamp(transaction: Session, name: str) -> str:
    latest = select(func.max(RuleRow.created_at)).where(RuleRow.name == name)
    return after(transaction.scalar(latest))


def add_rule(
    store: Store,
    definition: Definition,
    options: Values,
    device: Device,
    rule: Rule,
    defaults: Mapping[str, Entry],
    measured: tuple[float, float] | None = None,
) -> None:
    """`defaults` has, by side, the configuration to run where no winner of that side is near.

    The rule holds from the lowest to the highest value of its expression that was `measured`.
    """
    with store.writing() as transaction:
        entries = {
            side: entry.columns(transaction) | {"config": entry.trial.config}
            for side, entry in defaults.items()
        }
        source, where = source_row(transaction, definition), device_row(transaction, device)
        own: dict[str, Any] = {"name": definition.name, "options": options, "defaults": entries}
        own["created_at"] = _stamp(transaction, definition.name)
        own["lowest"], own["highest"] = measured or (None, None)
        transaction.add(RuleRow(**own, **rule._asdict(), source=source, device=where))


def add_table_rules(
    transaction: Session,
    definition: Definition,
    rules: Sequence[tuple[Values, Device, Rule]],
    origin: str,
) -> int:
    """Store an imported table's rules that are new, or that have been withdrawn."""
    devices = {
        device: device_row(transaction, device) for device in dict.fromkeys(r[1] for r in rules)
    }
    source = source_row(transaction, definition)
    transaction.add_all([source, *devices.values()])
    transaction.flush()
    own = {"name": definition.name, "source_id": source.id}
    stored = select(RuleRow.options, RuleRow.device_id, RuleRow.threshold).filter_by(**own)
    known: dict[tuple[str, int], list[float]] = defaultdict(list)
    for options, device_id, threshold in transaction.execute(stored.order_by(RuleRow.id)):
        key = canonical(options), device_id
        known[key] = [] if threshold is None else [*known[key], threshold]
    own |= {"defaults": {}, "imported": origin}
    own["created_at"] = _stamp(transaction, definition.name)
    rows = [
        {**own, **rule._asdict(), "options": options, "device_id": devices[device].id}
        for options, device, rule in rules
        if rule.threshold not in known[canonical(options), devices[device].id]
    ]
    if rows:
        transaction.connection().execute(insert(RuleRow), rows)
    return len(rows)


def newest_rules(transaction: Session, name: str | None, *conditions: Any) -> list[RuleRow]:
    """Each device's newest for its name's source."""
    query = select(RuleRow).join(DeviceRow).where(*conditions).order_by(RuleRow.id)
    sources, newest = sources_of(transaction), {}
    for row in transaction.scalars(query.where(RuleRow.name == (name or RuleRow.name))).all():
        if sources.serves(row.name, row.source_id):
            d = row.device
            key = [row.name, row.options, d.name, d.backend, d.vendor, d.architecture, d.type]
            newest[canonical(key)] = row
    return [newest[key] for key in sorted(newest)]


def standing_rules(transaction: Session, name: str | None, *conditions: Any) -> list[RuleRow]:
    """The same, without those that only withdraw the one before."""
    return [r for r in newest_rules(transaction, name, *conditions) if r.threshold is not None]


def bound_old_rule(store: Store, name: str, options: Values, device: Device) -> None:
    """A rule of format 1 gets the range that was measured, and loses its unchecked defaults."""
    own = DeviceRow.backend == device.backend, DeviceRow.name == device.name
    studies = select(StudyRow.sizes).filter_by(name=name, options=options, strategy="crossover")
    with store.writing() as transaction:
        for row in standing_rules(transaction, name, RuleRow.options == options, *own):
            checked = {side: entry for side, entry in row.defaults.items() if entry.get("coverage")}
            if row.lowest is not None or checked == row.defaults:
                continue
            measured = transaction.scalars(studies.filter_by(source_id=row.source_id))
            values = [expression(row.expression)(sizes) for sizes in measured]
            ends = {"lowest": min(values, default=None), "highest": max(values, default=None)}
            stamp = _stamp(transaction, name)
            amend_rule(transaction, row, **ends, defaults=checked, created_at=stamp)


def withdraw_rule(store: Store, name: str, options: Values, device: Device) -> Rule:
    """Leave a device without a rule of its own, and return the one that it had.

    If it has none, an imported table is withdrawn, for all devices and options.
    """
    own = DeviceRow.backend == device.backend, DeviceRow.name == device.name
    with store.writing() as transaction:
        rows = standing_rules(transaction, name, RuleRow.options == options, *own)
        if not rows:
            tables = standing_rules(transaction, name, DeviceRow.backend == "")
            rows = [row for row in tables if row.imported]
            rows.sort(key=lambda row: (row.options != options, bool(row.device.vendor)))
        if not rows:
            at = f" with {describe(options)}" if options else ""
            raise NotFoundError(f"{store.path} has no rule for '{name}'{at} on {device}.")
        kept = ("name", "options", "source_id", "device_id", "expression", "below", "above")
        stamp = _stamp(transaction, name)
        for row in rows:
            columns = {key: getattr(row, key) for key in kept}
            transaction.add(RuleRow(**columns, defaults={}, created_at=stamp))
        return Rule(rows[0].expression, rows[0].threshold or 0, rows[0].below, rows[0].above)
