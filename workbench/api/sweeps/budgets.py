"""A sweep's budget, dealt out by the problems' shares of a model's time."""

import math
from collections.abc import Sequence


def _least_evals(even: int) -> int:
    """Enough for the default and a neighbour's winner, and still less than an even part."""
    return max(min(even, 2), min(even - 1, 3), even // 4)


def dealt_evals(shares: Sequence[float], total: int, even: int, most: int) -> list[int]:
    """For shares in falling order. What one can't use, past `most`, goes to those after it."""
    least = min(_least_evals(even), total // len(shares), most)
    spare, weight = total - least * len(shares), math.fsum(shares)
    dealt: list[int] = []
    for place, share in enumerate(shares):
        part = share / weight if weight > 1e-12 else 1 / (len(shares) - place)
        # Rounding up favours the heavier, and none gets more than the one before it.
        extra = min(math.ceil(spare * part - 1e-9), spare, (dealt[-1] if dealt else most) - least)
        dealt.append(least + extra)
        spare, weight = spare - extra, weight - share
    return dealt


def dealt_seconds(shares: Sequence[float], even: float) -> list[float]:
    """Each keeps half of an even part, since its inputs and first builds take time too."""
    return [even * (1 + len(shares) * share) / 2 for share in shares]
