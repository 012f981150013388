"""Smaller default sizes, for a device that is too slow for those that a template states."""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from ..runtime import registry
from ..runtime.binding import GEOMETRY, scope_of
from ..runtime.comments import without_comments
from ..runtime.devices import Device
from ..runtime.errors import InputError
from ..runtime.expressions import cdiv, expression
from ..runtime.plan import Plan, Point
from ..runtime.values import Value, describe
from ..template.space import complete
from .resizing import Resizer, Sizes

#: A size keeps so many of the default's tiles, since many faults need a second one to show.
_FEWEST = 2
#: A constant of the source itself that may be a tile.
_CONSTANT = r"(?:#\s*define\s+\w+\s+|\w\s*=\s*)\(?(32|64|128|256|512)\b"


def _built_in(plan: Plan, sizes: Sizes) -> set[str]:
    """The sizes that the code is not told, and so must have as numbers of its own.

    The grid tells it a size too, unless that very number stands in the code.
    """
    told = [without_comments(plan.code), *(d.values[0] for d in plan.of("size"))]
    grid: list[str] = []
    for directive in plan.of("launch", "struct"):
        for key, text in directive.settings.items():
            (grid if key in GEOMETRY else told).append(text)
    known, by_grid = (plan.reached(re.findall(r"\w+", " ".join(each))) for each in (told, grid))
    numbers = re.findall(r"\b\d+", told[0])
    unknown = sizes.keys() - known
    return {name for name in unknown if name not in by_grid or str(sizes[name]) in numbers}


def _counters(plan: Plan) -> set[str]:
    """The sizes that are an axis of a grid, or a factor of one, whatever the knobs."""
    found: set[str] = set()
    for launch in plan.of("launch"):
        for axis in launch.settings.get("grid", "").strip("() ").split(","):
            factors = {factor.strip() for factor in axis.split("*")}
            found |= factors if factors <= {*plan.names("size")} else set()
    return found


def _tiles(plan: Plan, knobs: Iterable[Value]) -> Iterator[int]:
    """The numbers that a kernel may cut its sizes by."""
    values = [*knobs]
    texts = [d.values[0] for d in plan.of("let")]
    texts += [text for d in plan.of("launch") for text in d.settings.values()]
    for text in texts:
        with suppress(InputError):
            values.append(expression(text)({}))
    return (value for value in (16, *values) if isinstance(value, int) and value > 0)


def _smaller(plan: Plan, device: Device, point: Point, fixed: Collection[str]) -> Point:
    """Each size keeps its remainder by the largest tile, so what was ragged or whole stays so."""
    config = complete(scope_of(plan, device.limits, *point), {})
    fixed = {*fixed, *_built_in(plan, Resizer(plan, device.limits, point, config).free)}
    resizer = Resizer(plan, device.limits, point, config, fixed)
    most_items, most_elements = registry.driver(device.backend).traits.most_load
    sizes, counters = resizer.free, _counters(plan)
    every = [*_tiles(plan, chain(*plan.listed("tune").values()))]
    every += map(int, re.findall(_CONSTANT, without_comments(plan.code)))
    usual = [*_tiles(plan, config.values())]

    def excess(sizes: Sizes) -> float:
        items, elements = resizer.extent(sizes)
        return max(items / most_items, 1) * max(elements / most_elements, 1)

    def halved(name: str) -> tuple[int, int]:
        """With the number of tiles that it had."""
        most = 0 if name in counters else sizes[name]
        tile, own = (max((t for t in each if t <= most), default=1) for each in (every, usual))
        count, rest = divmod(sizes[name], tile)
        return count, max(count // 2, min(count, cdiv(_FEWEST * own, tile))) * tile + rest

    while 1 < (now := excess(sizes)) < math.inf:
        order = sorted(sizes, key=lambda name: -halved(name)[0])
        moves = [sizes | {name: halved(name)[1]} for name in order]
        moves.append({name: halved(name)[1] for name in sizes})  # for sizes that are tied
        if (better := next((move for move in moves if excess(move) < now), None)) is None:
            break
        sizes = better
    return point if sizes == resizer.free else resizer.point(sizes)


def shrunk(plan: Plan, device: Device, point: Point, given: Collection[str]) -> tuple[Point, str]:
    """The point to check at, and what a verdict must say of it. Sizes that were `given` stay."""
    if not registry.is_untimed(device.backend):
        return point, ""
    stated, small = point, _smaller(plan, device, point, given)
    if small == point:  # as when a panel hands back the sizes that it was shown
        stated = plan.point(point.options)
        if stated == point or _smaller(plan, device, stated, ()) != point:
            return point, ""
    changed = [name for name, size in small.sizes.items() if size != stated.sizes[name]]
    before, after = ({name: p.sizes[name] for name in changed} for p in (stated, small))
    return small, f"The default sizes were shrunk from {describe(before)} to {describe(after)}."
