"""How often to time a kernel. The rules take plain numbers, so their tests need no device."""

import math
from collections.abc import Sequence
from statistics import median, quantiles

#: A sample should last this long, because events add some microseconds to whatever they time.
BATCH_MS = 0.2
MAX_BATCH = 32
_EVENT_MS = 0.01
#: No memory is near 100 TB/s.
_FASTEST_BYTES_PER_MS = 1e11


def spread(samples: Sequence[float]) -> float:
    """Half the distance between the quartiles."""
    if len(samples) < 2:
        return 0.0
    low, _, high = quantiles(samples, n=4, method="inclusive")
    return (high - low) / 2


def batch_for(estimate_ms: float) -> int:
    return min(math.ceil(BATCH_MS / estimate_ms), MAX_BATCH)


def plausible(sample_ms: float, written_bytes: int, host_ms: float) -> bool:
    """Whether a device's timer can be believed, given the output's size and the host's clock."""
    return written_bytes / _FASTEST_BYTES_PER_MS < sample_ms <= 1.05 * host_ms + 0.1


def hopeless(first_ms: float, best_ms: float | None, noisy: bool) -> bool:
    """Whether one run is proof enough. Other programs can double a run on a `noisy` device."""
    return best_ms is not None and first_ms > (4 if noisy else 2) * best_ms + _EVENT_MS


def settled(series: Sequence[Sequence[float]]) -> bool:
    """Whether a race is decided: all entrants are so steady that more rounds would change nothing.

    An entrant with less than half a percent of spread has its median to well within the finals'
    margin. One that never came near the leader's slowest run may be as noisy as it likes.
    """
    leader = min(series, key=median)
    return all(spread(s) <= 0.004 * median(s) or min(s) > 1.02 * max(leader) for s in series)


def enough(samples: Sequence[float], best_ms: float | None, spent_ms: float) -> bool:
    """Few samples for a configuration that is clearly behind; more while it might win."""
    if len(samples) < 3:
        return False
    if spent_ms > 250 or (best_ms is not None and min(samples) > 1.1 * best_ms):
        return True
    steady = spread(samples) <= 0.01 * median(samples)
    return len(samples) >= (9 if steady else 25)
