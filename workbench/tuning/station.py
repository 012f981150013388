"""All that a study asks of a device, in calls that take and give plain data.

This class answers with a device of this machine. `cluster.remote` answers the same calls with
devices of a Dask cluster, so studies, sweeps and promotion never know where they run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..runtime.backends.protocols import Compiled
from ..runtime.sources import is_built_in
from ..runtime.values import Values
from .depths.cases import Cases, Checked
from .depths.full import full_check
from .depths.outcome import Check
from .depths.proofs import make_proof
from .depths.reach import least_sizes, size_bounds, try_far_sizes
from .depths.scalars import scalar_bounds
from .depths.sizes import medium_sizes, passed_key
from .depths.wide import Passed, WideCheck, begin_cases, begin_races
from .evaluator import Evaluator
from .finals import Verdict, hold_finals
from .host_memory import explaining_shortage
from .search import Strategy, pipeline
from .search.crash_notes import CrashNotes
from .trial import Trial, rejected
from .workers.worker import Flag, Timeouts, never


class Types(NamedTuple):
    """What the compiler said of a build, which the runtime needs to launch it."""

    typedefs: dict[str, str]
    buffers: dict[str, str]


class Reach(NamedTuple):
    """How far a configuration may be trusted. The first two are as in a `Coverage`."""

    sizes: dict[str, Any]
    scalars: dict[str, Any]
    #: As JSON. Empty if it has none.
    proof: str


class Station:
    """One problem on one kind of device, for the length of one study."""

    def __init__(self, evaluator: Evaluator, checked: Checked) -> None:
        self.evaluator = evaluator
        self._checked = checked

    def close(self) -> None:
        """Give back the devices that it holds."""

    def remarks(self) -> list[str]:
        """What a user should know about where the work was done."""
        return []

    @explaining_shortage()
    def compile(self, config: Values, timeouts: Timeouts) -> tuple[Trial, Compiled | None]:
        """Only build, for a source that can't be launched yet."""
        build = self.evaluator.build(config, timeouts)
        return self.evaluator.await_build(Trial(config, "invalid"), build, never)

    @explaining_shortage()
    def prepare(self, timeouts: Timeouts, cancelled: Flag) -> None:
        """Make the inputs and the expected outputs ahead of the first trial."""
        self.evaluator.prepare(timeouts, cancelled)

    @explaining_shortage()
    def data_key(self, timeouts: Timeouts, cancelled: Flag) -> str:
        return self.evaluator.data_key(timeouts, cancelled)

    @explaining_shortage()
    def run(self, config: Values, timeouts: Timeouts, cancelled: Flag) -> Trial:
        """Check fully, and time."""
        return self.deepen(self.evaluator.run(config, timeouts, cancelled), timeouts, cancelled)

    @explaining_shortage()
    def deepen(self, trial: Trial, timeouts: Timeouts, cancelled: Flag) -> Trial:
        """Give a right trial the full check, which may take its time away."""
        if not trial.ok:
            return trial
        finding, _ = full_check(self._cases(trial.config, timeouts, cancelled))
        if finding is None:
            return replace(trial, depth="full")
        return replace(rejected(trial, finding.message, "full"), mismatch=finding.mismatch)

    def search(
        self,
        strategy: Strategy,
        known: Sequence[Trial],
        timeouts: Timeouts,
        stopping: Flag,
        cancelled: Flag,
        in_flight: CrashNotes,
    ) -> Iterator[Trial]:
        def clear(default: Values) -> None:
            self.begin([default], timeouts)

        with explaining_shortage():
            yield from pipeline.search(
                self.evaluator,
                strategy,
                known,
                timeouts,
                stopping,
                cancelled,
                clear,
                in_flight.note,
            )

    @explaining_shortage()
    def finals(self, configs: Sequence[Values], timeouts: Timeouts, cancelled: Flag) -> Verdict:
        return hold_finals(
            self.evaluator,
            configs,
            timeouts,
            cancelled,
            lambda t: self.deepen(t, timeouts, cancelled),
        )

    def types(self, config: Values, timeouts: Timeouts, cancelled: Flag) -> Types:
        """For a configuration that is known to build."""
        _, candidate = self.evaluator.built(self.evaluator.start(config, timeouts), cancelled)
        assert candidate is not None
        buffers = {name: dtype.name for name, dtype in candidate.types.items()}
        return Types(candidate.compiled.typedefs, buffers)

    def check(
        self, config: Values, timeouts: Timeouts, cancelled: Flag, thorough: bool = True
    ) -> Check:
        """The wide check. Unless `thorough`, other sizes around any other problem's will do."""
        passed = self._checked.passed.setdefault(self._cases(config, timeouts, cancelled).key, {})
        check, now_passed = self.examine(config, dict(passed), thorough, timeouts, cancelled)
        passed.update(now_passed)
        return check

    @explaining_shortage()
    def examine(
        self, config: Values, passed: Passed, thorough: bool, timeouts: Timeouts, cancelled: Flag
    ) -> tuple[Check, Passed]:
        """The parts of the wide check that are not among those `passed`."""
        self.begin([config], timeouts)
        return WideCheck(self._cases(config, timeouts, cancelled), passed).run(thorough), passed

    def reach(self, check: Check, is_default: bool, timeouts: Timeouts, cancelled: Flag) -> Reach:
        """For a configuration that its wide `check` doesn't bar."""
        definition = self.evaluator.definition
        if is_built_in(definition.name, definition):  # it ships with proofs, and fits all sizes
            return Reach({}, dict.fromkeys(check.fixed_scalars), "")
        passed = self._checked.passed[self._cases(check.config, timeouts, cancelled).key]
        reach, now_passed = self.survey(check, dict(passed), is_default, timeouts, cancelled)
        passed.update(now_passed)
        return reach

    def survey(
        self, check: Check, passed: Passed, is_default: bool, timeouts: Timeouts, cancelled: Flag
    ) -> tuple[Reach, Passed]:
        """The same, without repeating what is among those `passed`."""
        cases, sizes = self._cases(check.config, timeouts, cancelled), self.evaluator.point.sizes
        self.evaluator.prepare(timeouts, cancelled, check.config)
        if not check.objection:
            medium = cases.resizer.point(medium_sizes(cases.resizer)).sizes
            sizes = medium if passed_key(medium) in passed else sizes
            if is_default:
                try_far_sizes(cases, passed)
        if (key := f"proof {passed_key(sizes)}") not in passed:
            passed[key] = make_proof(cases, sizes)
        small = full_check(cases)[1] if sizes == self.evaluator.point.sizes else sizes
        scalars = scalar_bounds(cases, small, check.fixed_scalars, passed)
        scalars |= {} if check.objection else least_sizes(cases, passed)
        return Reach(size_bounds(cases, passed), scalars, passed[key]), passed

    def _cases(self, config: Values, timeouts: Timeouts, cancelled: Flag) -> Cases:
        return Cases(self.evaluator, self._checked, config, timeouts, cancelled)

    def begin(self, configs: Sequence[Values], timeouts: Timeouts) -> None:
        """Start on the wide checks of possible winners, the likeliest first. A CPU has no time."""
        for number, config in enumerate(configs if self.evaluator.device.type != "CPU" else ()):
            cases = self._cases(config, timeouts, never)
            passed = self._checked.passed.get(cases.key, {})
            begin_races(cases, passed)
            if not number:
                begin_cases(cases, passed)
