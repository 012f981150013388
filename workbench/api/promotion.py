"""The end of a study: the finals, the wide check, and what they mean for the stored winner."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..runtime.binding import obstacle
from ..runtime.errors import InputError
from ..runtime.values import Values, canonical, counted, describe
from ..store import failures, winners
from ..store.names import Barred
from ..store.store import Store
from ..store.trials import add_trials
from ..store.winners import Entry, Overtaken, Winner
from ..tuning.depths.outcome import RACE_CHECKS, Check
from ..tuning.finals import Verdict, beats, hold_finals, leaders
from ..tuning.requests import begin_checks, reach_of, types_of, wide_check
from ..tuning.runner import Runner
from ..tuning.spec import ProblemSpec
from ..tuning.trial import Trial, rejected
from .replacing import Replaced, replaced_by

#: Chooses the finalists among the trials that are still standing.
Pick = Callable[[Sequence[Trial]], list[Values]]


class Outcome(NamedTuple):
    verdict: Verdict
    #: The study's answer: the leader, or the stored winner if the leader only tied with it.
    best: Trial | None
    #: The slot's winner afterwards.
    winner: Winner | None
    promoted: bool
    #: What happened to the stored winner and why, in a sentence or two.
    note: str
    #: Whether the name had winners of another source until now.
    took_over: bool = False
    #: Whether the study has shown some stored winner wrong.
    showed_wrong: bool = False
    #: Whether its source may not take the name over.
    barred: bool = False
    #: The winner of an earlier edit that gave way.
    replaced: Replaced | None = None


class _Field(NamedTuple):
    """Who takes part in the finals, besides the stored winner."""

    trials: Sequence[Trial]
    pick: Pick
    default: Values | None
    #: A configuration that a user chose. No other can win in its place.
    only: Values | None = None


def adapted(spec: ProblemSpec, stored: Values) -> Values | None:
    """A configuration of another edit as one of this edit, if it is allowed at this problem."""
    knobs = spec.plan.names("tune")
    try:
        config = spec.complete({name: stored[name] for name in knobs if name in stored})
    except InputError:  # a value is no longer listed
        return None
    return None if obstacle(spec.scope(config)) else config


def _trial_of(verdict: Verdict, config: Values | None) -> Trial | None:
    return next((trial for trial in verdict.trials if trial.config == config), None)


def _best(verdict: Verdict, only: Values | None, defending: Values | None) -> Trial | None:
    best = next(iter(verdict.tied), None) if only is None else _trial_of(verdict, only)
    defender = _trial_of(verdict, defending)
    if best is None or not best.time_ms:
        return None
    return (
        defender if defender and defender.ok and not beats(best.samples, defender.samples) else best
    )


class Promotion:
    def __init__(self, store: Store, study_id: int, runner: Runner) -> None:
        self._store, self._study_id, self._runner, self._spec = store, study_id, runner, runner.spec
        #: The configurations that the finals or a deeper check have shown to fail.
        self._failed: dict[str, Trial] = {}
        self._checks: dict[str, Check] = {}

    def decide(
        self,
        trials: Sequence[Trial],
        default: Values | None,
        promote: bool = True,
        pick: Pick = leaders,
    ) -> Outcome:
        """Time the leaders, the default and the stored winner in turn, and store the result."""
        trials = [*trials, *self._try_lent(trials)]
        return self._settle(_Field(trials, pick, default), promote)

    def offer(self, config: Values) -> Outcome:
        """The same for one configuration that a user chose. The default can't win in its place."""
        default = self._spec.space.nearest_to_default()
        return self._settle(_Field((), lambda _: [config], default, config), True)

    def _try_lent(self, trials: Sequence[Trial]) -> list[Trial]:
        """Where configurations fail, those that production lends here must be checked too."""
        if not any(trial.status in ("wrong", "crashed") for trial in trials):
            return []
        spec, statuses = self._spec, {canonical(t.config): t.status for t in trials}
        doubtful = ("crashed",) if "ok" in statuses.values() else ("crashed", None)
        lent = winners.lent_configs(self._store, spec.definition.name, spec.point, spec.device)
        configs = [
            config
            for stored in lent
            if (config := adapted(spec, stored)) is not None
            and statuses.get(canonical(config)) in doubtful
        ]
        tried = self._runner.call(hold_finals, configs).trials if configs else []
        add_trials(self._store, self._study_id, tried, "final")
        return [trial for trial in tried if trial.ok]

    def _settle(self, field: _Field, promote: bool) -> Outcome:
        while True:
            try:
                outcome = self._attempt(field, promote)
                break
            except Overtaken:  # another process stored a winner meanwhile, which must be met too
                continue
        effects, said = failures.consequences(self._store, self._study_id), [outcome.note]
        if effects.get("withdrawn"):
            said.insert(0, "The stored winner is wrong, and was withdrawn.")
        if count := effects.get("restricted"):
            said.append(
                f"A configuration that failed had won at {counted(count, 'other problem')}, "
                "and is no longer lent from there."
            )
        return outcome._replace(note=" ".join(said), showed_wrong=bool(effects))

    def _survives(self, trial: Trial, thorough: bool = True) -> bool:
        """Whether the wide check lets it win."""
        check = wide_check(self._runner, trial.config, thorough)
        self._checks[key := canonical(trial.config)] = check
        if check.bar:
            self._failed[key] = rejected(trial, check.bar, "wide")
        heed_check(self._store, self._study_id, check)
        return not check.bar

    def _standing(self, trials: Sequence[Trial]) -> list[Trial]:
        return [
            trial for trial in trials if trial.ok and canonical(trial.config) not in self._failed
        ]

    def _finals(
        self, field: _Field, stored: Values | None, defending: Values | None, cleared: Values | None
    ) -> Verdict:
        """Finals whose best has passed the wide check, unless it is the one `cleared` earlier.

        The `stored` configuration takes part. It is `defending` only if it is of this source.
        """
        while True:
            picked = field.pick(self._standing(field.trials))
            entrants = (c for c in (*picked, field.default, stored) if c is not None)
            configs = [config for config in entrants if canonical(config) not in self._failed]
            self._runner.hint(begin_checks, [config for config in configs if config != cleared])
            verdict = self._runner.call(hold_finals, configs)
            self._failed |= {canonical(t.config): t for t in verdict.trials if not t.ok}
            if any(config not in picked for config in field.pick(self._standing(field.trials))):
                continue  # a finalist that failed leaves its place to the next
            best = _best(verdict, field.only, defending)
            if best is None or best.config == cleared:
                break
            if self._survives(best):
                if (
                    (default := _trial_of(verdict, field.default))
                    and default.ok
                    and default is not best
                ):
                    self._survives(default, thorough=False)
                break
            # A missing barrier saves time, so the next leaders may well have the same race.
            ranked = sorted(self._standing(field.trials), key=lambda trial: trial.time_ms or 0)
            any(map(self._survives, ranked))

        def checked(trials: Sequence[Trial]) -> list[Trial]:
            return [
                replace(trial, depth="wide") if canonical(trial.config) in self._checks else trial
                for trial in self._standing(trials)
            ]

        timed = checked(verdict.trials)
        tied = [t for t in timed if t.time_ms and not beats(timed[0].samples, t.samples)]
        return Verdict([*timed, *self._failed.values()], tied)

    def _stored(self) -> Winner | None:
        spec = self._spec
        return winners.current_winner(self._store, spec.definition.name, spec.point, spec.device)

    def _attempt(self, field: _Field, promote: bool) -> Outcome:
        spec, stored = self._spec, self._stored()
        setting = adapted(spec, stored.config) if stored else None
        is_ours = stored is not None and stored.is_of(spec.definition)
        defending = setting if is_ours else None
        is_current = is_ours and stored and not _outdated(stored, self._runner)
        verdict = self._finals(field, setting, defending, defending if is_current else None)
        add_trials(self._store, self._study_id, verdict.trials, "final")

        defender, best = _trial_of(verdict, defending), _best(verdict, field.only, defending)
        reason = _reason(best, stored, defender, self._runner) if best else ""
        if (old := _trial_of(verdict, setting)) and not old.ok:
            stored = self._stored()  # which may have been withdrawn just now
        if (offered := _trial_of(verdict, field.only)) and not offered.time_ms:
            return Outcome(verdict, None, stored, False, f"Not stored: {offered.outcome()}")
        if best and best is defender and is_current:
            leads = defender is verdict.tied[0]
            how = "is still the fastest" if leads else "was not beaten beyond the noise"
            return Outcome(verdict, best, stored, False, f"The stored winner {how}, and stays.")
        if is_ours and stored and stored.pinned and not stored.waiting:
            warning = f" It is now {defender.outcome()}" if defender and not defender.ok else ""
            return Outcome(
                verdict, best, stored, False, f"The stored winner is pinned, and stays.{warning}"
            )
        if not promote:
            return Outcome(verdict, best, stored, False, "Nothing was promoted, as asked.")
        if best is None:
            return Outcome(verdict, None, stored, False, "Nothing was stored as winner.")

        fallback = _trial_of(verdict, field.default)
        last_resort = self._entry(fallback, True) if fallback and fallback.ok else None
        entry = last_resort if last_resort and fallback is best else self._entry(best, False)
        replaced = None
        if stored and not is_ours:
            replaced = replaced_by(best, stored, self._runner, self._store)
        try:
            winner, took_over = winners.promote(
                self._store, self._study_id, entry, last_resort, stored, reason
            )
        except Barred as why:
            note = f"This edit's trials are stored, but it didn't take over. {why}"
            return Outcome(verdict, best, stored, False, note, barred=True)
        check = self._checks[canonical(best.config)]
        note = f"Stored as winner: {reason}; {RACE_CHECKS[check.race_check]}."
        if replaced:
            note += f" {replaced}"
            if replaced.in_turn and replaced.speedup < 1 and not replaced.tied:
                note += f" `workbench winners --rollback {winner.id}` goes back to it."
        if not winner.serves_nearby:
            why_not = check.objection or "A study at other sizes has found it wrong."
            note += f" It serves these exact sizes only. {why_not}"
        if names := ", ".join(check.fixed_scalars):
            example = next(finding for finding in check.findings if finding.scalars)
            note += f" It serves only the stated {names}. {example.message}"
        return Outcome(verdict, best, winner, True, note, took_over, replaced=replaced)

    def _entry(self, trial: Trial, is_default: bool) -> Entry:
        check = self._checks[canonical(trial.config)]
        return entry_for(self._runner, trial, check, is_default)


def heed_check(store: Store, study_id: int, check: Check) -> None:
    """What it saw at other sizes holds for every winner with that configuration."""
    for finding in check.findings:
        if finding.kind == "sizes":
            said = {"config": check.config, "checked_against": check.checked_against}
            reason = f"wrong: {finding.message}"
            failures.heed_finding(store, study_id, sizes=finding.sizes, reason=reason, **said)


def entry_for(runner: Runner, trial: Trial, check: Check, is_default: bool = False) -> Entry:
    """A trial that its wide check doesn't bar, as the store takes it."""
    types = runner.call(types_of, trial.config)
    reach = reach_of(runner, check, is_default)
    return Entry(trial, *types, not check.objection, check.race_check, reach)


def _outdated(stored: Winner, runner: Runner) -> str:
    """What a check would add to its record, if anything."""
    if stored.waiting:
        return "for a source that is current again"
    if stored.imported:
        return "here"
    if not stored.race_check:
        return "for races"
    if stored.checked_against == "default" and runner.maker.checked_against == "expect":
        return "against an expect"
    return "under this driver" * (stored.driver != runner.spec.device.driver)


def _reason(best: Trial, stored: Winner | None, defender: Trial | None, runner: Runner) -> str:
    if stored is None:
        return "the first for this problem"
    if defender is None:
        return "it supersedes the winner for an earlier edit"
    if best is defender:
        return f"the same configuration, now checked {_outdated(stored, runner)}"
    if defender.time_ms and best.time_ms:
        return f"{defender.time_ms / best.time_ms:.3f}× as fast as {describe(defender.config)}"
    return f"the old one ({describe(defender.config)}) now ends as {defender.status}"
