"""Reading the runtime's log of the problems that it had no exact winner for."""

import json
import warnings
from pathlib import Path
from typing import NamedTuple

from ...runtime.errors import InputError, NotFoundError, suggest
from ...runtime.values import Values


class Miss(NamedTuple):
    name: str
    #: Empty where the lookup only described a device.
    device: str
    backend: str
    values: Values


def _miss(line: bytes) -> Miss | None:
    try:
        item = json.loads(line)
        texts = [item[key] for key in ("name", "device", "backend")]
        if all(isinstance(text, str) for text in texts):
            return Miss(texts[0], texts[1], texts[2], {**item["options"], **item["sizes"]})
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    return None


def read_misses(path: Path) -> list[Miss]:
    """A line that was cut off, by a full disk say, costs only a warning."""
    try:
        lines = path.expanduser().read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    read = {n: _miss(line) for n, line in enumerate(lines, 1) if line.strip()}
    damaged = [number for number, miss in read.items() if miss is None]
    if damaged and len(damaged) == len(read):
        raise InputError(f"{path} is not a log of misses. Database(misses=…) writes one.")
    if damaged:
        warnings.warn(
            f"{path}: skipped {len(damaged)} damaged, from line {damaged[0]}.", stacklevel=2
        )
    return [miss for miss in read.values() if miss]


def missed_shapes(path: Path, name: str, shapes: object) -> list[Values]:
    if shapes is not None:
        raise InputError("Give either shapes or misses, not both.")
    misses = read_misses(path)
    if not (own := [miss.values for miss in misses if miss.name == name]):
        raise NotFoundError(
            f"{path} has no misses of '{name}'. {suggest(name, (m.name for m in misses))}"
        )
    return own
