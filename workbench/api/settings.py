"""What a user asks of a search, checked before anything runs."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..tuning.search import Strategy
from ..tuning.workers.worker import Timeouts

#: The budget of a study that was given none.
DEFAULT_EVALS = 200


def plain(value: Any) -> Any:
    """Python's own number for one of NumPy's, such as a loop over `np.arange` gives."""
    return value.item() if isinstance(value, np.number) else value


def checked_seed(seed: object) -> int:
    seed = plain(seed)
    if not isinstance(seed, int) or not 0 <= seed < 2**63:
        raise InputError(f"A seed must be a whole number from 0 up, not {seed!r}.")
    return seed


@dataclass(frozen=True)
class Settings:
    evals: int | None
    seconds: float | None
    strategy: type[Strategy]
    seed: int
    timeouts: Timeouts
    db: str | os.PathLike[str] | None
    fresh: bool = False
    promote: bool = True

    def checked(self) -> "Settings":
        evals, seconds = plain(self.evals), plain(self.seconds)
        if evals is not None and not (isinstance(evals, int) and evals > 0):
            raise InputError(f"evals must be a whole number from 1 up, not {evals!r}.")
        if seconds is not None and not (isinstance(seconds, (int, float)) and seconds > 0):
            raise InputError(f"seconds must be a positive number, not {seconds!r}.")
        self.timeouts.checked()
        return replace(
            self, evals=DEFAULT_EVALS if evals is seconds is None else evals, seconds=seconds
        )
