"""The JSON that CLBlast's tuners write: one kernel, precision, problem and device to a file."""

import re
from typing import Any

from ...runtime.devices import TYPES
from ...runtime.plan import Point
from ...runtime.values import Values, parse_value
from ...store.entries import Result
from ..clblast.families import PRECISIONS, SWITCH_POWERS, device_of, entry_name
from . import fields
from .fields import Reading, typed

#: Arguments that are no sizes.
_SETTINGS = ("alpha", "beta", "from", "to", "step")


def _result(entry: object, what: str, precision: int) -> Result:
    entry = typed(entry, dict, what)
    config = fields.values(entry.get("parameters"), f"{what}.parameters")
    if (own := config.pop("PRECISION", precision)) != precision:
        raise fields.wrong(f"PRECISION in {what}", f"the file's, {precision}", own)
    for name, value in config.items():
        if not isinstance(value, int) or value < 0:
            raise fields.wrong(f"{name} in {what}", "a whole number from 0 up", value)
    return fields.timed(config, [entry.get("time")], f"{what}.time")


def read(data: dict[str, Any]) -> Reading:
    def word(key: str, *older: str) -> str:
        found = next((data[name] for name in (f"clblast_{key}", *older) if name in data), None)
        return fields.word(found, f"clblast_{key}", optional=True)

    # The tuners of Xgemm and Xdot run in stages, and number their files.
    name = entry_name(re.sub(r"_\d+$", "", fields.word(data["kernel_family"], "kernel_family")))
    if data["kernel_family"] == "xdot_2":  # another kernel, whose times don't compare with Xdot's
        name = "XdotEpilogue"
    precision = parse_value(str(data.get("precision")))
    if not isinstance(precision, int) or precision not in PRECISIONS:
        wanted = f"one of {', '.join(map(str, PRECISIONS))}"
        raise fields.wrong("precision", wanted, data.get("precision"))
    device = device_of(
        word("device_name", "device"),
        word("device_vendor", "device_vendor"),
        word("device_architecture"),
        word("device_type", "device_type"),
    )
    if device.type not in ("", *TYPES):
        raise fields.wrong("clblast_device_type", "GPU, CPU or accelerator", device.type)
    sizes: Values = {
        fields.word(key[4:], "The name of an argument"): fields.size(value, key)
        for key, value in data.items()
        if key.startswith("arg_") and key[4:] not in _SETTINGS
    }
    entries = enumerate(typed(data["results"], list, "results"))
    results = [_result(entry, f"results[{place}]", precision) for place, entry in entries]
    section = fields.searched(name, Point({"PRECISION": precision}, sizes), device, results)
    if name in SWITCH_POWERS and section.best:  # its "times" are scores
        section = section._replace(best=Result(section.best.config), results=())
    return Reading([section] if results else [])
