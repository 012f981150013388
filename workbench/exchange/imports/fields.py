"""Checks on what a file holds. Each names the place that is wrong."""

import re
import reprlib
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple, TypeVar

from ...runtime.devices import Device, known_vendor
from ...runtime.errors import InputError
from ...runtime.plan import Point
from ...runtime.values import Value, Values, canonical, parse_value
from ...store.entries import Result, Section

T = TypeVar("T")
_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "text", bool: "true or false"}
#: What a name tells of a GPU's vendor.
_GPUS = {"NVIDIA": r"nvidia|geforce|tesla|quadro|titan", "AMD": r"radeon|instinct|^gfx[0-9]"}


class Reading(NamedTuple):
    """What a file holds. A section's name and device are empty where it doesn't say."""

    sections: list[Section]
    #: Sentences for the user.
    notes: tuple[str, ...] = ()


def wrong(what: str, wanted: str, found: object) -> InputError:
    shown = "it is missing" if found is None else f"it is {reprlib.repr(found)}"
    return InputError(f"{what} must be {wanted}, but {shown}.")


def typed(found: object, kind: type[T], what: str) -> T:
    if not isinstance(found, kind):
        raise wrong(what, _KINDS[kind], found)
    return found


def word(found: object, what: str, optional: bool = False) -> str:
    """A name. Drivers pad theirs with spaces or a null."""
    text = typed("" if optional and found is None else found, str, what).strip(" \t\0")
    if not text.isprintable() or not (text or optional):
        raise wrong(what, "a name in printable characters", found)
    return text


def value(found: object, what: str) -> Value:
    """A knob's value. One that is no number or word is kept as its JSON."""
    if isinstance(found, bool):
        return int(found)
    if isinstance(found, str):
        found = parse_value(word(found, what, optional=True))
    if isinstance(found, (int, float)) and not abs(found) < 2**64:
        raise wrong(what, "a number below 2**64, or a word", found)
    return found if isinstance(found, (int, float, str)) else canonical(found)


def values(found: object, what: str) -> Values:
    pairs = typed(found, dict, what).items()
    return {word(key, f"A name in {what}"): value(v, f"{key!r} in {what}") for key, v in pairs}


def size(found: object, what: str) -> Value:
    number = parse_value(found) if isinstance(found, str) else found
    if isinstance(number, bool) or not isinstance(number, (int, float)) or not 0 <= number < 2**63:
        raise wrong(what, "a number from 0 to 2**63", found)
    return int(number) if number == int(number) else number


def is_time(number: float) -> bool:
    """Tuners write zero, -1, NaN or Infinity for a time that they could not take."""
    return 0 < number < 1e300


def timed(config: Values, runs: Sequence[object], what: str, unit: float = 1.0) -> Result:
    """The result with the mean of these times. If one of them can't be true, it is a failure."""
    times = []
    for run in runs:
        if isinstance(run, bool) or not isinstance(run, (int, float)):
            raise wrong(what, "a number", run)
        times.append(run)
    if all(map(is_time, times)) and is_time(mean := unit * fmean(times)):
        return Result(config, "ok", mean)
    return Result(config, "launch_error")


def named_device(name: str) -> Device:
    """A device of which a file gives only the name."""
    for vendor, pattern in _GPUS.items():
        if re.search(pattern, name, re.IGNORECASE):
            return Device(name, vendor, type="GPU")
    return Device(name, known_vendor(name), type="CPU" * ("cpu" in name.lower()))


def searched(name: str, point: Point, device: Device, results: Sequence[Result]) -> Section:
    """The section for a search's results, whose fastest is the one to look up."""
    right = (result for result in results if result.time_ms is not None)
    best = min(right, key=lambda r: (r.time_ms, canonical(r.config)), default=None)
    return Section(name, point, device, best, results)
