"""Which source each name has after a merge. Theirs takes over only if it descends from ours."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from ..runtime.sources import Sources, Versioned, same_source
from .names import Barred, ancestors, check_unpinned, is_in_use, overlapping, stored_ancestors
from .shared import rows, sources_of
from .snapshot import Snapshot


@dataclass
class Descent:
    """What becomes of one name."""

    kept: list[Versioned]
    #: Those of theirs that become ours.
    ancestors: dict[str, str] = field(default_factory=dict)
    took_over: bool = False
    conflict: bool = False
    notes: list[str] = field(default_factory=list)


class _Theirs:
    """The other file's rows, by name."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.sources = Sources(lambda _, number: [snapshot["sources"][number]], Path())
        self._variants: dict[str, list[int]] = defaultdict(list)
        self._pinned: dict[str, list[int]] = defaultdict(list)
        self._ancestors: dict[str, list[Any]] = defaultdict(list)
        self._of_format_1: dict[str, list[Any]] = defaultdict(list)
        for _, row in sorted(snapshot["variants"].items(), reverse=True):
            self._variants[row["name"]].append(row["source_id"])
        for row in snapshot["ancestors"].values():
            self._ancestors[row["name"]].append((row["identity"], row["created_at"]))
        for number, row in snapshot["winners"].items():
            slot = snapshot["slots"][row["slot_id"]]
            if slot["backend"] and slot["pinned"] and slot["winner_id"] == number:
                self._pinned[slot["name"]].append(row["source_id"])
            if slot["backend"] and row["coverage"] is None and row["imported"] is None:
                self._of_format_1[slot["name"]].append((row["source_id"], row["created_at"]))

    def current(self, name: str) -> list[Versioned]:
        return self.sources.among(name, self._variants[name], lambda: self._pinned[name])

    def ancestors(self, name: str) -> dict[str, str]:
        return ancestors(self._ancestors[name], self._of_format_1[name], self.sources.__getitem__)


def _objection(
    transaction: Session, name: str, source: Versioned, rival: Versioned, left: dict[str, str]
) -> str | None:
    """Why `source` doesn't replace our `rival`. `left` is when they left each of their sources.

    After a rollback each has left the other's, and the later step counts.
    """
    we_left = stored_ancestors(transaction, name).get(source.plan.identity, "")
    if left.get(rival.plan.identity, "") <= we_left:
        return "which ours has replaced." if we_left else "which doesn't descend from ours."
    try:
        check_unpinned(transaction, name, source)
    except Barred as reason:
        return f"which would replace it. {reason}"
    return None


def _descent(transaction: Session, name: str, theirs: _Theirs) -> Descent:
    is_ours = rows(transaction, "SELECT 1 FROM variants WHERE name = ? LIMIT 1", name)
    found = Descent(list(sources_of(transaction).current(name)) if is_ours else [])
    left = theirs.ancestors(name)
    for source in theirs.current(name):
        rivals = overlapping(found.kept, source)
        if any(same_source(rival, source) for rival in rivals):
            continue
        holding = rivals if is_in_use(transaction, name) else []
        reasons = ((r, _objection(transaction, name, source, r, left)) for r in holding)
        if refusal := next(((rival, reason) for rival, reason in reasons if reason), None):
            found.conflict = True
            found.notes.append(
                f"'{name}' stays at the source {refusal[0].hash[:8]}. The file has "
                f"{source.hash[:8]}, {refusal[1]} Its winners are kept but don't serve. They will "
                "if you tune that source here."
            )
            continue
        found.kept = [source, *(other for other in found.kept if other not in rivals)]
        for rival in rivals:
            found.took_over = True
            found.notes.append(
                f"'{name}' has moved from the source {rival.hash[:8]} to {source.hash[:8]}. "
                "`workbench sweep TEMPLATE --stored` tunes what still waits."
            )
    if not found.conflict:
        current = {source.plan.identity for source in found.kept}
        found.ancestors = {key: moment for key, moment in left.items() if key not in current}
    return found


def descents(transaction: Session, snapshot: Snapshot) -> dict[str, Descent]:
    """For each name that the other file has. Call it before any row is added."""
    theirs = _Theirs(snapshot)
    names = {row["name"] for table in ("slots", "variants") for row in snapshot[table].values()}
    return {name: _descent(transaction, name, theirs) for name in sorted(names)}
