"""The end of a study: the finals, and what they mean for the stored winner."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..runtime.values import Values, describe
from ..store import winners
from ..store.store import Store
from ..store.trials import add_trials
from ..store.winners import Entry, Overtaken, Winner
from ..tuning.finals import Verdict, beats
from ..tuning.processes.worker import Limits
from ..tuning.station import Station
from ..tuning.trial import Trial


class Outcome(NamedTuple):
    verdict: Verdict
    #: The study's answer: the leader, or the stored winner if the leader only tied with it.
    best: Trial | None
    #: The slot's winner afterwards.
    winner: Winner | None
    promoted: bool
    #: What happened to the stored winner and why, in a sentence or two.
    note: str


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

    def decide(
        self, challengers: Sequence[Values], default: Values | None, promote: bool = True
    ) -> Outcome:
        """Time the challengers, the default and the stored winner in turn, and store the result."""
        return self._settle(challengers, default, promote, None)

    def offer(self, config: Values) -> Outcome:
        """The same for one configuration that a user chose. The default can't win in its place."""
        return self._settle([config], self._evaluator.space.nearest_to_default(), True, config)

    def _settle(
        self,
        challengers: Sequence[Values],
        default: Values | None,
        promote: bool,
        only: Values | None,
    ) -> Outcome:
        while True:
            try:
                return self._attempt(challengers, default, promote, only)
            except Overtaken:  # another process stored a winner meanwhile, which must be met too
                continue

    def _attempt(
        self,
        challengers: Sequence[Values],
        default: Values | None,
        promote: bool,
        only: Values | None,
    ) -> Outcome:
        evaluator = self._evaluator
        stored = winners.current_winner(
            self._store, evaluator.definition.name, evaluator.point, evaluator.device
        )
        defending = None
        if stored and stored.source_hash == evaluator.definition.hash:
            defending = {name: stored.config[name] for name in evaluator.space.knobs}
        configs = [config for config in (*challengers, default, defending) if config is not None]
        verdict = self._station.finals(configs, self._limits, self._cancelled)
        add_trials(self._store, self._study_id, verdict.trials, "final")

        def trial_of(config: Values | None) -> Trial | None:
            return next((trial for trial in verdict.trials if trial.config == config), None)

        defender = trial_of(defending)
        best = verdict.tied[0] if verdict.tied else None
        if only is not None and (best := trial_of(only)) and not best.ok:
            return Outcome(verdict, None, stored, False, f"Not stored: {best.outcome()}")
        if best and defender and defender.ok and not beats(best.samples, defender.samples):
            best = defender
            if not _newly_verified(stored, defender):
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

        reason = _reason(best, stored, defender)
        entry, objection = entry_for(self._station, best, self._limits, self._cancelled)
        fallback = trial_of(default)
        last_resort = entry if fallback is best else None
        if fallback and fallback.ok and fallback is not best:
            last_resort, _ = entry_for(
                self._station, fallback, self._limits, self._cancelled, thorough=False
            )
        winner = winners.promote(self._store, self._study_id, entry, last_resort, stored, reason)
        note = f"Stored as winner: {reason}."
        if objection:
            note += f" It serves these exact sizes only, because {objection.rstrip('.')}."
        return Outcome(verdict, best, winner, True, note)


def entry_for(
    station: Station,
    trial: Trial,
    limits: Limits,
    cancelled: Callable[[], bool],
    thorough: bool = True,
) -> tuple[Entry, str | None]:
    """A right trial as the store takes it, and why it serves its exact sizes only, if it does."""
    types = station.types(trial.config, limits, cancelled)
    objection = station.objection(trial.config, limits, cancelled, thorough)
    return Entry(trial, *types, objection is None), objection


def _newly_verified(stored: Winner | None, defender: Trial) -> bool:
    """Whether the record is out of date: it was imported, or an expect function has arrived."""
    if stored is not None and stored.imported:
        return True
    was_unverified = stored is not None and stored.checked_against == "default"
    return was_unverified and defender.checked_against == "expect"


def _reason(best: Trial, stored: Winner | None, defender: Trial | None) -> str:
    if stored is None:
        return "the first for this problem"
    if defender is None:
        return "it supersedes the winner for an earlier edit"
    if best is defender:
        how = "here" if stored.imported else "against an expect"
        return f"the same configuration, now checked {how}"
    if defender.time_ms and best.time_ms:
        return f"{defender.time_ms / best.time_ms:.3f}× as fast as {describe(defender.config)}"
    return f"the old one ({describe(defender.config)}) now ends as {defender.status}"
