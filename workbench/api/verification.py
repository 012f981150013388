"""Checking and timing the stored winners again, as after a new driver or an upgrade.

The database is written only where a check has something new to say of a winner.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..runtime.coverage import checker
from ..runtime.devices import Device, stored_as
from ..runtime.discovery import find_device, present_devices
from ..runtime.errors import DatabaseError, InputError, NotFoundError, WorkbenchError, suggest
from ..runtime.plan import Point
from ..runtime.sources import same_behaviour
from ..runtime.values import Values, describe
from ..store.rules import bound_old_rule
from ..store.sources import origin_of
from ..store.store import Store
from ..store.winners import Winner, confirm, coverage_of, list_winners
from ..tuning.checking.expectation import CheckSettings
from ..tuning.checking.inputs import Inputs
from ..tuning.depths.checked import Checked
from ..tuning.depths.outcome import Check
from ..tuning.finals import hold_finals
from ..tuning.local import LocalRunner
from ..tuning.requests import run_fully, wide_check
from ..tuning.spec import ProblemSpec
from ..tuning.trial import Trial, duration, rejected
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS, Timeouts
from .carrying import point_in
from .problem import runner_of
from .promotion import adapted, entry_for, heed_check
from .run import StudyRun
from .stored import stored_data, template_of
from .template import Template, checks_of, definition_of

#: Percent. Less is within what a card's temperature and its host do to a time.
SLOWDOWN = 10.0
#: A slow-down counts only if it shows this often in a row.
_ATTEMPTS = 3


@dataclass(frozen=True)
class Finding:
    """What became of one winner."""

    #: Its number in `workbench winners`.
    id: int
    name: str
    options: Values
    sizes: Values
    config: Values
    device: str
    backend: str
    #: The driver and the time that it was stored with.
    stored_driver: str
    stored_ms: float | None
    #: "ok", "slower", "edited", "skipped", or the status of a trial that failed.
    status: str
    message: str = ""
    driver: str | None = None
    time_ms: float | None = None

    @property
    def failed(self) -> bool:
        return self.status not in ("ok", "skipped")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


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
    """Check and time the winners in `db` again: those of one template, by name or itself, or all.

    Each runs on the device here that has its device's name, and stops serving if it is wrong. A
    `Template` runs its own text. For a name the stored source runs, whose `expect` lines are
    Python: only if you have loaded them before, or `trust` them.

    `slowdown` is the loss in percent that counts as a failure. `inputs` and `expect` are
    as in `Template.at`, for winners that were tuned with them.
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
    if not (winners := list_winners(store, name)):
        names = {winner.name for winner in list_winners(store)}
        hint = f" for '{name}'. {suggest(name, names)}" if name else "."
        raise NotFoundError(f"{store.path} has no winners{hint}")
    devices = present_devices() if device is None else [find_device(device)]
    checked: dict[str, Checked] = {}
    backends = definition_of(template).plan.backends if isinstance(template, Template) else ()
    has_own = any(winner.backend in backends for winner in winners)
    for winner in winners:
        shared = ("id", "name", "options", "sizes", "config", "device", "backend")
        finding = Finding(
            **{field: getattr(winner, field) for field in shared},
            stored_driver=winner.driver,
            stored_ms=winner.time_ms,
            status="skipped",
        )
        is_edit = isinstance(template, Template) and not winner.is_of(definition_of(template))
        if is_edit and winner.backend not in ("", *backends) and has_own:
            continue  # it is of the name's source in the other language
        try:
            spec = _spec_for(store, winner, devices, template, data, trust)
        except InputError as reason:
            finding = replace(finding, message=str(reason))
        except DatabaseError as damage:  # to this source alone, which production refuses too
            finding = replace(finding, status="wrong", message=str(damage))
        else:
            seen = checked.setdefault(spec.definition.hash, Checked())
            try:
                runner = LocalRunner(spec, seen).opened(timeouts)
                outcome = _Examination(winner, StudyRun(runner, store, "verify")).run(slowdown)
            except WorkbenchError as error:  # such as an expect that fails, or no room
                outcome = {"status": "invalid", "message": str(error)}
            finding = replace(finding, driver=spec.device.driver, **outcome)
        if is_edit and winner.backend and not finding.failed:
            stale = f"The database has another source, {winner.source_hash[:8]}. {finding.message}"
            finding = replace(finding, status="edited", message=stale.strip())
        yield finding


def _spec_for(
    store: Store,
    winner: Winner,
    devices: Sequence[Device],
    given: str | Template | None,
    data: dict[str, Any],
    trust: bool,
) -> ProblemSpec:
    """Raises `InputError` with the reason why this winner can't be tried."""
    if not winner.backend:
        raise InputError("Entries that were imported without a source can't be run.")
    if (device := stored_as(devices, winner.backend, winner.device)) is None:
        raise InputError(f"{winner.device} is not among the {winner.backend} devices in use.")
    origin = origin_of(store, winner.id)
    own = checks_of(given) if isinstance(given, Template) else CheckSettings()
    if own == CheckSettings() and all(value is None for value in data.values()):
        own = stored_data(origin)
    if isinstance(given, Template):
        template = Template(definition_of(given), own)
    else:
        template = template_of(origin, own, trust)
    if not (point := point_in(definition_of(template).plan, Point(winner.options, winner.sizes))):
        raise InputError("This source doesn't have that problem.")
    at = point.options | point.sizes
    spec = runner_of(template.at(at, device=device, cache=winner.cache, seed=own.seed, **data)).spec
    if adapted(spec, winner.config) is None:
        raise InputError("Its setting is not allowed there.")
    return spec


class _Examination:
    """Of one winner."""

    def __init__(self, winner: Winner, run: StudyRun) -> None:
        self._winner, self._run = winner, run
        self._store, self._runner, self._spec = run.store, run.runner, run.runner.spec

    def run(self, slowdown: float) -> dict[str, Any]:
        winner, config = self._winner, adapted(self._spec, self._winner.config) or {}
        most = (winner.time_ms or math.inf) * (1 + slowdown / 100)
        fastest = math.inf
        for _ in range(_ATTEMPTS):  # timed as in the finals, where the stored time comes from
            (trial,) = self._runner.call(hold_finals, [config]).trials
            if not trial.ok:
                return self._failed(trial)
            if (fastest := min(fastest, trial.time_ms or math.inf)) <= most:
                break
        check = wide_check(self._runner, config)
        if check.bar:
            return self._failed(rejected(trial, check.bar, "wide"))
        coverage = coverage_of(self._store, winner.id)
        bounds, message = coverage.scalars if coverage else {}, ""
        if any(bounds.get(name, "none") is not None for name in check.fixed_scalars):
            message = f"It served other scalars too. {check.findings[-1].message}"
        if winner.serves_nearby and check.objection:
            message = f"It served other sizes too. {check.objection}"
        is_new = winner.driver != self._spec.device.driver and not (
            coverage and checker(self._spec.device) in coverage.devices
        )
        is_due = message or is_new or not coverage or winner.serves_nearby == bool(check.objection)
        said = self._recorded(lambda: self._confirm(trial, check)) if is_due else ""
        if message:
            return {"status": "wrong", "message": f"{message}{said}"}
        if fastest == math.inf:  # the device's timer can't be believed
            return {"status": "ok", "message": f"{trial.message}{said}"}
        if winner.time_ms and fastest > most:
            loss = f"{duration(fastest)} is {fastest / winner.time_ms - 1:.0%} more than"
            advice = f"Tune {describe(winner.sizes) or 'it'} afresh."
            message = f"{loss} {duration(winner.time_ms)}. {advice}{said}"
            return {"status": "slower", "message": message, "time_ms": fastest}
        if trial.checked_against == "default":
            message = "No expect: compared with the default configuration only."
        return {"status": "ok", "time_ms": fastest, "message": f"{message}{said}".strip()}

    def _failed(self, trial: Trial) -> dict[str, Any]:
        def withdraw() -> str:
            self._run.record([trial])
            self._default(trial.config)
            return " It was withdrawn."

        said = self._recorded(withdraw) if trial.status in ("wrong", "crashed") else ""
        return {"status": trial.status, "message": f"{trial.message}{said}"}

    def _recorded(self, record: Callable[[], str]) -> str:
        """Unless what ran was other code than the winner's. Returns a sentence to add."""
        spec = self._spec
        if not same_behaviour(spec.definition, origin_of(self._store, self._winner.id).definition):
            return ""
        try:
            bound_old_rule(self._store, spec.definition.name, spec.point.options, spec.device)
            return record()
        except DatabaseError as error:
            return f" This couldn't be recorded, so production goes on as before. {error}"

    def _default(self, but: Values) -> tuple[Trial, Check] | None:
        """The default, if it is another configuration and may serve. A failure is recorded."""
        if (config := self._spec.space.nearest_to_default()) in (None, but):
            return None
        assert config is not None
        trial = self._runner.call(run_fully, config)
        if trial.ok:
            check = wide_check(self._runner, config, thorough=False)
            if not check.bar:
                return trial, check
            trial = rejected(trial, check.bar, "wide")
        self._run.record([trial])
        return None

    def _confirm(self, trial: Trial, check: Check) -> str:
        heed_check(self._store, self._run.id, check)
        if not self._winner.is_of(self._spec.definition):
            return ""
        self._run.record([trial])
        is_default = trial.config == self._spec.space.nearest_to_default()
        entry = entry_for(self._runner, trial, check, is_default)
        default = entry if is_default else None
        if found := self._default(trial.config):
            default = entry_for(self._runner, *found, is_default=True)
        confirm(self._store, self._run.id, self._winner.id, entry, default)
        is_limited = check.objection or check.fixed_scalars
        return " It now serves only what passed." if is_limited else ""
