"""Going through the stored winners, as after a new driver or for a pull request."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from ...runtime.devices import Device, stored_as
from ...runtime.discovery import find_device, present_devices
from ...runtime.errors import DatabaseError, InputError, NotFoundError, WorkbenchError, suggest
from ...runtime.plan import Point
from ...runtime.values import canonical
from ...store.names import is_current
from ...store.proposals import Proposal, open_proposals
from ...store.sources import Origin, latest_origin, origin_of
from ...store.store import Store
from ...store.winners import Winner, current_winner, list_winners
from ...template.readers.c import SUFFIXES
from ...tuning.checking.expectation import CheckSettings
from ...tuning.checking.inputs import Inputs
from ...tuning.depths.checked import Checked
from ...tuning.local import LocalRunner
from ...tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS, Timeouts
from ..carrying import point_in
from ..problem import runner_of
from ..promotion import adapted
from ..run import StudyRun
from ..stored import stored_data, template_of
from ..template import Template, checks_of, definition_of
from .examination import ProposalExamination, WinnerExamination
from .finding import Finding
from .stand_in import StandIn

#: Percent. Less is within what a card's temperature and its host do to a time.
SLOWDOWN = 10.0
_WAITING = (
    "It is of an earlier edit, and waits for `workbench sweep TEMPLATE --stored` on its device."
)


def verify(
    name: str | Template | None = None,
    *,
    db: str | os.PathLike[str] | None = None,
    device: object = None,
    slowdown: float = SLOWDOWN,
    inputs: Inputs | None = None,
    expect: Callable[..., Any] | None = None,
    timeout: float = RUN_SECONDS,
    build_timeout: float = BUILD_SECONDS,
    trust: bool = False,
) -> list[Finding]:
    """Check and time the stored winners again, as after a new driver or for a pull request.

    Each winner runs on the device here that has its device's name, and stops serving if it is
    wrong.

    Args:
        name: A kernel's name, or None for all kernels. The stored sources are then run. It may also
            be a `Template`, whose own text is run. Where a winner's device is absent, that text is
            compiled for the device and checked on the CPU.
        db: The database. The default is `$WORKBENCH_DB`, or else `./db.sqlite`.
        device: Verify only this device's winners.
        slowdown: The loss of speed, in percent, that counts as a failure.
        inputs, expect: As in `Template.at`, for winners that were tuned with them.
        timeout, build_timeout: The most seconds that one run and one build may take.
        trust: Whether to run a stored source's Python, such as its `expect` lines, although you
            have never loaded that source.

    Returns:
        A list with an item for each winner, which has its `status`, `message`, `time_ms`,
        `stored_ms` and `failed`.

    Example:
        >>> findings = wb.verify("twice", slowdown=float("inf"))  # only whether they are right
        >>> [finding.status for finding in findings]
        ['ok', 'ok']
    """
    timeouts = Timeouts(timeout, build_timeout)
    data = {"inputs": inputs, "expect": expect}
    return list(findings(name, db, device, slowdown, timeouts, data, trust))


def findings(
    template: str | Template | None,
    db: str | os.PathLike[str] | None,
    device: object,
    slowdown: float,
    timeouts: Timeouts,
    data: dict[str, Any],
    trust: bool,
) -> Iterator[Finding]:
    if not isinstance(slowdown, (int, float)) or not 0 <= slowdown <= math.inf:
        raise InputError(f"slowdown must be a percentage from 0 up, such as 10; not {slowdown!r}.")
    store = Store(db, create=False)
    name = template.name if isinstance(template, Template) else template
    if name is None and any(value is not None for value in data.values()):
        raise InputError("inputs and expect belong to one template. Name it.")
    with store.reading() as transaction:
        proposals = open_proposals(transaction, name)
    given = template if isinstance(template, Template) else None
    winners = list_winners(store, name, waiting=given is not None)
    if not (winners or proposals):
        names = {winner.name for winner in list_winners(store)}
        hint = f" for '{name}'. {suggest(name, names)}" if name else "."
        if isinstance(template, str) and template.endswith(SUFFIXES):
            raise NotFoundError(f"There is no file {template}, and no kernel of that name.")
        raise NotFoundError(f"{store.path} has no winners{hint}")
    devices = present_devices() if device is None else [find_device(device)]
    work = _Verification(store, given, devices, slowdown, timeouts, data, trust)
    if device is not None:  # the others' are not asked for
        work.stand_in = None
    adopted = set()
    for proposal in proposals:
        yield (finding := work.of_proposal(proposal))
        adopted |= {proposal.slot} if finding.id else set()
    backends = definition_of(given).plan.backends if given else ()
    has_own = any(winner.backend in backends for winner in winners)
    for winner in winners:
        slot = canonical([winner.name, winner.options, winner.sizes, winner.backend, winner.device])
        # One of another driver is of the name's source in the other language.
        if slot not in adopted and not (has_own and winner.backend not in ("", *backends)):
            yield work.of_winner(winner)


class _Verification:
    def __init__(
        self,
        store: Store,
        given: Template | None,
        devices: Sequence[Device],
        slowdown: float,
        timeouts: Timeouts,
        data: dict[str, Any],
        trust: bool,
    ) -> None:
        self._store, self._given, self._devices = store, given, devices
        self._slowdown, self._timeouts, self._data, self._trust = slowdown, timeouts, data, trust
        self._seen: dict[str, Checked] = {}
        self.stand_in = StandIn(store, timeouts) if given else None
        self._is_stored = given is None or is_current(store, definition_of(given))

    def of_winner(self, winner: Winner) -> Finding:
        shared = ("id", "name", "options", "sizes", "config", "device", "backend")
        finding = Finding(
            **{field: getattr(winner, field) for field in shared},
            stored_driver=winner.driver,
            stored_ms=winner.time_ms,
            status="skipped",
        )
        if not winner.backend:
            return replace(
                finding, message="Entries that were imported without a source can't be run."
            )
        waits = winner.waiting and self._is_stored
        if waits and stored_as(self._devices, winner.backend, winner.device):
            return replace(finding, message=_WAITING)

        def examine(run: StudyRun) -> dict[str, Any]:
            return WinnerExamination(finding, run, self._slowdown).run(winner)

        origin = partial(origin_of, self._store, winner.id)
        found = self._tried(finding, winner.cache, origin, examine)
        if waits:
            return replace(found, message=f"{_WAITING} {found.message}")
        if self._given and (winner.waiting or not winner.is_of(definition_of(self._given))):
            return self._edited(found, None if winner.waiting else winner.source_hash)
        return found

    def of_proposal(self, proposal: Proposal) -> Finding:
        name, options, sizes, backend, device, config, _ = proposal
        old = current_winner(
            self._store, name, Point(options, sizes), Device(device, backend=backend)
        )
        old = old if old and not old.waiting else None
        finding = Finding(None, name, options, sizes, config, device, backend, "", None, "skipped")

        def origin() -> Origin:
            found = origin_of(self._store, old.id) if old else latest_origin(self._store, name)
            if found is None and self._given is None:
                raise InputError("The database has no source for it. Name its template's file.")
            return found or Origin(definition_of(cast(Template, self._given)), None)

        def examine(run: StudyRun) -> dict[str, Any]:
            spec = run.runner.spec
            names = {*spec.space.knobs, *spec.point.options, *spec.point.sizes}
            for odd in sorted(names ^ {*config, *options, *sizes}):
                what = "lacks" if odd in names else "has the unknown name"
                return {"status": "unchecked", "message": f"Its line {what} '{odd}'."}
            return ProposalExamination(finding, run, self._slowdown).run(proposal)

        found = self._tried(finding, old.cache if old else "cold", origin, examine)
        if found.status in ("skipped", "partial"):
            why = f"Its line had no check, and still has none. {found.message}"
            found = replace(found, status="unchecked", message=why)
        return found if self._is_stored else self._edited(found, None)

    def _edited(self, finding: Finding, stored_hash: str | None) -> Finding:
        if finding.failed:
            return finding
        stale = f"The database has another source{f', {stored_hash[:8]}' if stored_hash else ''}."
        return replace(finding, status="edited", message=f"{stale} {finding.message}".strip())

    def _tried(
        self,
        finding: Finding,
        cache: str,
        origin: Callable[[], Origin],
        examine: Callable[[StudyRun], dict[str, Any]],
    ) -> Finding:
        device = stored_as(self._devices, finding.backend, finding.device)
        absent = f"{finding.device} is not among the {finding.backend} devices in use."
        if device is None and self.stand_in is None:
            return replace(finding, message=absent)
        try:
            template = self._template(origin())
            plan = definition_of(template).plan
            if not (point := point_in(plan, Point(finding.options, finding.sizes))):
                raise InputError("This source doesn't have that problem.")
            if finding.backend not in plan.backends:
                raise InputError(f"This source is {plan.language.title}, which doesn't run there.")
            pose = partial(template.at, cache=cache, seed=checks_of(template).seed, **self._data)
            if device is None:
                assert self.stand_in is not None
                return self.stand_in.examine(finding, definition_of(template), point, pose)
            spec = runner_of(pose(point.options | point.sizes, device=device)).spec
            if adapted(spec, finding.config) is None:
                raise InputError("Its configuration is not allowed there.")
        except InputError as reason:
            return replace(finding, message=str(reason))
        except DatabaseError as damage:  # to this source alone, which production refuses too
            return replace(finding, status="wrong", message=str(damage))
        seen = self._seen.setdefault(spec.definition.hash, Checked())
        try:
            runner = LocalRunner(spec, seen).opened(self._timeouts)
            outcome = examine(StudyRun(runner, self._store, "verify"))
        except WorkbenchError as error:  # such as an expect that fails, or no room
            outcome = {"status": "invalid", "message": str(error)}
        return replace(finding, driver=device.driver, **outcome)

    def _template(self, origin: Origin) -> Template:
        """With the seed and the tolerances of its tuning, unless the caller has others."""
        own = checks_of(self._given) if self._given else CheckSettings()
        if own == CheckSettings() and all(value is None for value in self._data.values()):
            own = stored_data(origin)
        if self._given:
            return Template(definition_of(self._given), own)
        return template_of(origin, own, self._trust)
