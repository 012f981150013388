"""What one plain output is held to, and the reference that is computed whole."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .comparison import Bounds, Mask, is_hopeless
from .expectation import Expect
from .fields import Arrays
from .inquiry import Inquiry
from .tolerance import Standard, Tolerance

#: In a picture of more wrong elements than this, the few that have an excuse wouldn't show.
_MOST_EXCUSED = 1 << 20


class Terms(NamedTuple):
    """What is known of an output before `expect` has run."""

    dtype: np.dtype[Any]
    standard: Standard
    #: The inputs' elements for each of its own.
    least_terms: float


class Reference(Protocol):
    """Call its methods with NumPy's floating-point warnings off."""

    standard: Standard

    @property
    def typical(self) -> float: ...

    @property
    def judged_share(self) -> float: ...

    @property
    def nbytes(self) -> int:
        """Roughly what it holds besides its bounds."""

    def bounds(self) -> Bounds:
        """The same object for as long as they haven't widened."""

    def excuse(self, got: NDArray[Any], wrong: Mask, probing: bool) -> None:
        """Clear the elements that are right after all. Unless `probing`, it needn't try hard."""

    def lean(self, got: NDArray[Any]) -> tuple[str, Mask, float] | None:
        """As `Tolerance.lean`, with the exact value of the first element that shows it."""


class WholeReference:
    """Without an `inquiry`, the expected values are another kernel's, and can't be probed."""

    def __init__(self, path: str, tolerance: Tolerance, inquiry: Inquiry | None = None) -> None:
        self._path, self._tolerance, self._inquiry = path, tolerance, inquiry
        self.standard = tolerance.standard
        self.nbytes = 2 * tolerance.expected.nbytes
        self._bounds, self._progress = tolerance.bounds(), inquiry and inquiry.progress

    @property
    def typical(self) -> float:
        return self._tolerance.typical

    @property
    def judged_share(self) -> float:
        return self._tolerance.judged_share

    def bounds(self) -> Bounds:
        if self._inquiry and self._inquiry.progress != self._progress:
            self._bounds, self._progress = self._tolerance.bounds(), self._inquiry.progress
        return self._bounds

    def excuse(self, got: NDArray[Any], wrong: Mask, probing: bool) -> None:
        inquiry, is_stated = self._inquiry, self.standard.usual is None
        if not probing or (is_stated and is_hopeless(got, self._bounds, wrong, self.typical)):
            if np.count_nonzero(wrong) > _MOST_EXCUSED:
                return
            inquiry = None
        suspects = np.flatnonzero(wrong)
        wrong.fill(False)
        if inquiry:
            wrong[inquiry.unexplained(self._path, got, suspects)] = True
        else:
            wrong[self._tolerance.unexplained(got.reshape(-1), suspects)] = True

    def lean(self, got: NDArray[Any]) -> tuple[str, Mask, float] | None:
        found = self._tolerance.lean(got.reshape(-1))
        return found and (*found, self._tolerance.expected[found[1].argmax()])


def whole_references(
    expect: Expect, inputs: Arrays, expected: Arrays, terms_of: Callable[[str], Terms]
) -> Mapping[str, Reference]:
    """From a run of `expect` on the wide `inputs`, which this spoils."""
    tolerances = {path: Tolerance(values, *terms_of(path)) for path, values in expected.items()}
    inquiry = Inquiry(expect, tolerances)
    # Most further cases pass without a survey. The stated one needs it for every trial.
    if any(tolerance.standard.usual is None for tolerance in tolerances.values()):
        inquiry.survey(inputs)
    inputs.clear()
    return {path: WholeReference(path, own, inquiry) for path, own in tolerances.items()}
