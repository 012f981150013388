"""All that a study asks of a device, in calls that take and give plain data.

This class answers with a device of this machine. `cluster.remote` answers the same calls with
devices of a Dask cluster, so studies, sweeps and promotion never know where they run.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..runtime.backend import Compiled
from ..runtime.values import Values, canonical
from . import pipeline
from .awkward import AwkwardCheck
from .evaluator import Evaluator
from .finals import Verdict, hold_finals
from .in_flight import InFlight
from .processes.worker import Limits, never
from .search import Strategy
from .trial import Trial

#: Answers whether the caller has lost interest.
Flag = Callable[[], bool]


@dataclass
class Clearances:
    """What the problems of a sweep share of their checks at awkward sizes."""

    #: The sizes at which each configuration was right.
    passed: dict[str, list[Values]] = field(default_factory=dict)
    problems: dict[str, Evaluator] = field(default_factory=dict)


class Types(NamedTuple):
    """What the compiler said of a build, which the runtime needs to launch it."""

    typedefs: dict[str, str]
    buffers: dict[str, str]


class Station:
    """One problem on one kind of device, for the length of one study."""

    def __init__(self, evaluator: Evaluator, clearances: Clearances | None = None) -> None:
        self.evaluator = evaluator
        self._clearances = clearances or Clearances()
        self._awkward = AwkwardCheck(evaluator, self._clearances.problems)
        self._objections: dict[str, str] = {}

    def close(self) -> None:
        """Give back the devices that it holds."""

    def remarks(self) -> list[str]:
        """What a user should know about where the work was done."""
        return []

    def compile(self, config: Values, limits: Limits) -> tuple[Trial, Compiled | None]:
        """Only build, for a source that can't be launched yet."""
        build = self.evaluator.build(config, limits)
        return self.evaluator.await_build(Trial(config, "invalid"), build, never)

    def prepare(self, limits: Limits, cancelled: Flag) -> None:
        """Make the inputs and the expected outputs ahead of the first trial."""
        self.evaluator.prepare(limits, cancelled)

    def data_key(self, limits: Limits, cancelled: Flag) -> str:
        return self.evaluator.data_key(limits, cancelled)

    def run(self, config: Values, limits: Limits, cancelled: Flag) -> Trial:
        return self.evaluator.run(config, limits, cancelled)

    def search(
        self,
        strategy: Strategy,
        known: Sequence[Trial],
        limits: Limits,
        stopping: Flag,
        cancelled: Flag,
        in_flight: InFlight,
    ) -> Iterator[Trial]:
        def clear(default: Values) -> None:
            self.objection(default, limits, cancelled, thorough=False)

        return pipeline.search(
            self.evaluator,
            strategy,
            known,
            limits,
            stopping,
            cancelled,
            meanwhile=clear,
            measuring=in_flight.note,
        )

    def finals(self, configs: Sequence[Values], limits: Limits, cancelled: Flag) -> Verdict:
        for config in configs[:1]:  # the likeliest winner
            self._awkward.begin(config, self._unchecked(config), limits)
        return hold_finals(self.evaluator, configs, limits, cancelled)

    def types(self, config: Values, limits: Limits, cancelled: Flag) -> Types:
        """For a configuration that is known to build."""
        _, candidate = self.evaluator.built(self.evaluator.start(config, limits), cancelled)
        assert candidate is not None
        buffers = {name: dtype.name for name, dtype in candidate.types.items()}
        return Types(candidate.compiled.typedefs, buffers)

    def examine(
        self, config: Values, points: Sequence[Values], limits: Limits, cancelled: Flag
    ) -> str | None:
        """How `config` fails at these other sizes; None if it is right at all of them."""
        return self._awkward.objection(config, points, limits, cancelled)

    def objection(
        self, config: Values, limits: Limits, cancelled: Flag, thorough: bool = True
    ) -> str | None:
        """Why `config` should not serve other sizes, if there is a reason.

        Unless `thorough`, it is enough that it has passed around any other problem's sizes.
        """
        key = self._key_of(config)
        if key not in self._objections and (thorough or not self._clearances.passed.get(key)):
            points = self._unchecked(config)
            if points and (objection := self.examine(config, points, limits, cancelled)):
                self._objections[key] = objection
            else:
                self._clearances.passed.setdefault(key, []).extend(points)
        return self._objections.get(key)

    def _key_of(self, config: Values) -> str:
        own = self.evaluator
        return canonical([own.device.backend, own.device.name, own.point.options, config])

    def _unchecked(self, config: Values) -> list[Values]:
        passed = self._clearances.passed.get(self._key_of(config), [])
        return [sizes for sizes in self._awkward.points(config) if sizes not in passed]
