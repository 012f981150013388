"""Running a search on a recorded space, where every time is known and no device is needed."""

import csv
import gzip
import math
import time
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...runtime.errors import InputError
from ...runtime.values import Value, Values, parse_value
from ...template.space import ListedSpace
from .proposals import Proposals
from .strategy import Prior, Strategy

_RESULT_COLUMNS = ("time_ms", "status")


class Recorded(NamedTuple):
    config: Values
    time_ms: float | None
    status: str


class Run(NamedTuple):
    seed: int
    trials: list[Recorded]
    #: The processor time that the strategy took, its start included, divided by the trials.
    suggestion_ms: float


def _records(path: Path) -> Iterator[Recorded]:
    with path.open("rb") as file:
        opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
        lines = csv.reader(file)
        header = next(lines, [])
        knobs = [name for name in header if name not in _RESULT_COLUMNS]
        if "time_ms" not in header or not knobs or len(set(header)) < len(header):
            raise ValueError("its first line must name each knob once, and time_ms")
        values: dict[str, Value] = {}
        for line in filter(None, lines):
            if len(line) != len(header):
                raise ValueError(f"line {lines.line_num} has {len(line)} of {len(header)} fields")
            values |= {text: parse_value(text) for text in line if text not in values}
            cells = dict(zip(header, line, strict=True))
            status = cells.get("status") or ("ok" if cells["time_ms"] else "failed")
            time_ms = values[cells["time_ms"]] if status == "ok" else None
            if isinstance(time_ms, str) or (time_ms is not None and not 0 < time_ms < math.inf):
                raise ValueError(f"line {lines.line_num} is ok, but has no positive time_ms")
            yield Recorded({name: values[cells[name]] for name in knobs}, time_ms, status)


class Recording:
    """A CSV file, gzipped or not: a column for each knob, `time_ms`, and optionally `status`."""

    def __init__(self, path: Path) -> None:
        try:
            records = list(_records(path))
        except (OSError, ValueError, EOFError, csv.Error, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"Can't read {path} as a recorded space: {reason}.") from None
        if not any(record.time_ms for record in records):
            raise InputError(f"{path} has no configuration with a time.")
        self.space = ListedSpace([record.config for record in records])
        self.results: Prior = [(record.config, record.time_ms) for record in records]
        self.optimum_ms = min(record.time_ms for record in records if record.time_ms)
        self._records = {self.space.key(record.config): record for record in records}

    def fraction(self, trials: Sequence[Recorded]) -> float:
        """The optimum's time over the best among `trials`; 0 if all failed."""
        return self.optimum_ms / min((t.time_ms or math.inf for t in trials), default=math.inf)

    def replay(
        self, kind: type[Strategy], seed: int, evals: int, priors: Sequence[Prior], batch: int
    ) -> Run:
        """Search as a study would, with `batch` configurations in flight."""
        start = time.process_time()
        proposals = Proposals(kind(self.space, seed=seed, evals=evals, priors=priors))
        window: deque[Values] = deque()
        trials: list[Recorded] = []
        while True:
            while len(window) < batch and (config := proposals.next()) is not None:
                window.append(config)
            if not window:
                return Run(seed, trials, (time.process_time() - start) * 1000 / (len(trials) or 1))
            trials.append(self._records[self.space.key(window.popleft())])
            proposals.strategy.tell(trials[-1].config, trials[-1].time_ms)
