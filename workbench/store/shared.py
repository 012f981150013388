"""The rows that many others point at: a device's and a source's. One is made only if it is new."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..runtime.devices import Device
from ..runtime.plan import Directive, Plan
from ..template.definition import Definition
from .models import DeviceRow, SourceRow


def device_row(transaction: Session, device: Device) -> DeviceRow:
    identity = {"backend": device.backend, "name": device.name, "driver": device.driver}
    if not (device.name and device.backend):  # a whole kind of device, or one that a file names
        identity |= {key: getattr(device, key) for key in ("vendor", "architecture", "type")}
    found = transaction.scalar(select(DeviceRow).filter_by(**identity))
    return found or DeviceRow(
        **{key: value for key, value in device._asdict().items() if key != "address"}
    )


def _source_row(transaction: Session, source_hash: str, text: str, plan: Plan) -> SourceRow:
    identity = {"hash": source_hash, "plan": plan.to_json()}
    found = transaction.scalar(select(SourceRow).filter_by(**identity))
    return found or SourceRow(text=text, **identity)


def source_row(transaction: Session, definition: Definition) -> SourceRow:
    return _source_row(transaction, definition.hash, definition.text, definition.plan)


def restricted_source(transaction: Session, source: SourceRow, scalars: Sequence[str]) -> SourceRow:
    """The same source with a plan that requires these arguments to have their defaults.

    The runtime, a bundle and a header all obey a plan, and so all refuse other values.
    """
    plan = Plan.from_json(source.plan)
    because = {"because": "The stored winner was found wrong for other values."}
    added = (
        Directive("require", "", (f"{d.name} == ({d.values[0]})",), because, d.condition, d.where)
        for d in plan.of("arg")
        if d.name in scalars
    )
    directives = (*plan.directives, *added)
    restricted = Plan(
        plan.backend, plan.code, plan.origins, directives, plan.constants, plan.macros
    )
    return _source_row(transaction, source.hash, source.text, restricted) if scalars else source
