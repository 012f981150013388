"""Which knob moves a finding, as far as other configurations show that."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from ...runtime.plan import Plan
from ...runtime.values import Values, describe
from ...template.space import Space
from ...tuning.trial import Trial
from .outcome import Finding

#: For each kind of finding, the resources of a trial that bear on it, and their names.
_RESOURCES = {
    "spill": {"spills": "bytes spilled"},
    "occupancy": {"registers": "registers", "local_bytes": "bytes of shared memory"},
}
#: A knob on a finding's line is named if another of its values was this much faster.
_LEAST_GAIN = 1.1
_MOST_BUILDS = 6


def _one_apart(config: Values, trials: Iterable[Trial]) -> Iterator[tuple[Values, Trial]]:
    """The right ones that differ in one knob, the fastest first, each with that knob."""
    for trial in sorted((t for t in trials if t.time_ms), key=lambda t: t.time_ms or 0):
        if len(moved := {k: v for k, v in trial.config.items() if v != config.get(k)}) == 1:
            yield moved, trial


def _knobs_on_line(plan: Plan, finding: Finding) -> set[str]:
    lines = enumerate(plan.code.split("\n"), 1)
    here = (text for n, text in lines if plan.locate(n)[:2] == (finding.file, finding.line))
    return plan.reached(re.findall(r"\w+", " ".join(here))) if finding.line else set()


def from_trials(finding: Finding, plan: Plan, config: Values, trials: Sequence[Trial]) -> str:
    """A sentence, if a study has seen a knob change what the finding is about."""
    own = next((trial for trial in reversed(trials) if trial.config == config), None)
    if own is None:
        return ""
    mentioned = _knobs_on_line(plan, finding)
    for moved, trial in _one_apart(config, trials):
        gain = (own.time_ms or 0) / (trial.time_ms or 1)
        speed = f", at {gain:.2f}× the speed" * bool(gain)
        for key, words in _RESOURCES.get(finding.kind, {}).items():
            if (less := trial.resources.get(key, -1)) in range(own.resources.get(key, 0)):
                return f"In the trials, {describe(moved)} has {less:,} {words}{speed}."
        if gain >= _LEAST_GAIN and moved.keys() <= mentioned:
            seen = f"in the trials {describe(moved)} is {gain:.2f}× as fast"
            return f"This line reads {min(moved)}, and {seen}."
    return ""


def neighbours(space: Space, config: Values) -> Iterator[Values]:
    """A few configurations that are one knob apart: its least value, and the next one up."""

    def moves() -> Iterator[Values]:
        for step in (-math.inf, 1):
            for knob, values in space.knobs.items():
                if config[knob] in values:
                    index = int(min(max(values.index(config[knob]) + step, 0), len(values) - 1))
                    yield config | {knob: values[index]}

    return islice((other for other in moves() if other != config and other in space), _MOST_BUILDS)


def from_builds(
    kinds: Iterable[str],
    config: Values,
    space: Space,
    kinds_at: Callable[[Values], set[str] | None],
) -> dict[str, str]:
    """By kind of finding, a sentence on a knob whose other value compiles without it."""
    left = set(kinds)
    found: dict[str, str] = {}
    for other in neighbours(space, config):
        if not left:
            break
        if (theirs := kinds_at(other)) is not None:
            moved = describe(
                {knob: value for knob, value in other.items() if value != config[knob]}
            )
            found |= dict.fromkeys(left - theirs, f"With {moved} it is gone.")
            left &= theirs
    return found
