"""The checked builds of a configuration, for a winner that must carry its machine code."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...runtime.backends.protocols import Compiled
from ...runtime.errors import DeviceError, InputError
from ...runtime.languages.protocols import GENERAL, Build
from ...runtime.values import Values
from ..checking.variations import Variation
from .cases import Cases


def _checked(
    cases: Cases, points: Sequence[Values], variation: Variation
) -> Iterator[tuple[Compiled, bool]]:
    for sizes in points:
        with suppress(InputError, DeviceError):  # what wasn't run isn't kept
            runner = cases.at(sizes, variation)
            if (candidate := runner.built(cases.config)[1]) is not None:
                yield candidate.compiled, runner.check(cases.config).ok


def checked_builds(cases: Cases, others: Sequence[Values]) -> list[Compiled]:
    """The winner's own, and the specialised and general ones that are right wherever tried."""
    points = [cases.spec.point.sizes, *others]
    results = [*_checked(cases, others, Variation())]
    results += _checked(cases, points, Variation(scalars={GENERAL: 1}))
    own = cases.own.candidate(cases.config).compiled
    wrong = {compiled.build for compiled, is_right in results if not is_right}
    right: dict[Build, Compiled] = {c.build: c for c, _ in results if c.build not in wrong}
    return [*({own.build: own} | right).values()]
