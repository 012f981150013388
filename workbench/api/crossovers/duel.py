"""One problem of a crossover: each alternative is tuned, and then their leaders race."""

from collections.abc import Sequence
from typing import NamedTuple

from ...runtime.values import Values
from ...store.store import Store
from ...store.winners import Entry
from ...tuning.finals import leaders
from ...tuning.local import LocalRunner
from ...tuning.requests import run_fully, wide_check
from ...tuning.runner import Runner
from ...tuning.trial import Trial
from ..promotion import Outcome, entry_for
from ..run import StudyRun
from ..settings import Settings

#: How many of each alternative's leaders race.
_ENTRANTS = 2


class Duel(NamedTuple):
    #: Each alternative's best as timed in the race, or its first failure if it has no best.
    trials: list[Trial]
    #: Each alternative's default, if that passed the wide check.
    defaults: list[Entry | None]
    outcome: Outcome | None = None


def duel(
    runner: Runner, store: Store, alternatives: tuple[Values, Values], settings: Settings
) -> Duel:
    """The fastest entrant becomes the problem's winner, under the rules of any study."""
    run, spec = StudyRun(runner, store, "crossover", settings.seed), runner.spec
    default = spec.space.nearest_to_default()
    runner.call(LocalRunner.prepare)  # which shows whether a function's expect leaves outputs out
    if runner.maker.checked_against == "default" and default is not None:
        runner.call(run_fully, default)  # so that both are held to the template's own default
    searches: list[list[Trial]] = [[], []]
    for knobs, trials in zip(alternatives, searches, strict=True):
        run.search(settings, knobs, trials.append)
        if not trials:
            trials.append(
                Trial(spec.complete(knobs), "invalid", "No such configuration is allowed here.")
            )

    def entrants(standing: Sequence[Trial]) -> list[Values]:
        sides = (
            [t for t in standing if knobs.items() <= t.config.items()] for knobs in alternatives
        )
        return [config for side in sides for config in leaders(side)[:_ENTRANTS]]

    if not entrants(tried := [trial for trials in searches for trial in trials]):
        return Duel([trials[0] for trials in searches], [None, None])
    outcome = run.promotion().decide(tried, default, pick=entrants)

    found, raced = Duel([], [], outcome), outcome.verdict.trials
    for knobs, trials in zip(alternatives, searches, strict=True):
        own = (trial for trial in raced if knobs.items() <= trial.config.items())
        found.trials.append(next(own, trials[0]))
        usual = spec.complete(knobs)
        plain = next((t for t in trials if t.time_ms and t.config == usual), None)
        entry = None
        if plain and not (check := wide_check(runner, usual, thorough=False)).bar:
            entry = entry_for(runner, plain, check, is_default=True)
        found.defaults.append(entry if entry and entry.serves_nearby else None)
    return found
