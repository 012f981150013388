"""Running a search on a recorded space, where every time is known and no device is needed."""

import gzip
import math
import re
import time
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...runtime.errors import InputError
from ...runtime.values import Values, describe, parse_value
from ...template.space import ListedSpace
from ..table import read_table
from .state import SearchState
from .strategy import Prior, Strategy

_RESULT_COLUMNS = ("time_ms", "status")
MAX_CHARACTERS = 64 << 20


class Recorded(NamedTuple):
    config: Values
    time_ms: float | None
    status: str


class Run(NamedTuple):
    seed: int
    trials: list[Recorded]
    #: The processor time that the strategy took, its start included, divided by the trials.
    suggestion_ms: float


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = str(file.read(MAX_CHARACTERS + 1))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Can't read {path} as a recorded space: {reason}.") from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} holds more than the limit of {MAX_CHARACTERS >> 20} MB of text.")
    return text


def _records(path: Path) -> Iterator[Recorded]:
    value = cache(parse_value)
    places: dict[tuple[object, ...], str] = {}
    for place, cells in read_table(str(path), _text(path), _RESULT_COLUMNS):
        config = {name: value(cell) for name, cell in cells.items() if name not in _RESULT_COLUMNS}
        if not config or "time_ms" not in cells:
            raise InputError(f"{path} needs a column for each knob, and one named time_ms.")
        if (first := places.setdefault(tuple(config.values()), place)) != place:
            raise InputError(f"{place}: {describe(config)} is also at {first}. Keep one of them.")
        given = cells["time_ms"]
        status = cells.get("status") or ("ok" if given else "failed")
        if status.lower() != "ok":
            if given and not re.fullmatch(r"[\w -]+", status, re.ASCII):
                raise InputError(f"{place}: The status {status!r} is neither ok nor another word.")
            yield Recorded(config, None, status)
        elif isinstance(time_ms := parse_value(given), str) or time_ms <= 0:
            raise InputError(
                f"{place}: time_ms is {given!r}. Write a positive number such as 1234.5, with no "
                "comma or unit, or give the row a status other than ok."
            )
        else:
            yield Recorded(config, time_ms, "ok")


class Recording:
    """A CSV file, gzipped or not: a column for each knob, `time_ms`, and optionally `status`."""

    def __init__(self, path: Path) -> None:
        records = list(_records(path))
        if not any(record.time_ms for record in records):
            raise InputError(f"{path} has no configuration with a time and the status ok.")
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
        state = SearchState(kind(self.space, seed=seed, evals=evals, priors=priors))
        window: deque[Values] = deque()
        trials: list[Recorded] = []
        while True:
            while len(window) < batch and (config := state.next()) is not None:
                window.append(config)
            if not window:
                return Run(seed, trials, (time.process_time() - start) * 1000 / (len(trials) or 1))
            trials.append(self._records[self.space.key(window.popleft())])
            state.strategy.tell(trials[-1].config, trials[-1].time_ms)
