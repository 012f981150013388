"""One stored configuration, checked and timed again on its own device.

The database is written only where a check has something new to say of it.
"""

import math
from collections.abc import Callable
from typing import Any

from ...runtime.coverage import checker
from ...runtime.errors import DatabaseError
from ...runtime.sources import same_behaviour
from ...runtime.values import Values, describe
from ...store.names import Barred, is_current
from ...store.proposals import Proposal
from ...store.rules import bound_old_rule
from ...store.sources import origin_of
from ...store.winners import (
    Entry,
    Overtaken,
    Winner,
    confirm,
    coverage_of,
    current_winner,
    pin,
    promote,
)
from ...tuning.depths.outcome import Check
from ...tuning.edits import ratio_in_words
from ...tuning.finals import hold_finals
from ...tuning.requests import run_fully, wide_check
from ...tuning.trial import Trial, duration, rejected
from ..promotion import adapted, entry_for, heed_check
from ..run import StudyRun
from .finding import Finding

#: A slow-down counts only if it shows this often in a row.
_ATTEMPTS = 3


class _Examination:
    def __init__(self, finding: Finding, run: StudyRun, slowdown: float) -> None:
        self._finding, self._run = finding, run
        self._store, self._runner, self._spec = run.store, run.runner, run.runner.spec
        self._most = (finding.stored_ms or math.inf) * (1 + slowdown / 100)
        self._fastest = math.inf

    def _tried(self) -> tuple[Trial, Check | None]:
        """Without a check, the trial is a failure."""
        config = adapted(self._spec, self._finding.config) or {}
        for _ in range(_ATTEMPTS):  # timed as in the finals, where the stored time comes from
            (trial,) = self._runner.call(hold_finals, [config]).trials
            if not trial.ok:
                return trial, None
            self._fastest = min(self._fastest, trial.time_ms or math.inf)
            if self._fastest <= self._most:
                break
        check = wide_check(self._runner, config)
        return (rejected(trial, check.bar, "wide"), None) if check.bar else (trial, check)

    def _passed(self, trial: Trial, said: str) -> dict[str, Any]:
        stored_ms, fastest = self._finding.stored_ms, self._fastest
        if fastest == math.inf:  # the device's timer can't be believed
            return {"status": "ok", "message": f"{trial.message}{said}"}
        if stored_ms and fastest > self._most:
            loss = f"{duration(fastest)} is {fastest / stored_ms - 1:.0%} more than"
            advice = f"Tune {describe(self._finding.sizes) or 'it'} afresh."
            message = f"{loss} {duration(stored_ms)}. {advice}{said}"
            return {"status": "slower", "message": message, "time_ms": fastest}
        if trial.checked_against == "default":
            said = f"No expect: compared with the default configuration only.{said}"
        return {"status": "ok", "time_ms": fastest, "message": said.strip()}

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

    def _entries(self, trial: Trial, check: Check) -> tuple[Entry, Entry | None]:
        """The trial's, and that of the default."""
        self._run.record([trial])
        is_default = trial.config == self._spec.space.nearest_to_default()
        entry = entry_for(self._runner, trial, check, is_default)
        if found := self._default(trial.config):
            return entry, entry_for(self._runner, *found, is_default=True)
        return entry, entry if is_default else None


class ProposalExamination(_Examination):
    """Of a line that had no check. If it is right, it becomes its problem's winner."""

    def run(self, proposal: Proposal) -> dict[str, Any]:
        trial, check = self._tried()
        if check is None:
            return {"status": trial.status, "message": f"Its line stays unchecked. {trial.message}"}
        if not (trial.time_ms and is_current(self._store, self._spec.definition)):
            return self._passed(trial, "")
        spec = self._spec
        heed_check(self._store, self._run.id, check)
        entries = self._entries(trial, check)
        try:
            old = current_winner(self._store, spec.definition.name, spec.point, spec.device)
            if old and old.pinned:
                pin(self._store, old.id, pinned=False)
            new, _ = promote(self._store, self._run.id, *entries, old, "its line was verified")
        except (Barred, Overtaken) as reason:
            return {"status": "unchecked", "message": f"It was right, but not stored. {reason}"}
        if proposal.pinned:
            pin(self._store, new.id)
        said = " Its line is now checked, and serves here. Export again to record that."
        if old and old.time_ms and not old.waiting:
            said += (
                f" It is {ratio_in_words(old.time_ms / self._fastest)} than the stored winner was."
            )
        return self._passed(trial, said) | {"id": new.id}


class WinnerExamination(_Examination):
    def run(self, winner: Winner) -> dict[str, Any]:
        self._winner = winner
        trial, check = self._tried()
        if check is None:
            return self._failed(trial)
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
        return self._passed(trial, said)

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

    def _confirm(self, trial: Trial, check: Check) -> str:
        heed_check(self._store, self._run.id, check)
        if not self._winner.is_of(self._spec.definition):
            return ""
        confirm(self._store, self._run.id, self._winner.id, *self._entries(trial, check))
        is_limited = check.objection or check.fixed_scalars
        return " It now serves only what passed." if is_limited else ""
