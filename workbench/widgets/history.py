"""The earlier edits of each kernel: those run in this process, and those in the database."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from ..api.problem import Problem, runner_of
from ..api.template import Template
from ..runtime.devices import Device
from ..runtime.values import Value
from .ledger import Ledger

if TYPE_CHECKING:
    from ..store.edits import StoredEdit

#: The most edits that are kept and shown for one kernel.
KEPT = 12


class Place(NamedTuple):
    """What two problems must share for their times to be compared."""

    device: Device
    cache: str
    options: tuple[tuple[str, Value], ...]
    sizes: tuple[tuple[str, Value], ...]

    @classmethod
    def of(cls, problem: Problem) -> "Place":
        own = runner_of(problem).spec
        options, sizes = (tuple(sorted(values.items())) for values in own.point)
        return cls(own.device, own.cache, options, sizes)

    def resized(self, name: str, size: Value) -> "Place":
        return self._replace(sizes=tuple((n, size if n == name else v) for n, v in self.sizes))


class Edit(NamedTuple):
    hash: str
    text: str
    when: datetime
    #: The latest time of each right configuration, under its canonical spelling.
    times: dict[str, float]


class _Run(NamedTuple):
    hash: str
    text: str
    when: datetime
    ledgers: Mapping[Place, Ledger]


_runs: dict[str, list[_Run]] = {}


def record(template: Template, ledgers: Mapping[Place, Ledger]) -> None:
    """Note that this source is being measured into `ledgers`."""
    run = _Run(template.hash, template.text, datetime.now(UTC), ledgers)
    _runs[template.name] = [*_runs.get(template.name, []), run][-4 * KEPT :]


def earlier_edits(problem: Problem, stored: Iterable["StoredEdit"]) -> list[Edit]:
    """The other sources of this name that were ever right on this problem, the oldest first."""
    found = [Edit(e.hash, e.text, datetime.fromisoformat(e.created_at), e.times) for e in stored]
    for run in _runs.get(problem.template.name, []):
        if run.hash != problem.template.hash and (ledger := run.ledgers.get(Place.of(problem))):
            found.append(Edit(run.hash, run.text, run.when, ledger.times()))
    merged: dict[str, Edit] = {}
    for edit in sorted(found, key=lambda edit: edit.when):
        before = merged.pop(edit.hash, edit)
        merged[edit.hash] = edit._replace(times=before.times | edit.times)
    return [edit for edit in merged.values() if edit.times][-KEPT:]
