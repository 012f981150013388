"""The closer look at elements that lie outside their bounds: a search for their excuse."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .expectation import Expect
from .probes import Probes
from .tolerance import Indices, Tolerance

_MOST_ROUNDS = 24
#: The search for an excuse ends once the wrong elements times the fruitless rounds reach this.
_PATIENCE = 8


class Inquiry:
    """Call its methods with NumPy's floating-point warnings off."""

    def __init__(self, expect: Expect, tolerances: Mapping[str, Tolerance], axis: int = 0) -> None:
        """The results' first axis is this one of those that `expect` itself works on."""
        self._axis = axis
        self._expect, self._tolerances = expect, tolerances
        self._probes = Probes(expect, tolerances)
        self._is_surveyed, self._rounds, self._has_excused = False, 0, False

    @property
    def progress(self) -> int:
        """It grows whenever the tolerances may have."""
        return self._is_surveyed + self._rounds

    def survey(self, inputs: Mapping[str, NDArray[Any]] | None = None) -> None:
        """Once only. It spoils the wide `inputs`."""
        if not self._is_surveyed:
            self._is_surveyed = True
            self._probes.survey(dict(inputs or self._expect.inputs()))

    def unexplained(self, path: str, got: NDArray[Any], suspects: Indices) -> Indices:
        """Those of these elements for which no excuse can be found."""
        tolerance, flat, probes = self._tolerances[path], got.reshape(-1), self._probes
        left = tolerance.unexplained(flat, suspects)
        if left.size and not self._is_surveyed:
            self.survey()
            left = tolerance.unexplained(flat, left)
        if left.size and probes.has_ties:
            probes.ties(np.moveaxis(got, 0, self._axis))
            left = tolerance.unexplained(flat, left)
        # The rounds that earlier kernels had are this one's too.
        is_promising = self._has_excused or left.size < 0.75 * suspects.size
        fruitless = 0 if is_promising else self._rounds
        while left.size and fruitless * left.size < _PATIENCE and self._rounds < _MOST_ROUNDS:
            before, left = left.size, self._round(path, got, left)
            fruitless = fruitless + 1 if left.size > 0.75 * before else 0
            self._has_excused |= not left.size
        # A tie may move elements that no draw happened to show.
        return left[:0] if tolerance.standard.lenient and left.size <= 2 * tolerance.tied else left

    def _round(self, path: str, got: NDArray[Any], left: Indices) -> Indices:
        probes, flat, turn = self._probes, got.reshape(-1), self._rounds
        self._rounds += 1
        steps: list[Callable[[], None]] = [
            probes.other_roundings,
            lambda: probes.long_sums(path, flat, left),
            probes.slopes,
            lambda: probes.roundings(turn),
            lambda: probes.ties(None if turn else np.moveaxis(got, 0, self._axis)),
        ]
        for probe in steps if turn else [*steps, probes.other_widths]:
            probe()
            if not (left := self._tolerances[path].unexplained(flat, left)).size:
                break
        return left
