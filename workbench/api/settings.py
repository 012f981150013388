"""What a user asks of a search, checked before anything runs."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..tuning.search import Strategy
from ..tuning.workers.worker import Timeouts

#: The budget of a study that was given none.
DEFAULT_EVALS = 200


def _number(value: Any) -> Any:
    """Python's own number for one of NumPy's, such as a loop over `np.arange` gives."""
    return value.item() if isinstance(value, np.number) else value


def whole(name: str, value: object, least: int) -> int:
    if not isinstance(number := _number(value), int) or not least <= number < 2**63:
        raise InputError(f"{name} must be a whole number from {least} up, not {number!r}.")
    return number


@dataclass
class Settings:
    evals: int | None
    seconds: float | None
    strategy: type[Strategy]
    seed: int
    timeouts: Timeouts
    db: str | os.PathLike[str] | None
    fresh: bool = False
    promote: bool = True

    def __post_init__(self) -> None:
        self.seed, self.seconds = whole("A seed", self.seed, 0), _number(self.seconds)
        if self.evals is not None:
            self.evals = whole("evals", self.evals, 1)
        if not (
            self.seconds is None or (isinstance(self.seconds, int | float) and self.seconds > 0)
        ):
            raise InputError(f"seconds must be a positive number, not {self.seconds!r}.")
