"""The end of a study: the finals, the wide check, and what they mean for the stored winner."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..runtime.values import Values, canonical, describe
from ..store import winners
from ..store.store import Store
from ..store.trials import add_trials
from ..store.winners import Entry, Overtaken, Winner
from ..tuning.depths.outcome import RACE_CHECKS, Check
from ..tuning.finals import Verdict, beats, leaders
from ..tuning.processes.worker import Limits
from ..tuning.station import Station
from ..tuning.trial import Trial, rejected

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


class _Field(NamedTuple):
    """Who takes part in the finals, besides the stored winner."""

    trials: Sequence[Trial]
    pick: Pick
    default: Values | None
    #: A configuration that a user chose. No other can win in its place.
    only: Values | None = None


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
    def __init__(
        self,
        store: Store,
        study_id: int,
        station: Station,
        limits: Limits,
        cancelled: Callable[[], bool],
    ) -> None:
        self._store = store
        self._study_id = study_id
        self._station = station
        self._evaluator = station.evaluator
        self._limits = limits
        self._cancelled = cancelled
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
        return self._settle(_Field(trials, pick, default), promote)

    def offer(self, config: Values) -> Outcome:
        """The same for one configuration that a user chose. The default can't win in its place."""
        default = self._evaluator.space.nearest_to_default()
        return self._settle(_Field((), lambda _: [config], default, config), True)

    def _settle(self, field: _Field, promote: bool) -> Outcome:
        while True:
            try:
                return self._attempt(field, promote)
            except Overtaken:  # another process stored a winner meanwhile, which must be met too
                continue

    def _survives(self, trial: Trial, thorough: bool = True) -> bool:
        """Whether the wide check lets it win."""
        check = self._station.check(trial.config, self._limits, self._cancelled, thorough)
        self._checks[key := canonical(trial.config)] = check
        if check.bar:
            self._failed[key] = rejected(trial, check.bar, "wide")
        return not check.bar

    def _standing(self, trials: Sequence[Trial]) -> list[Trial]:
        return [
            trial for trial in trials if trial.ok and canonical(trial.config) not in self._failed
        ]

    def _finals(self, field: _Field, defending: Values | None, cleared: Values | None) -> Verdict:
        """Finals whose best has passed the wide check, unless it is the one `cleared` earlier."""
        while True:
            picked = field.pick(self._standing(field.trials))
            entrants = (c for c in (*picked, field.default, defending) if c is not None)
            configs = [config for config in entrants if canonical(config) not in self._failed]
            self._station.begin([config for config in configs if config != cleared], self._limits)
            verdict = self._station.finals(configs, self._limits, self._cancelled)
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

    def _attempt(self, field: _Field, promote: bool) -> Outcome:
        evaluator = self._evaluator
        stored = winners.current_winner(
            self._store, evaluator.definition.name, evaluator.point, evaluator.device
        )
        defending = None
        if stored and stored.source_hash == evaluator.definition.hash:
            defending = {name: stored.config[name] for name in evaluator.space.knobs}
        is_current = stored and not _newly_verified(stored, evaluator.checked_against)
        verdict = self._finals(field, defending, defending if is_current else None)
        add_trials(self._store, self._study_id, verdict.trials, "final")

        defender, best = _trial_of(verdict, defending), _best(verdict, field.only, defending)
        if (
            (offered := _trial_of(verdict, field.only))
            and not offered.time_ms
            and offered is not defender
        ):
            return Outcome(verdict, None, stored, False, f"Not stored: {offered.outcome()}")
        if best and best is defender and is_current:
            leads = defender is verdict.tied[0]
            how = "is still the fastest" if leads else "was not beaten beyond the noise"
            return Outcome(verdict, best, stored, False, f"The stored winner {how}, and stays.")
        disgraced = defender is not None and defender.status == "wrong"
        if stored and stored.pinned:
            warning = f" It is now {defender.outcome()}" if defender and not defender.ok else ""
            return Outcome(
                verdict, best, stored, False, f"The stored winner is pinned, and stays.{warning}"
            )
        if not promote:
            return Outcome(verdict, best, stored, False, "Nothing was promoted, as asked.")
        if best is None and stored and defender and disgraced:
            winners.withdraw(self._store, stored, defender.outcome())
            return Outcome(
                verdict, None, None, False, "The stored winner is wrong too, and was withdrawn."
            )
        if best is None:
            return Outcome(verdict, None, stored, False, "Nothing was stored as winner.")

        reason, check = _reason(best, stored, defender), self._checks[canonical(best.config)]
        fallback = _trial_of(verdict, field.default)
        last_resort = self._entry(fallback) if fallback and fallback.ok else None
        winner = winners.promote(
            self._store, self._study_id, self._entry(best), last_resort, stored, reason
        )
        note = f"Stored as winner: {reason}; {RACE_CHECKS[check.race_check]}."
        if check.objection:
            note += f" It serves these exact sizes only. {check.objection}"
        if names := ", ".join(check.fixed_scalars):
            example = next(finding for finding in check.findings if finding.scalars)
            note += f" It serves only the stated {names}. {example.message}"
        return Outcome(verdict, best, winner, True, note)

    def _entry(self, trial: Trial) -> Entry:
        check = self._checks[canonical(trial.config)]
        return entry_for(self._station, trial, check, self._limits, self._cancelled)


def entry_for(
    station: Station, trial: Trial, check: Check, limits: Limits, cancelled: Callable[[], bool]
) -> Entry:
    """A trial that its wide check doesn't bar, as the store takes it."""
    types = station.types(trial.config, limits, cancelled)
    return Entry(trial, *types, not check.objection, check.race_check, check.fixed_scalars)


def _newly_verified(stored: Winner, checked_against: str) -> bool:
    """Whether the record is out of date: it is from elsewhere, or from before some check."""
    if stored.imported or not stored.race_check:
        return True
    return stored.checked_against == "default" and checked_against == "expect"


def _reason(best: Trial, stored: Winner | None, defender: Trial | None) -> str:
    if stored is None:
        return "the first for this problem"
    if defender is None:
        return "it supersedes the winner for an earlier edit"
    if best is defender:
        how = (
            "here" if stored.imported else "against an expect" if stored.race_check else "for races"
        )
        return f"the same configuration, now checked {how}"
    if defender.time_ms and best.time_ms:
        return f"{defender.time_ms / best.time_ms:.3f}× as fast as {describe(defender.config)}"
    return f"the old one ({describe(defender.config)}) now ends as {defender.status}"
