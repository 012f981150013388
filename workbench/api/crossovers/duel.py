"""One problem of a crossover: each alternative is tuned, and then their leaders race."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from ...runtime.values import Values
from ...store.related import related_results
from ...store.store import Store
from ...store.trials import TrialKey, add_trials, begin_study, known_trials
from ...store.winners import Entry
from ...template.space import Space, complete
from ...tuning.depths.cases import Checked
from ...tuning.evaluator import Evaluator
from ...tuning.finals import leaders
from ...tuning.search.crash_notes import CrashNotes
from ...tuning.station import Station
from ...tuning.trial import Trial
from ...tuning.workers.worker import never
from ..promotion import Outcome, Promotion, entry_for
from ..study import Settings

if TYPE_CHECKING:
    from ..problem import Problem

#: How many of each alternative's leaders race.
_ENTRANTS = 2


class Duel(NamedTuple):
    #: Each alternative's best as timed in the race, or its first failure if it has no best.
    trials: list[Trial]
    #: Each alternative's default, if that passed the wide check.
    defaults: list[Entry | None]
    outcome: Outcome | None = None


def _narrowed(evaluator: Evaluator, knobs: Values) -> Space:
    """Only the configurations that have these knobs."""
    whole = evaluator.space
    values = {
        name: [value for value in listed if knobs.get(name, value) == value]
        for name, listed in whole.knobs.items()
    }
    return Space(values, whole._constraints, complete(evaluator.base, knobs))


def _search(
    station: Station, knobs: Values, key: TrialKey, study: int, store: Store, settings: Settings
) -> list[Trial]:
    space = _narrowed(station.evaluator, knobs)
    if space.nearest_to_default() is None:
        return [Trial(space.default, "invalid", "No such configuration is allowed here.")]
    known = [] if settings.fresh else known_trials(store, key, settings.timeouts)
    trials = [trial for trial in known if trial.config in space]
    # The other alternative's results have no place in this space, but hint at its other knobs.
    priors = [
        [(c, t) for c, t in prior if knobs.items() <= c.items()]
        or [(c | knobs, t) for c, t in prior]
        for prior in related_results(store, key)
    ]
    strategy = settings.strategy(space, seed=settings.seed, evals=settings.evals, priors=priors)
    with closing(CrashNotes(f"{store.path} {key.identity()}", False)) as notes:
        for trial in station.search(strategy, trials[:], settings.timeouts, never, never, notes):
            add_trials(store, study, [trial])
            trials.append(trial)
    return trials


def duel(
    problem: "Problem", alternatives: tuple[Values, Values], settings: Settings, seen: Checked
) -> Duel:
    """The fastest entrant becomes the problem's winner, under the rules of any study."""
    store, timeouts, evaluator = Store(settings.db), settings.timeouts, problem._evaluator
    station = Station(evaluator, seen)
    key = problem._key(timeouts, never, station)
    study = begin_study(store, key, "crossover", settings.seed, timeouts)
    default = evaluator.space.nearest_to_default()
    if evaluator.checked_against == "default" and default is not None:
        station.run(default, timeouts, never)  # so that both are held to the template's own default
    searches = [_search(station, knobs, key, study, store, settings) for knobs in alternatives]

    def entrants(standing: Sequence[Trial]) -> list[Values]:
        sides = (
            [t for t in standing if knobs.items() <= t.config.items()] for knobs in alternatives
        )
        return [config for side in sides for config in leaders(side)[:_ENTRANTS]]

    if not entrants(tried := [trial for trials in searches for trial in trials]):
        return Duel([trials[0] for trials in searches], [None, None])
    promotion = Promotion(store, study, station, timeouts, never)
    outcome = promotion.decide(tried, default, pick=entrants)

    found, raced = Duel([], [], outcome), outcome.verdict.trials
    for knobs, trials in zip(alternatives, searches, strict=True):
        own = (trial for trial in raced if knobs.items() <= trial.config.items())
        found.trials.append(next(own, trials[0]))
        usual = complete(evaluator.base, knobs)
        plain = next((t for t in trials if t.time_ms and t.config == usual), None)
        entry = None
        if plain and not (check := station.check(usual, timeouts, never, thorough=False)).bar:
            entry = entry_for(station, plain, check, timeouts, never, is_default=True)
        found.defaults.append(entry if entry and entry.serves_nearby else None)
    return found
