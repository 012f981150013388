"""Races between programs, and accesses out of bounds, as the interpreter can see them.

Programs run one by one there, so a race never spoils a result. It shows in who touched what.
"""

import json
import sys
import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...languages.protocols import CODE_NAME
from .accesses import Accesses

#: Before each report's JSON, on standard error.
MARK = "wb_hazard: "
_NOBODY = -1
_CLASHES = {
    "read": ("write", "atomic"),
    "write": ("write", "read", "atomic"),
    "atomic": ("write", "read"),
}


def _line() -> int:
    stack = traceback.walk_stack(None)
    return next((line for frame, line in stack if frame.f_code.co_filename == CODE_NAME), 0)


def _disagree(offsets: Any, values: Any) -> bool:
    """Whether one store gives a place several values. The interpreter would keep the last."""
    order = np.argsort(offsets, kind="stable")
    places, bits = offsets[order], values[order].view(f"u{values.itemsize}")
    return bool(((places[1:] == places[:-1]) & (bits[1:] != bits[:-1])).any())


class Hazards(Accesses):
    def __init__(self, memory: Mapping[str, NDArray[np.uint8]], may_wait: bool) -> None:
        super().__init__(memory, may_wait)
        self._program, self._has_atomics = 0, False
        #: For each buffer and kind of access, the first program at each byte, and its line.
        self._seen: dict[tuple[str, str], NDArray[np.int32]] = {}
        self._found: dict[object, dict[str, Any]] = {}

    def begin(self, program: int) -> None:
        self._program = program

    def note(self, how: str, addresses: NDArray[np.uint64], width: int, values: Any) -> None:
        self._has_atomics |= how == "atomic"
        name, line = self.nearest(int(addresses[0]))[0], _line()
        data = self.memory[name]
        offsets = addresses.astype(np.int64) - data.ctypes.data
        if (outside := (offsets < 0) | (offsets > data.nbytes - width)).any():
            index, count = int(offsets[outside][0]) // width, data.nbytes // width
            what = f"{how.capitalize()} of {name}[{index}], outside its {count:,} elements"
            self._report("access", what, (line, f"program {self._program}"))
        else:
            self._compare(name, how, offsets, values, line)
        super().note(how, addresses, width, values)

    def _compare(self, name: str, how: str, offsets: Any, values: Any, line: int) -> None:
        data = self.memory[name]
        if how == "write" and _disagree(offsets, values):
            side = line, f"write, several elements of program {self._program}"
            self._report("race", f"Write-write data race on {name}", side)
        for kind in _CLASHES[how]:
            if (seen := self._seen.get((name, kind))) is None:
                continue
            clashes = ~np.isin(seen[0, offsets], (_NOBODY, self._program))
            if kind == how and clashes.any():  # two that write the same do no harm
                new = np.ascontiguousarray(values).view(np.uint8).reshape(len(offsets), -1)
                clashes &= (data[offsets[:, None] + np.arange(new.shape[1])] != new).any(axis=1)
            if clashes.any():
                other, earlier = seen[:, offsets[clashes][0]].tolist()
                sides = (
                    (earlier, f"{kind}, program {other}"),
                    (line, f"{how}, program {self._program}"),
                )
                self._report("race", f"{kind.capitalize()}-{how} data race on {name}", *sides)
        if (name, how) not in self._seen:
            self._seen[name, how] = np.full((2, data.nbytes), _NOBODY, np.int32)
        own = self._seen[name, how]
        own[:, offsets[own[0, offsets] == _NOBODY]] = [[self._program], [line]]

    def _report(self, kind: str, message: str, *sides: tuple[int, str]) -> None:
        report = {"kind": kind, "message": message, "sides": sides, "count": 0}
        self._found.setdefault((kind, *(line for line, _ in sides)), report)["count"] += 1

    def end(self, kernel: str) -> None:
        """Atomics may have made a lock, and then nothing here tells a race from a turn."""
        for report in self._found.values():
            is_unclear = self._has_atomics and self.may_wait and len(report["sides"]) > 1
            more = {"kernel": kernel} | ({"kind": "unclear"} if is_unclear else {})
            print(MARK + json.dumps(report | more), file=sys.stderr, flush=True)
