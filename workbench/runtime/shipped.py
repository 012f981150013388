"""The read-only base under every database: the built-ins' plans, and winners that ship with them.

`scripts/ship_built_ins.py` writes one file for each built-in, and a test holds it to its template.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from .binding import scope_of
from .devices import Device
from .nearest import distance
from .offers import Offer, Row, lent, nearest_first
from .plan import Plan, Point
from .values import Values, canonical

FOLDER = Path(__file__).parent / "built_in"


@cache
def shipped_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.json"))


class BuiltIn:
    def __init__(self, name: str) -> None:
        self.path = FOLDER / f"{name}.json"
        data = json.loads(self.path.read_text("utf-8"))
        self.hash: str = data["hash"]
        self.plan = Plan.from_json(json.dumps(data["plan"]))
        #: For each choice of element type: its `options`, `buffers` and `typedefs`.
        self.types: list[dict[str, Any]] = data["types"]
        self._devices = data["devices"]
        self._winners = data["winners"]
        self._rules = data["rules"]
        self._common = {"source_id": self, "checked_against": "expect"}

    def all_winners(self) -> Iterator[tuple[Row, Device]]:
        """Each with its device. Its sizes, configuration and typedefs are dicts, and not JSON."""
        for winner in self._winners:
            yield winner | self._common, Device(**self._devices[winner["device"]])

    def all_rules(self) -> Iterator[tuple[Row, Device]]:
        """Each with its device, and with the columns that `rules.QUERY` gives."""
        for rule in self._rules:
            device = self._devices[rule["device"]]
            texts = {key: canonical(rule[key]) for key in ("options", "below", "above")}
            rest = {"device": device["name"], "defaults": "{}", "imported": None}
            yield {**rule, **device, **texts, **rest, **self._common}, Device(**device)

    def _matching(self, options: Values, backend: str, known: Mapping[str, str]) -> list[int]:
        alike = {
            name
            for name, device in self._devices.items()
            if backend in ("", device["backend"])
            and all(device[key].lower() == value.lower() for key, value in known.items())
        }
        return [
            number
            for number, winner in enumerate(self._winners)
            if winner["device"] in alike and winner["options"] == options
        ]

    def _row(self, number: int) -> Row:
        winner = self._winners[number]
        device = self._devices[winner["device"]]
        texts = {key: canonical(winner[key]) for key in ("sizes", "config", "typedefs")}
        place = {"device": device["name"], "limits": canonical(device["limits"])}
        place["checker"] = [device[key] for key in ("backend", "name", "driver")]
        return {**winner, **texts, **place, **self._common, "id": number}

    def winners(self, options: Values, backend: str, known: Mapping[str, str]) -> Iterator[Row]:
        """Those for these options on devices whose fields agree with `known`."""
        return map(self._row, self._matching(options, backend, known))

    def offers(
        self, point: Point, backend: str, level: str, known: Mapping[str, str], sized: bool
    ) -> Iterator[Offer]:
        """The same as they serve `point`. Of two that are equally near, the later comes first."""
        winners = {n: self._winners[n] for n in self._matching(point.options, backend, known)}
        for number, winner in winners.items():
            if winner["sizes"] == point.sizes:
                yield Offer(self._row(number), level, "exact")
        numbers = nearest_first(
            (distance(point.sizes, winner["sizes"], sized), number)
            for number, winner in reversed(winners.items())
            if winner["serves_nearby"]
        )
        yield from (lent(self._row(number), level, sized) for number in numbers)

    def default(self, point: Point, limits: Mapping[str, int]) -> Row:
        """The default configuration, which the project's tests check in place of a study."""
        config: Values = {}
        for knob in self.plan.names("tune"):
            config[knob] = scope_of(self.plan, limits, *point, config).choices(knob)[0]
        # Right guesses spare a driver's compiler a second build, and PoCL's complaints about it.
        fitting = (
            e["typedefs"] for e in self.types if e["options"].items() <= point.options.items()
        )
        parts = {"config": config, "limits": dict(limits), "typedefs": next(fitting, {})}
        texts = {key: canonical(part) for key, part in parts.items()}
        return {**texts, **self._common, "local_bytes": 0}

    @property
    def proofs_path(self) -> Path:
        return FOLDER / "proofs" / f"{self.path.stem}.jsonl"

    def proofs(self, options: Mapping[str, object]) -> list[Any]:
        """The cases that any of its configurations must pass with these options."""
        start = f"[{canonical(dict(options))},"
        with self.proofs_path.open(encoding="utf-8") as lines:
            return [json.loads(line)[1] for line in lines if line.startswith(start)]

    def typed(self, options: Values) -> list[tuple[Values, dict[str, str]]]:
        """`options` with each choice of element type, and the buffers' types under it."""
        return [(options | entry["options"], entry["buffers"]) for entry in self.types]


def is_shipped(row: Row) -> bool:
    return isinstance(row["source_id"], BuiltIn)


@cache
def built_in(name: str) -> BuiltIn | None:
    return BuiltIn(name) if name in shipped_names() else None
