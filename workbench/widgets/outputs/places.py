"""Where the wrong elements of an array lie, in words."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tuning.checking.comparison import element

Flags = NDArray[np.bool_]
#: A period is sought among this many elements, and then tested on all.
_PREFIX = 1 << 16
_LISTED = 6


def axis_noun(axis: int, rank: int) -> str:
    if rank == 1:
        return "element"
    return {1: "column", 2: "row"}.get(rank - axis, "plane" if rank == 3 else f"axis-{axis} slice")


def _ordinal(number: int) -> str:
    ending = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10)
    return f"{number:,}{ending or 'th'}"


def _ends(flags: Flags) -> tuple[int, int]:
    """The first that is set, and the one after the last."""
    return int(flags.argmax()), flags.size - int(flags[::-1].argmax())


def _stretch(start: int, end: int, length: int, noun: str) -> str:
    many = noun if end - start == 1 else f"{end - start:,} {noun}s"
    if start == 0 or end == length:
        return f"the {'first' if start == 0 else 'last'} {many}"
    return f"{noun} {start:,}" if end - start == 1 else f"{noun}s {start:,} to {end - 1:,}"


def _every(period: int, start: int, noun: str) -> str:
    return f"every {_ordinal(period)} {noun}, from {start:,} on"


def _plain(flags: Flags, noun: str) -> str:
    """One stretch, both ends, or a few single ones. Else nothing."""
    count, (start, end) = np.count_nonzero(flags), _ends(flags)
    if count == end - start:
        return _stretch(start, end, flags.size, noun)
    gap = _ends(~flags)
    if flags.size - count == gap[1] - gap[0]:
        edges = (0, gap[0]), (gap[1], flags.size)
        return " and ".join(_stretch(*edge, flags.size, noun) for edge in edges)
    if count > _LISTED:
        return ""
    *some, last = (f"{index:,}" for index in np.flatnonzero(flags))
    return f"{noun}s {', '.join(some)} and {last}"


def _periodic(flags: Flags, noun: str) -> str:
    prefix = flags[: int(flags.argmax()) + _PREFIX]
    starts = np.flatnonzero(prefix[1:] & ~prefix[:-1]).tolist()[: _LISTED + 2]
    starts = [-1, *starts] if flags[0] and not flags[-1] else starts
    gaps = {later - earlier for n, earlier in enumerate(starts[:2]) for later in starts[n + 1 :]}
    for period in sorted(gap for gap in gaps if 2 * gap <= flags.size):
        if np.array_equal(flags[period:], flags[:-period]):
            once = flags[:period]
            if np.count_nonzero(once) == 1:
                return _every(period, int(once.argmax()), noun)
            if within := _plain(once, noun):
                return f"{within} of every {period:,}"
    return ""


def _confined(flags: Flags, noun: str) -> str:
    """A wrong element may be right by chance, so a stride or a stretch need not be full."""
    start, end = _ends(flags)
    step = int(np.gcd.reduce(np.flatnonzero(flags[start : start + _PREFIX])))
    if step > 1 and np.count_nonzero(flags[start::step]) == np.count_nonzero(flags):
        return f"{_every(step, start, noun)}{f' up to {end - 1:,}' * (end + step <= flags.size)}"
    return _stretch(start, end, flags.size, noun) if end - start < 0.9 * flags.size else ""


def _along(flags: Flags, noun: str) -> str:
    """Nothing if they are all over the axis."""
    return (
        ""
        if flags.all()
        else _periodic(flags, noun) or _plain(flags, noun) or _confined(flags, noun)
    )


def _crossing(wrong: Flags) -> str:
    """Whole rows and whole columns together, as the last tiles on two sides make."""
    table = np.asarray(wrong.any(axis=tuple(range(wrong.ndim - 2))))
    rows, columns = (
        table.view(np.uint8).sum(axis, np.uint32) > 0.9 * table.shape[axis] for axis in (1, 0)
    )
    if not (rows.any() and columns.any()) or rows.all() or columns.all():
        return ""
    if (table[~rows].any(axis=0) & ~columns).any():
        return ""
    both = _along(rows, "row"), _along(columns, "column")
    return ", and in ".join(both) if all(both) else ""


def _triangular(wrong: Flags) -> str:
    rows = np.arange(wrong.shape[0])[is_hit := wrong.any(axis=1)]
    nearest = (wrong.argmax(axis=1)[is_hit] - rows).min()
    farthest = (wrong.shape[1] - 1 - wrong[:, ::-1].argmax(axis=1)[is_hit] - rows).max()
    if nearest == farthest == 0:
        return "the diagonal"
    if nearest in (0, 1) or farthest in (0, -1):
        side, touches = ("upper", nearest == 0) if nearest >= 0 else ("lower", farthest == 0)
        return f"the {side} triangle, {'with' if touches else 'without'} the diagonal"
    return ""


def whereabouts(wrong: NDArray[Any], count: int) -> str:
    """A sentence, or nothing if all `count` of them have no place in common."""
    if count == wrong.size:
        return ""
    if count == 1:
        return f"It is {element('at ', wrong.shape, int(wrong.argmax()))}."
    axes, found = range(wrong.ndim), []
    for axis in axes:
        flags = np.asarray(wrong.any(axis=tuple(other for other in axes if other != axis)))
        found.append((_along(flags, axis_noun(axis, wrong.ndim)), np.count_nonzero(flags)))
    place = ", and there in ".join(text for text, _ in found if text)
    if wrong.ndim > 1 and count < 0.9 * math.prod(hit for _, hit in found):
        flat = _plain(wrong.reshape(-1), "element") if count > _LISTED else ""
        flat = flat or _periodic(wrong.reshape(-1), "element")
        triangle = wrong.ndim == 2 and count > _LISTED and _triangular(wrong)
        place = triangle or _crossing(wrong) or (flat and f"{flat} (in memory order)") or place
    return f"The errors lie in only {place}." if place else ""
