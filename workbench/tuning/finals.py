"""The last word of a study: its leaders, the default and the stored winner, timed again in turn.

The fastest of many noisy measurements is partly just the luckiest, and a stored time is from
another day. Times taken side by side, round after round, have neither flaw.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..runtime.errors import WorkbenchError
from ..runtime.values import Values, canonical
from .depths.full import deepen
from .local import LocalRunner
from .measuring.failures import Failure
from .trial import Trial, shared_with
from .workers.worker import WorkerLost

FINALISTS = 5
#: A configuration this much behind the leader is not worth timing again.
_REACH = 1.25
#: Differences below this are ties, however steady the device.
MARGIN = 0.005


class Verdict(NamedTuple):
    #: Every entrant's new trial: the fastest first, and those that now failed last.
    trials: list[Trial]
    #: The leader, and those that it didn't beat beyond the noise. Empty if none has a time.
    tied: list[Trial]


def beats(a: Sequence[float], b: Sequence[float], margin: float = MARGIN) -> bool:
    """Whether `a` was faster than `b` by `margin` in more rounds than chance explains.

    This is a one-sided sign test at 2.5%, which needs no assumption about the noise.
    """
    wins = sum(x < y * (1 - margin) for x, y in zip(a, b, strict=True))
    return bool(sum(math.comb(len(a), k) for k in range(wins, len(a) + 1)) <= 0.025 * 2 ** len(a))


def leaders(trials: Iterable[Trial]) -> list[Values]:
    """The configurations that may be the fastest, one for each distinct binary and launch."""
    ranked = sorted((trial for trial in trials if trial.time_ms), key=lambda t: t.time_ms or 0)
    distinct: dict[str, Trial] = {}
    for trial in ranked:
        if (trial.time_ms or 0) <= _REACH * (ranked[0].time_ms or 0) or len(distinct) < 2:
            distinct.setdefault(trial.fingerprint, trial)
    return [trial.config for trial in distinct.values()][:FINALISTS]


def hold_finals(runner: LocalRunner, configs: Iterable[Values]) -> Verdict:
    """Check each configuration fully, then time the right ones against each other."""
    unique = {canonical(config): config for config in configs}.values()
    entrants, failed = [], []
    for pending in [runner.start(config) for config in unique]:
        trial, candidate = runner.built(pending)
        if candidate is None:
            failed.append(trial)
        elif (trial := deepen(runner, runner.check(trial.config))).ok:
            entrants.append((replace(trial, samples=()), candidate))
        else:
            failed.append(trial)
    timed: list[Trial] = []
    while entrants and not timed:
        # Those that launch one binary in one way share a single measurement.
        distinct = {trial.fingerprint: (trial, candidate) for trial, candidate in entrants}
        try:
            raced = dict(zip(distinct, runner.race(list(distinct.values())), strict=True))
            timed = [shared_with(raced[trial.fingerprint], trial) for trial, _ in entrants]
        except (Failure, WorkerLost) as error:
            # One of them fails only now and then. Alone, each shows whether it is the one.
            alone = [runner.measure(*entrant) for entrant in entrants]
            if all(trial.ok for trial in alone):
                cause = error.fault.message if isinstance(error, Failure) else error
                raise WorkbenchError(
                    "Nothing was promoted: one of the finalists fails now and then, although "
                    f"each passes alone. All trials are stored. {cause}"
                ) from None
            failed += [trial for trial in alone if not trial.ok]
            entrants = [entrant for entrant, trial in zip(entrants, alone, strict=True) if trial.ok]
    timed.sort(key=lambda trial: trial.time_ms or 0)
    tied = [t for t in timed if t.time_ms and not beats(timed[0].samples, t.samples)]
    return Verdict(timed + failed, tied)
