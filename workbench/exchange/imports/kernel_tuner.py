"""Kernel Tuner's cache files. It appends a line for each result and closes the JSON at the end."""

import json
import re
from typing import Any

from ...runtime.errors import InputError
from ...runtime.plan import Point
from ...runtime.values import Values
from ...store.entries import Result
from . import fields
from .fields import Reading, typed

#: What it writes in place of a time.
FAILURES = {
    "InvalidConfig": "invalid",
    "CompilationFailedConfig": "compile_error",
    "RuntimeFailedConfig": "launch_error",
    "ErrorConfig": "launch_error",
}
#: Its early releases wrote this time for a failure.
_FAILED_MS = 1e20
_CACHE = re.compile(r'"cache"\s*:\s*\{')
_GAP = re.compile(r"[\s,:]*")


def salvage(text: str) -> tuple[dict[str, Any], int] | None:
    """A cache that was never closed, and how many results at its end are incomplete.

    None for any other text, and for a cache that is damaged before its last result.
    """
    if not (opening := _CACHE.search(text)):
        return None
    decoder, place = json.JSONDecoder(), opening.end()
    text = text.rstrip("\0 \t\n")  # a file system may pad what it lost with nulls

    def item(start: int) -> tuple[Any, int]:
        gap = _GAP.match(text, start)
        return decoder.raw_decode(text, gap.end() if gap else start)

    try:
        data = json.loads(f"{text[:place]}}}}}")
    except ValueError:
        return None
    if "tune_params_keys" not in data or "cache" not in data:
        return None
    while text[place : place + 200].strip(", \t\n}"):
        try:
            key, middle = item(place)
            data["cache"][str(key)], place = item(middle)
        except ValueError:
            rest = text[place:]
            return None if re.search(r'\}\s*,\s*"[^"\n]*"\s*:\s*\{|\}\s*\}$', rest) else (data, 1)
    return None if text[place:].strip(", \t\n}") else (data, 0)


def _sizes(problem_size: object) -> Values:
    """Its problem size is the extent of the grid. A part may be an expression, which is no size."""
    parts = problem_size if isinstance(problem_size, list) else [problem_size]
    return {
        name: fields.size(part, "problem_size")
        for name, part in zip("xyz", parts, strict=False)
        if isinstance(part, (int, float))
    }


def _result(key: str, entry: object, knobs: list[str]) -> Result:
    what = f"the result {key!r}"
    entry = typed(entry, dict, what.capitalize())
    if missing := [knob for knob in knobs if knob not in entry]:
        raise InputError(f"The result {key!r} has no value for {missing[0]}.")
    config = fields.values({knob: entry[knob] for knob in knobs}, what)
    words = (v for name, v in entry.items() if isinstance(v, str) and name not in knobs)
    if failure := next((FAILURES[word] for word in words if word in FAILURES), None):
        return Result(config, failure)
    time = entry.get("time")
    if "__error__" in entry or time == _FAILED_MS:
        return Result(config, "launch_error")
    return fields.timed(config, [time], f"The time of {what}")


def read(data: dict[str, Any]) -> Reading:
    keys = typed(data.get("tune_params_keys"), list, "tune_params_keys")
    knobs = [typed(key, str, "Each of tune_params_keys") for key in keys]
    results = [_result(*item, knobs) for item in typed(data["cache"], dict, "cache").items()]
    name = fields.word(data.get("kernel_name"), "kernel_name", optional=True)
    device = fields.named_device(fields.word(data.get("device_name"), "device_name", optional=True))
    section = fields.searched(name, Point({}, _sizes(data.get("problem_size"))), device, results)
    notes = []
    if (objective := data.get("objective", "time")) != "time":
        notes.append(f"It was tuned for {objective!r}. Its results are ranked by time here.")
    return Reading([section] if results else [], tuple(notes))
