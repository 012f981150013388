"""Two edits of a kernel at one problem, timed in turn. Each answers to its own `expect`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..runtime.sources import same_behaviour
from ..runtime.values import Values
from .depths.checked import Checked
from .finals import beats, hold_finals
from .local import LocalRunner
from .spec import ProblemSpec
from .trial import Trial

_ROUNDS = 13
#: Each edit has buffers of its own, and where those lie moves a time by this much. On a CPU, so
#: does where the code lies.
_MARGIN, _MARGIN_ON_CPU = 0.01, 0.05


class Pair(NamedTuple):
    old: Trial
    new: Trial
    #: Whether neither beat the other beyond the noise. False if one has no time.
    tied: bool = False

    @property
    def speedup(self) -> float | None:
        """The old time over the new."""
        return self.old.time_ms and self.new.time_ms and self.old.time_ms / self.new.time_ms

    def verdict(self) -> str:
        """Of the new one, such as "3.00× slower"."""
        if not (gain := self.speedup):
            return ""
        return "tied" if self.tied else ratio_in_words(gain)


def ratio_in_words(speedup: float) -> str:
    return f"{speedup:.2f}× faster" if speedup >= 1 else f"{1 / speedup:.2f}× slower"


def fastest_of(runner: LocalRunner, configs: Sequence[Values]) -> Trial:
    """Checked fully. If none is right, the first one's failure."""
    return hold_finals(runner, configs).trials[0]


def time_in_turn(
    runner: LocalRunner, new: Trial, earlier: ProblemSpec, configs: Sequence[Values]
) -> Pair:
    """A checked trial of the runner's edit, against the fastest of `configs` in an earlier edit."""
    other = runner.moved(earlier, Checked())
    if not ((old := fastest_of(other, configs)).time_ms and new.time_ms):
        return Pair(old, new)
    is_same = (
        same_behaviour(earlier.definition, runner.spec.definition) and old.config == new.config
    )
    if old.fingerprint == new.fingerprint or (is_same and earlier.point == runner.spec.point):
        return Pair(replace(old, samples=new.samples, batch=new.batch), new, True)
    runners, trials = (other, runner), [replace(trial, samples=()) for trial in (old, new)]
    candidates = [other.candidate(old.config), runner.candidate(new.config)]
    runner.ready(new.config, candidates[1])
    for lap in range(_ROUNDS):
        for side in (lap % 2, 1 - lap % 2):
            trials[side] = runners[side].sampled(trials[side], candidates[side])
            if not trials[side].samples:
                return Pair(trials[0], new) if side == 0 else Pair(old, trials[1])
    old, new = trials
    margin = _MARGIN_ON_CPU if runner.spec.device.type == "CPU" else _MARGIN
    is_decided = beats(old.samples, new.samples, margin) or beats(new.samples, old.samples, margin)
    return Pair(old, new, not is_decided)
