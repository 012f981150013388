"""The auto-tuning community's T4 results. The format itself names no kernel or problem."""

from collections import defaultdict
from typing import Any

from ...runtime.devices import TYPES, Device, normal_vendor
from ...runtime.errors import InputError
from ...runtime.plan import Point
from ...store.entries import Result, Section
from . import fields
from .fields import Reading, typed
from .kernel_tuner import FAILURES

_STATUSES = {
    "correct": "ok",
    "timeout": "timeout",
    "compile": "compile_error",
    "runtime": "launch_error",
    "correctness": "wrong",
    "constraints": "invalid",
}
#: Milliseconds in each unit. Published files have the misspelling.
_UNITS = {
    **dict.fromkeys(("s", "seconds"), 1e3),
    **dict.fromkeys(("ms", "milliseconds", "miliseconds"), 1.0),
    **dict.fromkeys(("us", "µs", "microseconds"), 1e-3),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-6),
}


def _milliseconds(unit: object, what: str) -> float:
    if not isinstance(unit, str) or unit.lower() not in _UNITS:
        raise fields.wrong(what, "s, ms, us or ns", unit)
    return _UNITS[unit.lower()]


def _result(entry: dict[str, Any], what: str, unit: float) -> Result:
    config = fields.values(entry.get("configuration"), f"{what}.configuration")
    if not isinstance(word := entry.get("invalidity"), str) or word not in _STATUSES:
        raise fields.wrong(f"{what}.invalidity", f"one of {', '.join(_STATUSES)}", word)
    if word != "correct":
        return Result(config, _STATUSES[word])
    if entry.get("correctness") == 0:
        return Result(config, "wrong")
    for one in typed(entry.get("measurements", []), list, f"{what}.measurements"):
        if typed(one, dict, f"Each of {what}.measurements").get("name") in ("time", "runtime"):
            if (time := one.get("value")) in list(FAILURES):
                return Result(config, FAILURES[str(time)])
            own = _milliseconds(one["unit"], f"The unit in {what}") if one.get("unit") else unit
            runs = time if isinstance(time, list) and time else [time]
            return fields.timed(config, runs, f"The time of {what}", own)
    times = typed(entry.get("times", {}), dict, f"{what}.times")
    runs = typed(times.get("runtimes", []), list, f"{what}.times.runtimes")
    return fields.timed(config, runs, f"The time of {what}", unit) if runs else Result(config)


def _subject(problem: object, what: str) -> tuple[str, Point, Device]:
    """What the workbench's own T4 files say in their metadata."""
    problem = typed(problem, dict, what)
    name, device, vendor, architecture, kind = (
        fields.word(problem.get(key), f"{what}.{key}", optional=True)
        for key in ("name", "device", "vendor", "architecture", "type")
    )
    if kind not in ("", *TYPES):
        raise fields.wrong(f"{what}.type", " or ".join(TYPES), kind)
    sizes = fields.values(problem.get("sizes", {}), f"{what}.sizes")
    point = Point(
        fields.values(problem.get("options", {}), f"{what}.options"),
        {key: fields.size(size, f"{what}.sizes.{key}") for key, size in sizes.items()},
    )
    return name, point, Device(device, normal_vendor(vendor), architecture, kind)


def _subjects(metadata: dict[str, Any]) -> list[tuple[str, Point, Device]]:
    if "problems" in metadata:
        problems = typed(metadata["problems"], list, "metadata.problems")
        return [_subject(one, f"metadata.problems[{n}]") for n, one in enumerate(problems)]
    name = _stated(metadata, "compute", "device")
    device = fields.named_device(fields.word(name, "The device in metadata", optional=True))
    return [("", Point({}, {}), device)]


def _stated(metadata: dict[str, Any], group: str, key: str) -> object:
    """Version 1.1 moved the metadata into groups."""
    return typed(metadata.get(group, {}), dict, f"metadata.{group}").get(key, metadata.get(key))


def read(data: dict[str, Any]) -> Reading:
    if not str(version := data.get("schema_version", "1")).startswith(("0", "1")):
        raise InputError(f"It is of T4's version {version!r}, and this release reads version 1.")
    metadata = typed(data.get("metadata", {}), dict, "metadata")
    unit = _milliseconds(_stated(metadata, "session", "timeunit") or "ms", "The timeunit")
    subjects = _subjects(metadata)
    results: dict[int, list[Result]] = defaultdict(list)
    winners: dict[int, Result] = {}
    untimed = 0
    for place, entry in enumerate(typed(data["results"], list, "results")):
        entry = typed(entry, dict, what := f"results[{place}]")
        number = entry.get("problem", 0) if "problems" in metadata else 0
        if type(number) is not int or not 0 <= number < len(subjects):
            raise fields.wrong(f"{what}.problem", "an index of metadata.problems", number)
        result = _result(entry, what, unit)
        if won := entry.get("winner") is True and result.status == "ok":
            winners[number] = result  # without a time, it was a row of a table
        if result.status != "ok" or result.time_ms is not None:
            results[number].append(result)
        elif not won:
            untimed += 1
    sections: list[Section] = []
    for number in sorted({*results, *winners}):
        section = fields.searched(*subjects[number], results[number])
        sections.append(section._replace(best=winners.get(number, section.best)))
    if untimed and not sections:
        raise InputError("None of its results has a measurement named 'time', or runtimes.")
    notes = [f"{untimed} results have no time, and were left out."] if untimed else []
    return Reading(sections, tuple(notes))
