"""Which of several nearby winners suits sizes that none of them was tuned at.

Each gets a penalty, counted like the distance between sizes in doublings. Its parts are expressions
that are put together from the plan, so that the C header can work them out too.
"""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from .binding import GEOMETRY
from .errors import InputError
from .expressions import expression
from .nearest import doublings
from .plan import Directive, Plan, Scope
from .selection import Selection
from .values import Values

#: So many of the nearest are compared, up to this many doublings farther than the first.
RIVALS, _FARTHER = 16, 2.0
#: The penalties for twice the stated cost, twice the waste, and a row that is odd where the tuned
#: one was a multiple of 8, or the reverse.
_COST, _WASTE, _ALIGNMENT = 10.0, 2.5, 1.0
_UNITS = "max_compute_units"


class Formulas(NamedTuple):
    #: What the template's `cost` lines say, or 0.
    cost: str
    #: The main launch's time over what it would take without ragged tiles and a thin last wave.
    waste: str
    #: The lengths of the buffers' rows, as a tuple.
    rows: str


def _items(text: str) -> list[str]:
    """What stands between the commas of the bracket that `text` begins with."""
    items, start = [], 1
    for at, depth in enumerate(accumulate((c == "(") - (c == ")") for c in text)):
        if depth == 0 or (depth == 1 and text[at] == ","):
            items.append(text[start:at].strip())
            start = at + 1
        if depth == 0:
            break
    return [*filter(None, items)]


def _product(extents: str) -> str:
    is_tuple = extents.startswith("(") and expression(extents).is_tuple
    return " * ".join(f"({each})" for each in (_items(extents) if is_tuple else [extents]))


def _last_that_holds(choices: Iterable[tuple[Directive, str]], otherwise: str) -> str:
    for line, text in choices:
        otherwise = f"({text}) if ({line.condition}) else {otherwise}" if line.condition else text
        otherwise = f"({otherwise})"
    return otherwise


def _geometry(launch: Directive) -> dict[str, str]:
    return {key: text for key, text in launch.settings.items() if key in GEOMETRY}


def _reached(plan: Plan, launch: Directive) -> set[str]:
    texts = _geometry(launch).values()
    return plan.reached(name for text in texts for name in expression(text).names)


def _tilings(plan: Plan, launch: Directive) -> Iterator[tuple[str, ...]]:
    """The extent and the tile in each `cdiv(name, tile)` from which its grid follows."""
    lets = (d for name in sorted(_reached(plan, launch)) for d in plan.definitions.get(name, ()))
    for text in (*_geometry(launch).values(), *(d.values[0] for d in lets)):
        for call in re.finditer(r"\bcdiv\s*(?=\(\s*[^\W\d]\w*\s*,)", text):
            if len(arguments := _items(text[call.end() :])) == 2:
                yield tuple(arguments)


def _waste(plan: Plan, launch: Directive) -> str:
    tilings = dict.fromkeys(_tilings(plan, launch))
    factors = [f"(cdiv({extent}, {tile}) * ({tile}) / {extent})" for extent, tile in tilings]
    stated = {key: _product(text) for key, text in _geometry(launch).items()}
    group = stated.get("local") or stated.get("block")
    if jobs := stated.get("grid") or (group and f"{stated['global']} // ({group})"):
        # A persistent grid has as many jobs as it would have blocks on a device without limit.
        jobs = re.sub(rf"\b{_UNITS}\b", f"({_UNITS} << 32)", jobs)
        factors.append(f"(cdiv({jobs}, {_UNITS}) * {_UNITS} / ({jobs}) if is_gpu else 1)")
    return " * ".join(factors) or "1"


def formulas(plan: Plan) -> Formulas:
    """The main launch is taken to be the one whose shape follows the most knobs."""
    knobs, buffers = {*plan.names("tune")}, plan.of("in", "out", "inout")
    launches = sorted(plan.of("launch"), key=lambda launch: len(_reached(plan, launch) & knobs))
    rank = max((len(buffer.values) for buffer in buffers), default=0) or -1
    rows = (_last_that_holds([(b, b.values[-1])], "0") for b in buffers if len(b.values) == rank)
    return Formulas(
        _last_that_holds(((line, line.values[0]) for line in plan.of("cost")), "0"),
        _last_that_holds(((launch, _waste(plan, launch)) for launch in launches), "1"),
        f"({''.join(f'{row}, ' for row in rows)}0, )",
    )


def _value(text: str, scope: Scope) -> Any:
    with suppress(InputError):  # it needs a limit that is not known, say
        return expression(text)(scope)
    return None


def _doublings(text: str, scope: Scope) -> float | None:
    value = _value(text, scope)
    return math.log2(value) if isinstance(value, (int, float)) and 0 < value < math.inf else None


def _misalignment(asked: Any, tuned: Any) -> float:
    pairs = zip(asked or (), tuned or (), strict=False)
    whole = [(a, b) for a, b in pairs if isinstance(a, int) and isinstance(b, int)]
    return sum((a % n == 0) != (b % n == 0) for a, b in whole for n in (2, 4, 8)) / 3


class _Estimate:
    """One configuration at the request's sizes."""

    def __init__(self, texts: Formulas, scope: Scope) -> None:
        self.texts, self._scope = texts, scope
        self.rows, self.cost = _value(texts.rows, scope), _doublings(texts.cost, scope)

    @cached_property
    def waste(self) -> float:
        return _doublings(self.texts.waste, self._scope) or 0


class _Rival(NamedTuple):
    winner: Selection
    #: Its distance, and the penalty for rows of another alignment.
    apart: float
    estimate: _Estimate

    def score(self, by_cost: bool) -> int:
        """In millionths, so that no tie hangs on a rounding error."""
        penalty = _COST * (self.estimate.cost or 0) if by_cost else _WASTE * self.estimate.waste
        return math.floor((self.apart + penalty) * 1e6 + 0.5)


class Rivals(list[_Rival]):
    """The nearby winners that may serve a request. They come in the order of their distances."""

    def __init__(self, sizes: Values) -> None:
        self._sizes, self._farthest = sizes, math.inf
        #: By the identity of their scopes.
        self._estimates: dict[int, _Estimate] = {}

    def _distance(self, winner: Selection) -> float:
        return doublings(self._sizes, winner.tuned_sizes or {})

    def admits(self, winner: Selection) -> bool:
        """Whether it stands in the same place of the fallback chain, and could still win."""
        places = {(s.device_match, s.shipped, s.rule is None) for s in (self[0].winner, winner)}
        return len(places) == 1 and self._distance(winner) <= self._farthest

    def add(self, winner: Selection, asked: Scope, tuned: Scope) -> None:
        """The scopes have its configuration at the request's sizes, and at its own."""
        texts = self[0].estimate.texts if self else formulas(asked.plan)
        if (estimate := self._estimates.get(id(asked))) is None:
            estimate = self._estimates[id(asked)] = _Estimate(texts, asked)
        distance = self._distance(winner)
        apart = distance + _ALIGNMENT * _misalignment(estimate.rows, _value(texts.rows, tuned))
        self.append(rival := _Rival(winner, apart, estimate))
        self._farthest = min(self._farthest, distance + _FARTHER)
        if self[0].estimate.cost is None:  # then no score is less than its distance
            self._farthest = min(self._farthest, rival.score(False) / 1e6)

    def most_suitable(self) -> Selection:
        """The nearest with the best configuration. Costs can be compared only if all state one."""
        by_cost = all(rival.estimate.cost is not None for rival in self)
        best = min(self, key=lambda rival: rival.score(by_cost)).winner
        return next(rival.winner for rival in self if rival.winner.config == best.config)
