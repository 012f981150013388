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


def salvage(text: str) -> tuple[dict[str, Any], int] | None:
    """A cache that was never closed, and how many results at its end are incomplete.

    None for any other text, and for a cache that is damaged.
    """
    import jiter

    # A file system may pad what it lost with nulls, and a comma follows even the last result.
    text = re.sub(r",(?=[\s}]*$)", "", text.rstrip("\0").strip())
    try:
        data = jiter.from_json(text.encode(), partial_mode=True)
    except ValueError:
        return None
    if not isinstance(data, dict) or "tune_params_keys" not in data or [*data][-1] != "cache":
        return None
    results = typed(data["cache"], dict, "cache")
    parts = (part for each in results.values() if isinstance(each, dict) for part in each.values())
    if any(isinstance(part, dict) and "time" in part for part in parts):
        return None  # a result has lost its brace, and swallowed those after it
    # jiter keeps a result that was cut, even within a number. Only its brace shows it whole.
    end = text.rfind("}") + 1
    try:
        whole, stop = json.JSONDecoder().raw_decode(text[:end] + "}}")
    except ValueError:  # that brace lies inside the last result
        return data | {"cache": dict([*results.items()][:-1])}, 1
    return None if stop < end else ({"cache": {}} | whole, int(end < len(text)))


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
