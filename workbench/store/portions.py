"""A kernel's rows cut into portions that stand alone, so that each can be a file of its own.

All that is known of one problem on one device is one portion. Two databases that know the same of
it give the same portion, whatever else they hold and however their rows are numbered.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from hashlib import sha256
from typing import Any

from sqlalchemy.orm import Session

from ..runtime.sources import checksum, same_source
from ..runtime.values import canonical
from ..template.text import trimmed
from .excerpt import PROOF, USUAL_CHECK, standing_failures
from .names import histories, stored_ancestors
from .rules import newest_rules
from .shared import rows, sources_of
from .slots import in_time_order, settled
from .snapshot import TABLES, Snapshot

Fields = dict[str, Any]
#: Rows by table, with JSON left as text. A link is a place in its table's list, but `source_id`
#: is a key of `Portions.sources`.
Portion = dict[str, list[Fields]]
_LINKS = {
    name: {key.parent.name: key.column.table.name for key in table.foreign_keys}
    for name, table in TABLES.items()
}
#: Two databases may differ in these, and mean the same.
_INCIDENTAL = ("limits", "reason")


def essence(portion: Portion) -> str:
    """A digest that is equal for portions which say the same."""
    kept = {
        table: [{k: v for k, v in row.items() if k not in _INCIDENTAL} for row in listed]
        for table, listed in portion.items()
    }
    return sha256(canonical(kept).encode()).hexdigest()[:16]


def _reach(row: Fields) -> Any:
    """How far a winner or a default serves. Without a proof, that includes under which drivers."""
    coverage = json.loads(row["coverage"] or "null")
    if coverage is None:
        return None
    sizes = coverage["sizes"] if "variant" not in row else None
    return sizes, coverage["scalars"], None if coverage["proof"] else coverage["devices"]


def effect(portion: Portion) -> str:
    """Equal for portions that have the same configuration served alike, and the same ones barred.

    A further check or timing that changes none of this is no reason to write a file again.
    """
    failed = sorted(row["config"] for row in portion.get("trials", ()))
    held = portion["slots"][0]["winner_id"] if "slots" in portion else None
    row = portion.get("variants", [None])[0] if held is None else portion["winners"][held]
    if row is None:
        return essence(portion)
    said = [row["config"], row["checked_against"], _reach(row), failed]
    if held is None:
        return canonical([*said, row["name"], row["backend"], row["options"]])
    said.append(portion["devices"][row["device_id"]]["driver"])
    default, pinned = json.loads(row["variant"]).get("config"), portion["slots"][0]["pinned"]
    return canonical([*said, row["source_id"], row["cache"], row["serves_nearby"], default, pinned])


def source_keys(portion: Portion) -> set[str]:
    return {row["source_id"] for listed in portion.values() for row in listed if "source_id" in row}


def proof_digests(portion: Portion) -> set[str]:
    texts = (str(value) for listed in portion.values() for row in listed for value in row.values())
    return {digest for text in texts for digest in PROOF.findall(text)}


class Portions:
    """Those of one name. `sources` fills as they are made."""

    def __init__(self, transaction: Session, name: str) -> None:
        self._transaction, self._name = transaction, name
        self._query, self._stored = partial(rows, transaction), sources_of(transaction)
        self._keys: dict[int, str] = {}
        self._devices = {row["id"]: dict(row) for row in self._query("SELECT * FROM devices")}
        self.sources: dict[str, Fields] = {}

    def _row(self, table: str, number: int) -> Fields:
        return dict(self._query(f"SELECT * FROM {table} WHERE id = ?", number)[0])

    def key(self, number: int) -> str:
        """That of a source. It starts as the source's hash does."""
        if number not in self._keys:
            row, is_packaged = self._row("sources", number), self._stored[number].is_packaged
            source = {"hash": row["hash"], "plan": row["plan"], "checksum": checksum(row["plan"])}
            source |= {"text": row["text"] and trimmed(row["text"]), "built_in": int(is_packaged)}
            key = f"{row['hash'][:8] or 'none'}-{essence({'sources': [source]})[:8]}"
            self._keys[number], self.sources[key] = key, source
        return self._keys[number]

    def _add(self, portion: Portion, table: str, row: Any, **links: Any) -> int:
        own = {name: row[name] for name in TABLES[table].columns.keys()[1:]} | links
        if "source_id" in own:
            own["source_id"] = self.key(own["source_id"])
        if "device_id" in own:
            own["device_id"] = self._add(portion, "devices", self._devices[own["device_id"]])
        if own.get("imported") == "workbench":  # which the next import says again
            own["imported"] = None
        if own not in (listed := portion.setdefault(table, [])):
            listed.append(own)
        return listed.index(own)

    def _history(self, slot: Fields, events: list[Any]) -> Portion:
        """With the source of its winner, or else of the last one that it lost. Empty if neither."""
        events = in_time_order(events)
        ended = [e for e in events if e["action"] in ("retired", "withdrawn")]
        held = slot["winner_id"]
        if held is None and not ended:
            return {}
        last = ended[-1] if held is None else self._row("winners", held)
        source = self._stored[last["source_id"]]
        events = [e for e in events if same_source(self._stored[e["source_id"]], source)]
        if held and events and not self._stored.serves(self._name, last["source_id"]):
            held = settled(events)[0] or held  # a merge settles only the name's own source
        winners = {row["id"]: row for row in (*events, last)}
        order = sorted(winners, key=lambda n: (winners[n]["created_at"], winners[n]["config"]))
        places = {number: place for place, number in enumerate(order)}
        portion: Portion = {}
        self._add(portion, "slots", slot, winner_id=places.get(held))
        for row in map(winners.__getitem__, order):
            sql = "SELECT * FROM studies WHERE id = ? AND data_key NOT IN ('', ?)"
            unusual = self._query(
                sql, row["study_id"], USUAL_CHECK
            )  # `verify` needs its tolerances
            study = self._add(portion, "studies", unusual[0], finished=None) if unusual else None
            links = {"slot_id": 0, "previous_id": places.get(row["previous_id"]), "study_id": study}
            self._add(portion, "winners", row, **links)
        for event in events:
            said = {"action": event["action"], "reason": event["reason"]}
            said |= {"created_at": event["moment"], "slot_id": 0, "winner_id": places[event["id"]]}
            self._add(portion, "events", said)
        return portion

    def of_problems(self) -> list[Portion]:
        """Each has a slot with its history, or what was found wrong there, or both."""
        found: dict[tuple[str, ...], Portion] = defaultdict(dict)
        events = histories(self._transaction, "s.name = ?", self._name)
        for slot in self._query("SELECT * FROM slots WHERE name = ?", self._name):
            place = slot["options"], slot["sizes"], slot["backend"], slot["device_name"]
            found[place] = self._history(dict(slot), events.get(slot["id"], []))
        for failed in standing_failures(self._transaction, self._name):
            portion = found[failed.options, failed.sizes, *failed.device[:2]]
            trial = self._row("trials", failed.trial)
            study = self._add(
                portion, "studies", self._row("studies", trial["study_id"]), finished=None
            )
            self._add(portion, "trials", trial, study_id=study)
        return list(filter(None, found.values()))

    def _alone(self, table: str, row: Any) -> Portion:
        portion: Portion = {}
        self._add(portion, table, row)
        return portion

    def of_rules(self) -> Iterator[Portion]:
        for rule in newest_rules(self._transaction, self._name):
            yield self._alone("rules", self._row("rules", rule.id))

    def of_defaults(self, problems: Iterable[Portion]) -> Iterator[Portion]:
        """Only those that the winners in `problems` don't imply, which is rare."""
        numbers = {key: number for number, key in self._keys.items()}
        serves = partial(self._stored.serves, self._name)
        implied = implied_defaults(problems, lambda key: key in numbers and serves(numbers[key]))

        known = set(map(effect, implied))
        for row in self._query("SELECT * FROM variants WHERE name = ?", self._name):
            portion = self._alone("variants", row)
            if serves(row["source_id"]) and effect(portion) not in known:
                yield portion

    def ancestors(self) -> dict[str, str]:
        return stored_ancestors(self._transaction, self._name)

    def current(self) -> list[str]:
        """The keys of the sources that the name stands for, or did until a built-in was upgraded.

        Of those that differ only in comments, it is the one that came into use last.
        """
        used = self._query(
            "SELECT w.source_id FROM slots s JOIN winners w ON w.slot_id = s.id WHERE s.name = ? "
            "AND s.backend != '' GROUP BY w.source_id ORDER BY min(w.created_at) DESC",
            self._name,
        )
        published = "SELECT source_id FROM variants WHERE name = ? ORDER BY id DESC"
        numbers = [row[0] for row in self._query(published, self._name) or used]
        found, taken = [], set[str]()
        for number in numbers:
            if taken.isdisjoint((source := self._stored[number]).plan.backends):
                alike = (row[0] for row in used if same_source(self._stored[row[0]], source))
                found.append(self.key(next(alike, number)))
            taken.update(source.plan.backends)
        return found

    def proof(self, digest: str) -> str | None:
        found = self._query("SELECT data FROM proofs WHERE digest = ?", digest)
        return str(found[0][0]) if found else None


def implied_defaults(
    portions: Iterable[Portion], is_current: Callable[[str], bool]
) -> list[Portion]:
    """For each driver and set of options, the default that came with the newest winner.

    It changes with every winner, so as a file of its own it would be in every merge's way.
    """
    newest: dict[tuple[str, str, str], tuple[Fields, Portion]] = {}
    held = set()
    for portion in portions:
        for winner in portion.get("winners", ()):
            slot = portion["slots"][0]
            key = slot["name"], slot["backend"], slot["options"]
            if slot["winner_id"] is not None:
                held.add(key)
            is_newer = key not in newest or winner["created_at"] > newest[key][0]["created_at"]
            if slot["backend"] and is_newer and is_current(winner["source_id"]):
                newest[key] = winner, portion
    found = []
    for key, (winner, portion) in newest.items():
        said = {"coverage": None} | json.loads(winner["variant"])
        row = {name: canonical(v) if isinstance(v, dict) else v for name, v in said.items()}
        row |= dict(zip(("name", "backend", "options"), key, strict=True))
        row |= {name: winner[name] for name in ("source_id", "created_at")} | {"device_id": 0}
        row |= {} if key in held else {"config": None}
        found.append({"devices": [portion["devices"][winner["device_id"]]], "variants": [row]})
    return found


def joined(portions: Iterable[Portion], sources: Mapping[str, Fields]) -> Snapshot:
    """The rows of them all, numbered as in one database. Nothing is checked."""
    found: Snapshot = {table: {} for table in TABLES}
    numbers = {key: number for number, key in enumerate(sources, 1)}
    found["sources"] = {numbers[key]: row for key, row in sources.items()}
    devices: dict[str, int] = {}
    for portion in portions:
        places: dict[str, Any] = {
            table: range(len(found[table]) + 1, len(found[table]) + 1 + len(listed))
            for table, listed in portion.items()
        }
        places["sources"] = numbers
        places["devices"] = [
            devices.setdefault(canonical(row), len(devices) + 1)
            for row in portion.get("devices", ())
        ]
        for table, listed in portion.items():
            for number, row in zip(places[table], listed, strict=True):
                links = ((c, to) for c, to in _LINKS[table].items() if row[c] is not None)
                found[table][number] = row | {c: places[to][row[c]] for c, to in links}
    for table in ("variants", "rules"):  # whose numbers say which is the newest
        in_order = sorted(found[table].values(), key=lambda row: row["created_at"])
        found[table] = dict(enumerate(in_order, 1))
    return found
