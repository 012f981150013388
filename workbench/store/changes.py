"""What an import does to the winners that serve: added, replaced, kept or in conflict."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from sqlalchemy.orm import Session

from ..runtime.values import Values, canonical, describe
from ..tuning.trial import duration
from .entries import Section, label
from .shared import rows, sources_of
from .snapshot import Snapshot

#: A slot's name, options, sizes, driver and device, as they are stored.
Place = tuple[str, ...]
_PLACE = ("name", "options", "sizes", "backend", "device_name")
SAME = "the same"


class Held(NamedTuple):
    """A slot's winner."""

    config: Values
    time_ms: float | None
    source_hash: str
    pinned: bool = False
    #: False if it is of another source than its name's.
    serves: bool = True

    def __str__(self) -> str:
        time = f" ({duration(self.time_ms)})" if self.time_ms else ""
        return f"{describe(self.config) or 'no knobs'}{time}"


class Change(NamedTuple):
    #: "added", "replaced", "kept", "conflicts", "removed" or "unchecked".
    kind: str
    name: str
    options: Values
    sizes: Values
    backend: str
    device: str
    #: What the database had, and what the file has.
    ours: Held | None
    theirs: Held | None
    reason: str = ""

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in self._asdict().items() if name != "kind"}
        shown = ("config", "time_ms", "source_hash", "pinned")
        return fields | {
            side: fields[side] and {name: getattr(fields[side], name) for name in shown}
            for side in ("ours", "theirs")
        }

    def __str__(self) -> str:
        problem = describe(self.options | self.sizes)
        sides = {
            "replaced": f"{self.ours} by {self.theirs}",
            "kept": f"{self.ours or 'nothing'}, not {self.theirs}",
            "removed": str(self.ours),
        }
        what = "; ".join(filter(None, (sides.get(self.kind, str(self.theirs)), self.reason)))
        return f"{self.name}{f' at {problem}' * bool(problem)} on {self.device}: {what}"


def held_winners(transaction: Session, names: Collection[str]) -> dict[Place, Held]:
    sql = (
        "SELECT s.*, w.config, w.time_ms, w.source_id FROM slots s JOIN winners w "
        "ON w.id = s.winner_id WHERE s.name IN (SELECT value FROM json_each(?))"
    )
    sources, found = sources_of(transaction, strict=False), {}
    serving: dict[tuple[str, int], bool] = {}
    for row in rows(transaction, sql, canonical(sorted(names))):
        if (key := (row["name"], row["source_id"])) not in serving:
            serving[key] = sources.serves(*key)
        said = json.loads(row["config"]), row["time_ms"], sources[row["source_id"]].hash
        found[tuple(row[name] for name in _PLACE)] = Held(*said, bool(row["pinned"]), serving[key])
    return found


def winners_in(content: Snapshot | Iterable[Section]) -> dict[Place, Held]:
    """Those that a file offers."""
    if not isinstance(content, dict):
        return {
            (s.name, *map(canonical, s.point), "", label(s.device)): Held(
                s.best.config, s.best.time_ms, ""
            )
            for s in content
            if s.best
        }
    found = {}
    for slot in content["slots"].values():
        if row := content["winners"].get(slot["winner_id"]):
            source_hash = content["sources"][row["source_id"]]["hash"]
            held = Held(
                json.loads(row["config"]), row["time_ms"], source_hash, bool(slot["pinned"])
            )
            found[tuple(slot[name] for name in _PLACE)] = held
    return found


def _is_same(one: Held | None, other: Held | None) -> bool:
    return one is not None and other is not None and one[:3] == other[:3]


def _why_kept(ours: Held | None, theirs: Held) -> str:
    if ours is None:
        return "it was retired or shown wrong here"
    if ours.pinned:
        return "ours is pinned"
    if ours.time_ms and ours.time_ms < (theirs.time_ms or float("inf")):
        return "ours is faster"
    return "ours is later, or better checked"


def _verdict(
    before: Held | None, offered: Held | None, after: Held | None, is_declined: bool
) -> tuple[str, str] | None:
    """The kind of change, and its reason."""
    served = before if before and before.serves else None
    if served and not (after and after.serves):
        return (
            "removed",
            "it waits for the new source" if after else "it was retired or shown wrong",
        )
    if after and not _is_same(before, after):
        return "replaced" if before else "added", "it waits for the new source" * (not after.serves)
    if after and before and after.serves and not before.serves:
        return "added", "its source is current again"
    if after and before and after.pinned != before.pinned:
        return "replaced", "it is now pinned" if after.pinned else "it is no longer pinned"
    if offered is None:
        return None
    if _is_same(offered, after) and after and (after.serves or not is_declined):
        return "kept", SAME
    if is_declined:
        return "conflicts", f"its source {offered.source_hash[:8]} is not the name's here"
    return "kept", _why_kept(after, offered)


def changes(
    before: Mapping[Place, Held],
    offered: Mapping[Place, Held],
    after: Mapping[Place, Held],
    declined: Collection[str],
) -> Iterator[Change]:
    """`declined` has the names for which the file's source did not take over."""
    for place in before.keys() | offered.keys() | after.keys():
        name, options, sizes, backend, device = place
        states = before.get(place), offered.get(place), after.get(place)
        if verdict := _verdict(*states, name in declined and bool(backend)):
            kind, reason = verdict
            theirs = states[2] if kind in ("added", "replaced") else states[1]
            problem = json.loads(options), json.loads(sizes)
            yield Change(kind, name, *problem, backend, device, states[0], theirs, reason)
