"""The rows that many others point at: a device's and a source's. One is made only if it is new."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..runtime.devices import Device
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


def source_row(transaction: Session, definition: Definition) -> SourceRow:
    identity = {"hash": definition.hash, "plan": definition.plan.to_json()}
    found = transaction.scalar(select(SourceRow).filter_by(**identity))
    return found or SourceRow(text=definition.text, **identity)
