"""Whether a device's timer keeps time, found by holding it against the host's clock.

One sample can't show that, since the host's time for it includes other work. Mesa 22 gives every
launch a nanosecond, and Apple's driver counts ticks of 42 ns as nanoseconds.
"""

from collections.abc import Callable

#: The steps of the shortest run, which takes some milliseconds, and how often it may be doubled.
_STEPS, _DOUBLINGS = 1 << 20, 8
#: No further run is tried after one that took this long.
_PATIENCE_MS = 1000
#: The least and the most of the host's time that a working timer reports for a long run.
_LEAST, _MOST = 0.7, 1.05
#: Mesa's CPU device cuts every loop short. So brief a run is mostly launch, and this share will do.
_BRIEF_MS, _LEAST_OF_BRIEF = 5, 0.05


def timer_fault(run: Callable[[int], tuple[float, float]]) -> str:
    """Empty if the timer can be believed. `run` gives its time and the host's, for so many steps.

    The host's time includes the launch, and waits on a busy machine. Those shrink beside a longer
    run, so one agreement is enough, and only the longest run convicts.
    """
    for doubling in range(_DOUBLINGS + 1):
        device_ms, host_ms = run(_STEPS << doubling)
        if _LEAST * host_ms <= device_ms <= _MOST * host_ms:
            return ""
        if host_ms > _PATIENCE_MS and doubling > 1:
            break
    if host_ms < _BRIEF_MS and _LEAST_OF_BRIEF * host_ms <= device_ms <= _MOST * host_ms:
        return ""
    return f"it reported {device_ms:.3g} ms for a run that took {host_ms:.3g} ms"
