"""A kernel's stored problems, and what one device will be served at each, where that is plain.

A lookup tells that exactly, but takes too long to be made for each of 100,000 problems.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from . import rules
from .catalogue import Catalogue
from .coverage import checker
from .devices import LEVELS, Device
from .languages.c import DriversCompiler
from .plan import Point
from .values import Values, canonical

_WINNERS = """
    SELECT s.options, s.sizes, w.source_id, w.device_id, w.config, w.local_bytes, {proof}
    FROM slots s CROSS JOIN winners w ON w.id = s.winner_id
    WHERE s.name = ? AND s.backend != '' ORDER BY w.created_at DESC, s.device_name, s.backend
"""
_PROOF = (
    "CASE WHEN json_valid(w.coverage) THEN json_extract(w.coverage, '$.proof', '$.devices') END"
)
#: A winner's rank is twice the place of its level in the fallback chain, and one more if it ships.
_UNRELATED = 2 * len(LEVELS)


class Problem(NamedTuple):
    point: Point
    #: Whether it has a winner that this device may be served.
    has_winner: bool = False
    #: The configuration that a lookup tries first, as JSON. Empty if only a lookup can tell.
    config: str = ""
    #: Equal for problems at which that configuration needs the same proof.
    origin: object = None
    #: Whether this very device has run it at these sizes.
    is_checked: bool = False


class _Winner(NamedTuple):
    rank: int
    config: str
    origin: object
    is_checked: bool


class StoredProblems:
    """Those that a kernel can be asked, given the options and sizes that were `fixed` for it."""

    def __init__(
        self, catalogue: Catalogue, name: str, device: Device, fixed: Mapping[str, object]
    ) -> None:
        self._catalogue, self._name, self._device = catalogue, name, device
        self.plan = catalogue.current(name, device.backend).plan
        self._base = catalogue.base(name, device.backend)
        self._usual = self.plan.point(fixed)
        self._options, self.fixed_sizes = (
            {key: value for key, value in part.items() if key in fixed} for part in self._usual
        )
        self._defaults = {
            v["options"]: v["config"] for v in reversed(catalogue.variants(name, device.backend))
        }
        #: By options and by sizes, both as JSON, the winner that a lookup comes to first.
        self._winners: dict[str, dict[str, _Winner]] = {text: {} for text in self._defaults}
        if self._base:
            self._winners.setdefault(canonical(self._usual.options), {})
        for options, sizes, winner in (*self._stored(), *self._shipped()):
            known = self._winners.setdefault(options, {})
            if sizes not in known or winner.rank < known[sizes].rank:
                known[sizes] = winner

    def _rank(self, other: Device) -> int:
        places = [level for level, _ in LEVELS]
        for level, known in (
            self._device.kinships() if other.backend == self._device.backend else ()
        ):
            if all(getattr(other, key).lower() == value.lower() for key, value in known.items()):
                return 2 * places.index(level)
        return _UNRELATED

    def _stored(self) -> Iterator[tuple[str, str, _Winner]]:
        catalogue, device = self._catalogue, self._device
        is_drivers = isinstance(self.plan.language.compilers[device.backend], DriversCompiler)

        @cache
        def standing(source: int, number: int) -> tuple[int, bool] | None:
            if not catalogue.sources.serves(self._name, source):
                return None
            other = catalogue.device(number)
            is_same = checker(other) == checker(device) and other.limits == device.limits
            return self._rank(other), is_same and is_drivers

        has_proofs = any(row[0] > 1 for row in catalogue.rows("PRAGMA user_version"))
        rows = catalogue.rows(_WINNERS.format(proof=_PROOF if has_proofs else "NULL"), self._name)
        for options, sizes, source, number, config, local_bytes, proof in rows:
            if found := standing(source, number):
                rank, is_checked = found
                origin = None if is_checked else (number, local_bytes, proof)
                yield options, sizes, _Winner(rank, config, origin, is_checked)

    def _shipped(self) -> Iterator[tuple[str, str, _Winner]]:
        for row, other in self._base.all_winners() if self._base else ():
            if (rank := self._rank(other)) < _UNRELATED:
                origin = row["device"], row["local_bytes"]
                winner = _Winner(rank + 1, canonical(row["config"]), origin, False)
                yield canonical(row["options"]), canonical(row["sizes"]), winner

    def options(self) -> list[Values]:
        """Each set that has winners or a stored default. A built-in also has its usual one."""
        every: list[Any] = [*map(json.loads, self._winners)]
        return [options for options in every if self._options.items() <= options.items()]

    def example(self, options: Values) -> Point:
        """At the template's own sizes."""
        known = self.plan.point(options).sizes
        return self.plan.point(options | {k: v for k, v in self.fixed_sizes.items() if k in known})

    def under(self, options: Values) -> Iterator[Problem]:
        text, device = canonical(options), self._device
        winners = self._winners[text]
        is_ruled = bool(self._catalogue.rows(rules.QUERY, self._name, text, device.backend))
        best = min((winner.rank for winner in winners.values()), default=_UNRELATED)
        moved: dict[str, Values] = {}
        for written, (rank, config, origin, is_checked) in winners.items():
            sizes = json.loads(written)
            point = Point(options, sizes)
            if self.fixed_sizes and not self.fixed_sizes.items() <= sizes.items():
                sizes = {name: self.fixed_sizes.get(name, size) for name, size in sizes.items()}
                moved[canonical(sizes)] = sizes
            elif rank > best or (is_ruled and rank):  # a nearer device may lend, or a rule object
                yield Problem(point, rank < _UNRELATED)
            elif rank < _UNRELATED:
                yield Problem(point, True, config, origin, is_checked)
            elif self._base:
                yield Problem(point, False, self._base.default(point, device.limits)["config"])
            elif default := self._defaults.get(text):
                yield Problem(point, False, default)
        if self.fixed_sizes:
            for sizes in (self.example(options).sizes, *moved.values()):
                yield Problem(Point(options, sizes))
