"""The measuring of a crossover, and its result."""

import math
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ...exchange.writing import write_text
from ...runtime.devices import Device
from ...runtime.errors import NotFoundError
from ...runtime.plan import Point
from ...runtime.values import Values, describe
from ...store.names import check_name, is_current
from ...store.rules import Rule, add_rule
from ...store.store import Store
from ...tuning.runner import Runner
from ...tuning.threshold import Race, Split, best_split, midway
from ...tuning.trial import Trial, duration
from .. import views
from ..carrying import follow_up
from ..settings import Settings
from ..tables import data_frame, row_of
from .duel import Duel, duel
from .request import size_of


class Result(NamedTuple):
    """Both alternatives at one problem."""

    sizes: Values
    #: The size expression's value.
    value: float
    #: Each alternative's best trial, timed in turn; or its failure.
    trials: tuple[Trial, Trial]
    #: The index of the alternative that the rule picks here.
    choice: int

    @property
    def loss(self) -> float | None:
        """How much slower the rule's choice is than the better one, in percent."""
        chosen = self.trials[self.choice].time_ms
        return chosen and 100 * (chosen / min(t.time_ms or math.inf for t in self.trials) - 1)

    def times(self) -> list[str]:
        return [duration(t.time_ms) if t.time_ms else t.status for t in self.trials]


@dataclass(frozen=True, repr=False)
class Crossover:
    """Made by `Template.crossover`."""

    name: str
    options: Values
    device: Device
    alternatives: tuple[Values, Values]
    rule: Rule
    #: In rising order of the size expression.
    results: list[Result]
    database: str
    #: What became of the name's other winners.
    _notes: Sequence[str] = ()

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        lines = [f"Stored as rule: {self.rule}."]
        if not self.rule.threshold:
            lines.append("No switch gains anything at these sizes.")
        lowest, highest = self.results[0].value, self.results[-1].value
        lines.append(f"It holds where {self.rule.expression} is from {lowest:g} to {highest:g}.")
        worst = max(self.results, key=lambda result: result.loss or 0)
        if worst.loss:
            lines.append(f"Its choice loses at most {worst.loss:.1f}%, at {describe(worst.sizes)}.")
        else:
            lines.append("It picks the faster one wherever both were timed.")
        for index, knobs in enumerate(self.alternatives):
            if failed := [r for r in self.results if not r.trials[index].ok]:
                lines.append(
                    f"{describe(knobs)} failed at {len(failed)} of {len(self.results)} problems. "
                    f"At {describe(failed[0].sizes)}: {failed[0].trials[index].outcome()}"
                )
        return [*lines, *self._notes]

    def to_dict(self) -> dict[str, Any]:
        """The crossover as plain data for JSON."""
        results = [
            result._asdict() | {"trials": [t.to_dict() for t in result.trials], "loss": result.loss}
            for result in self.results
        ]
        return {
            "name": self.name,
            "options": self.options,
            "device": self.device.name,
            "backend": self.device.backend,
            "alternatives": list(self.alternatives),
            "rule": self.rule._asdict(),
            "results": results,
            "summary": self.summary(),
            "database": self.database,
        }

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each problem and alternative."""
        return data_frame(
            row_of(
                result.sizes | trial.config,
                {"value": result.value, "status": trial.status}
                | {"time_ms": trial.time_ms, "chosen": index == result.choice},
            )
            for result in self.results
            for index, trial in enumerate(result.trials)
        )

    def plot(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write both times, their ratio and the threshold as an SVG image.

        Only an earlier plot is replaced, unless `force`.
        """
        write_text(views.view("crossover_summary", "A plot").plot(self), Path(path), "plot", force)
        return Path(path)

    def _repr_html_(self) -> str:
        return str(views.view("crossover_summary", "A plot").as_html(self))

    def __repr__(self) -> str:
        at = f" at {describe(self.options)}" if self.options else ""
        return "\n".join([f"Crossover of {self.name}{at} on {self.device}", *self.summary()])


class _Rung(NamedTuple):
    value: float
    point: Point
    duel: Duel


def _split(rungs: Sequence[_Rung]) -> Split:
    pairs = ((rung.value, rung.duel.trials) for rung in rungs)
    return best_split([Race(value, (a.time_ms, b.time_ms)) for value, (a, b) in pairs])


def measure(
    model: Runner,
    alternatives: tuple[Values, Values],
    by: str,
    points: Sequence[Point],
    refine: int,
    settings: Settings,
    progress: bool,
) -> Crossover:
    """Race the alternatives at each point, narrow the gap in which they cross, and store a rule."""
    store, spec = Store(settings.db), model.spec
    check_name(store, spec.definition)
    rungs: list[_Rung] = []

    def visit(point: Point) -> None:
        own = replace(settings, seed=settings.seed + len(rungs))  # or all would draw alike
        runner = model.moved(replace(spec, point=point))
        rung = _Rung(size_of(by, point), point, duel(runner, store, alternatives, own))
        rungs[:] = sorted([*rungs, rung], key=lambda rung: rung.value)
        if progress:
            times = (duration(t.time_ms) if t.time_ms else t.status for t in rung.duel.trials)
            stream = sys.stdout if views.live("crossover_summary") else sys.stderr
            print(f"{describe(point.sizes)}: {' against '.join(times)}", file=stream, flush=True)

    for point in points:
        visit(point)
    for index, knobs in enumerate(alternatives):
        if not any(rung.duel.trials[index].time_ms for rung in rungs):
            lack = "timed" if any(rung.duel.trials[index].ok for rung in rungs) else "right"
            raise NotFoundError(
                f"No rule was stored, because {describe(knobs)} was {lack} nowhere. "
                f"At {points[0]} it ended as {rungs[0].duel.trials[index].outcome()}"
            )
    for _ in range(refine):
        if not (count := _split(rungs).races_below):
            break
        low, high = rungs[count - 1 : count + 1]
        point = Point(low.point.options, midway(low.point.sizes, high.point.sizes))
        if not low.value < size_of(by, point) < high.value:
            break
        visit(point)

    split = _split(rungs)
    rule = Rule(
        by.strip(), split.threshold, alternatives[1 - split.above], alternatives[split.above]
    )
    # A default may depend on the sizes, so each side takes that of its own end.
    ends = {"below": (rungs, 1 - split.above), "above": (rungs[::-1], split.above)}
    defaults = {
        side: entry
        for side, (ordered, index) in ends.items()
        if (entry := next(filter(None, (rung.duel.defaults[index] for rung in ordered)), None))
    }
    measured = rungs[0].value, rungs[-1].value
    add_rule(store, spec.definition, spec.point.options, spec.device, rule, defaults, measured)
    outcomes = [rung.duel.outcome for rung in rungs if rung.duel.outcome]
    notes = follow_up(store, model, outcomes)
    if not is_current(store, spec.definition):
        notes.append(f"No lookup obeys it yet. {outcomes[-1].note}")
    results = [
        Result(point.sizes, value, (found.trials[0], found.trials[1]), split.choice(value))
        for value, point, found in rungs
    ]
    name, options = spec.definition.name, spec.point.options
    return Crossover(
        name, options, spec.device, alternatives, rule, results, str(store.path), notes
    )
