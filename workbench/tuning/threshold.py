"""Where one alternative overtakes another, from their times. It takes plain numbers only."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..runtime.values import Value, Values

#: The loss of choosing an alternative that failed, as a ratio of times.
_FAILURE = 1e6
#: A switch must save this share of some problem's time, or it would only fit the noise.
_WORTH_A_SWITCH = 0.01


class Race(NamedTuple):
    """The expression's value, and each alternative's time there: None if it failed."""

    value: float
    times: tuple[float | None, float | None]

    def loss(self, choice: int) -> float:
        """The log of the chosen time over the better one."""
        chosen, other = self.times[choice], self.times[1 - choice]
        if chosen is None or other is None:
            return math.log(_FAILURE) if other else 0.0
        return max(math.log(chosen / other), 0.0)


class Split(NamedTuple):
    #: 0 if one alternative serves all sizes.
    threshold: float
    #: The alternative to run from the threshold up: 0 or 1.
    above: int
    #: How many of the races lie below.
    races_below: int

    def choice(self, value: float) -> int:
        return self.above if value >= self.threshold else 1 - self.above


def best_split(races: Sequence[Race]) -> Split:
    """The one switch that loses least over all races, which must be in rising order.

    Times seldom cross just once, so the first crossing would be a poor answer. The threshold lies
    where the ratio of the times reaches 1, on log scales, between the races on its two sides.
    """

    def loss(split: tuple[int, int]) -> float:
        count, above = split
        total = sum(r.loss(above if i >= count else 1 - above) for i, r in enumerate(races))
        return total + _WORTH_A_SWITCH * (count > 0)

    gaps = [0, *(i for i in range(1, len(races)) if races[i - 1].value < races[i].value)]
    count, above = min(((count, above) for count in gaps for above in (0, 1)), key=loss)
    if count == 0:
        return Split(0.0, above, 0)
    low, high = races[count - 1], races[count]
    if None in low.times:  # nothing is known to work in the gap but what works at both ends
        return Split(high.value, above, count)
    before, after = low.loss(above), high.loss(1 - above)
    share = before / (before + after) if before + after and None not in high.times else 0.0
    threshold = low.value * (high.value / low.value) ** share
    return Split(min(max(threshold, math.nextafter(low.value, math.inf)), high.value), above, count)


def _between(a: Value, b: Value) -> Value:
    assert not isinstance(a, str)
    assert not isinstance(b, str)
    low, high = sorted((a, b))
    if not (isinstance(low, int) and isinstance(high, int)):
        return low if low == high else math.sqrt(low * high)
    # Kernels are slower at odd sizes, which would hide the trend. So take the roundest near one.
    start, end = (max(low, 1) ** (1 - share) * high**share for share in (0.3, 0.7))
    steps = (1 << shift for shift in reversed(range(high.bit_length())))
    multiples: list[int] = [math.ceil(start / step) * step for step in steps]
    return next((size for size in multiples if size <= end), low)


def midway(a: Values, b: Values) -> Values:
    """Sizes about half way between two problems', on a log scale."""
    return {name: _between(a[name], b[name]) for name in a}
