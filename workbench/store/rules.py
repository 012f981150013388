"""Crossover rules. Rows are only ever added: a device's newest stands."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import select

from ..runtime.devices import Device
from ..runtime.errors import NotFoundError
from ..runtime.values import Values, describe
from ..template.definition import Definition
from .models import DeviceRow, RuleRow
from .store import Store
from .trials import _device_row, _source_row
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


def add_rule(
    store: Store,
    definition: Definition,
    options: Values,
    device: Device,
    rule: Rule,
    defaults: Mapping[str, Entry],
) -> None:
    """`defaults` has, by side, the configuration to run where no winner of that side is near."""
    entries = {side: e.columns() | {"config": e.trial.config} for side, e in defaults.items()}
    with store.writing() as transaction:
        source, where = _source_row(transaction, definition), _device_row(transaction, device)
        own = {"name": definition.name, "options": options, "defaults": entries}
        transaction.add(RuleRow(**own, **rule._asdict(), source=source, device=where))


def withdraw_rule(store: Store, name: str, options: Values, device: Device) -> Rule:
    """Leave a device without a rule of its own, and return the one that it had."""
    query = (
        select(RuleRow)
        .filter_by(name=name, options=options)
        .join(DeviceRow)
        .where(DeviceRow.backend == device.backend, DeviceRow.name == device.name)
        .order_by(RuleRow.id.desc())
    )
    with store.writing() as transaction:
        row = transaction.scalar(query)
        if row is None or row.threshold is None:
            at = f" with {describe(options)}" if options else ""
            raise NotFoundError(f"{store.path} has no rule for '{name}'{at} on {device}.")
        kept = ("name", "options", "source_id", "device_id", "expression", "below", "above")
        transaction.add(RuleRow(**{key: getattr(row, key) for key in kept}, defaults={}))
        return Rule(row.expression, row.threshold, row.below, row.above)
