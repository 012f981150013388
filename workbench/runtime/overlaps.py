"""Arrays of one call that share memory. A kernel was checked only on separate ones."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from .arguments import Executable
from .backends.protocols import DeviceArray
from .errors import InputError
from .slices import last_gap

#: Two names. They overlap if the second's address less the first's lies between the numbers.
Pair = tuple[str, str, int, int]


def pairs_to_watch(executable: Executable, names: list[str]) -> list[Pair]:
    """For the quick test that each call makes of these device arrays."""
    buffers = executable.bound.buffers
    return [
        (a, b, -executable.nbytes(b), executable.nbytes(a))
        for a, b in combinations(names, 2)
        if not buffers[a].role == buffers[b].role == "in"
    ]


def _refusal(one: str, other: str) -> InputError:
    which = f"The outputs '{one}' and '{other}'" if one != other else f"The arrays of '{one}'"
    return InputError(f"{which} share memory. Give each its own.")


def _span(executable: Executable, name: str, view: DeviceArray) -> int:
    return executable.nbytes(name) - last_gap(view)


def _ranges(executable: Executable, name: str, view: DeviceArray) -> Iterator[tuple[int, int, str]]:
    starts = view.address if isinstance(view.address, tuple) else (view.address,)
    length = _span(executable, name, view) // len(starts)
    return ((start, start + length, name) for start in starts)


def overwritten_inputs(
    executable: Executable, views: Mapping[str, DeviceArray], arrays: Mapping[str, Any]
) -> dict[str, int]:
    """The bytes of each input on the device that needs a copy. Outputs that overlap are refused."""
    written = [name for name in views if executable.bound.buffers[name].role != "in"]
    for one, other in combinations([name for name in written if views[name].memory is None], 2):
        if np.shares_memory(arrays[one], arrays[other]):
            raise _refusal(one, other)
    found = set()
    on_device = {name: view for name, view in views.items() if view.memory is not None}
    ends: dict[str, int] = {}
    for start, end, name in sorted(
        r for n, v in on_device.items() for r in _ranges(executable, n, v)
    ):
        for other in [other for other, reach in ends.items() if reach > start]:
            if name in written and other in written:
                raise _refusal(other, name)
            if name in written or other in written:
                found.add(other if name in written else name)
        ends[name] = max(end, ends.get(name, end))
    return {name: _span(executable, name, views[name]) for name in found}
