"""A template at given sizes and options, on one device."""

import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, Self

from typing_extensions import TypeVar

from ..runtime.binding import render
from ..runtime.devices import Device
from ..runtime.values import Values
from ..tuning import written
from ..tuning.depths.outcome import Check
from ..tuning.local import LocalRunner
from ..tuning.races import RACE_SECONDS
from ..tuning.races.check import check_races
from ..tuning.requests import prepare_behind, run_fully, start_up, wide_check
from ..tuning.runner import Runner
from ..tuning.search import DEFAULT_STRATEGY, Strategy, strategy_class
from ..tuning.trial import Trial
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS, Timeouts
from .repeating import with_commands
from .settings import DEFAULT_EVALS, Settings
from .unfinished import refuse_unfinished, unfinished

if TYPE_CHECKING:
    from ..inspection.outcome import Report
    from ..inspection.profiling.profile import Profile
    from ..tuning.baselines.outcome import Baseline
    from ..tuning.races.outcome import RaceReport
    from .study import Study

#: The `Template`, which makes its problems and so can't be imported here.
Origin = TypeVar("Origin", default=Any)


class Problem(Generic[Origin]):
    """Made by `Template.at`. Its inputs are made once, and stay on the device between runs."""

    def __init__(self, template: Origin, runner: Runner) -> None:
        self.template = template
        self._runner, self._spec = runner, runner.spec

    @property
    def sizes(self) -> Values:
        return dict(self._spec.point.sizes)

    @property
    def options(self) -> Values:
        return dict(self._spec.point.options)

    @property
    def device(self) -> Device:
        return self._spec.device

    @property
    def default(self) -> Values:
        """The default configuration."""
        return dict(self._spec.space.default)

    def render(self, config: Mapping[str, object] | None = None, /, **knobs: object) -> str:
        """The source that the compiler is given for a configuration."""
        full = self._spec.complete({**(config or {}), **knobs})
        return render(self._spec.scope(full)).source

    def run(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        timeout: float = RUN_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        **knobs: object,
    ) -> Trial:
        """Build, check fully and time one configuration. Knobs left out take their defaults.

        A kernel that fails gives a trial that says so; only bad input raises. Nothing is stored.
        """
        full = self._spec.complete({**(config or {}), **knobs})
        with self._runner.opened(Timeouts(timeout, build_timeout)) as runner:
            trial = unfinished(runner) or runner.call(run_fully, full)
            return runner.call(LocalRunner.time_launches, trial)

    def baselines(
        self, *, timeout: float = RUN_SECONDS, build_timeout: float = BUILD_SECONDS
    ) -> list["Baseline"]:
        """Check and time the other ways to this result, as `run` does a configuration.

        One that is wrong, raises or lacks its library has no time, and says why.
        """
        from ..tuning.baselines.requests import measure_baselines

        refuse_unfinished(runner := self._runner.opened(Timeouts(timeout, build_timeout)))
        with runner:
            return measure_baselines(runner, self._spec.usual)

    def outputs(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        timeout: float = RUN_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        **knobs: object,
    ) -> dict[str, Any]:
        """The arrays that one run writes, right or wrong: outputs, and global scratch buffers.

        An element that was never written holds its poison, which for a float is NaN. If the
        configuration doesn't build or run, this raises.
        """
        full = self._spec.complete({**(config or {}), **knobs})
        refuse_unfinished(runner := self._runner.opened(Timeouts(timeout, build_timeout)))
        with runner:
            return runner.call(written.outputs, full)

    def check(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        timeout: float = RUN_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        **knobs: object,
    ) -> Check:
        """The wide check: all that `run` tries, and also races, other sizes and other scalars.

        Each of its `findings` says what showed the fault, and how to repeat it. Nothing is timed.
        """
        full = self._spec.complete({**(config or {}), **knobs})
        with self._runner.opened(Timeouts(timeout, build_timeout)) as runner:
            if failure := unfinished(runner):
                return Check(full, failure.status, failure.message)
            return with_commands(wide_check(runner, full), self._spec)

    def tune(
        self,
        *,
        evals: int | None = None,
        seconds: float | None = None,
        strategy: str | type[Strategy] = DEFAULT_STRATEGY,
        seed: int = 0,
        timeout: float = RUN_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        db: str | os.PathLike[str] | None = None,
        fresh: bool = False,
        promote: bool = True,
        wait: bool = True,
        progress: bool = True,
    ) -> "Study[Self]":
        """Search for the fastest right configuration, and store the trials and the winner in `db`.

        The search ends after `evals` configurations or `seconds`, whichever comes first; with
        neither, after 200. Trials that `db` holds for this very problem count towards `evals`
        and are not repeated, unless `fresh`. With `wait=False` the study runs in the background.
        """
        timeouts, kind = Timeouts(timeout, build_timeout), strategy_class(strategy)
        evals = DEFAULT_EVALS if evals is seconds is None else evals
        settings = Settings(evals, seconds, kind, seed, timeouts, db, fresh, promote)
        refuse_unfinished(runner := self._runner.opened(timeouts))
        runner.hint(start_up, evals or math.inf)
        # SQLAlchemy takes a third of a second to import, which `run` has no need to pay.
        from .study import Study

        study = Study(self, self._runner, settings)
        runner.hint(prepare_behind)
        return study._followed(wait, progress)

    def save(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        timeout: float = RUN_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        db: str | os.PathLike[str] | None = None,
        **knobs: object,
    ) -> str:
        """Offer one configuration as the winner, and say what came of it.

        It is checked and timed in turn with the default and the stored winner, like any finalist,
        and is stored only if it is right and the stored winner doesn't hold its own.
        """
        from ..store.names import check_name
        from ..store.store import Store
        from .carrying import follow_up
        from .run import StudyRun

        full = self._spec.complete({**(config or {}), **knobs})
        with self._runner.opened(Timeouts(timeout, build_timeout)) as runner:
            check_name(store := Store(db), self._spec.definition)
            outcome = StudyRun(runner, store, "manual").promotion().offer(full)
        return " ".join([outcome.note, *follow_up(store, runner, [outcome])])

    def inspect(
        self,
        target: str,
        config: Mapping[str, object] | None = None,
        /,
        *,
        build_timeout: float = BUILD_SECONDS,
        **knobs: object,
    ) -> "Report":
        """`Template.inspect` at this problem's sizes and options."""
        from ..inspection.report import inspect

        spec, timeouts = self._spec, Timeouts(build=build_timeout)
        return inspect(spec.definition, target, spec.point, {**(config or {}), **knobs}, timeouts)

    def profile(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        against: Mapping[str, object] | None = None,
        db: str | os.PathLike[str] | None = None,
        timeout: float = RUN_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        **knobs: object,
    ) -> "Profile":
        """Why a configuration is slow, from its machine code and from the card's counters.

        `against` has the knobs in which another differs, and the profile then says what changes
        between the two. The trials in `db` tell which knob moves a finding. Nothing is stored.
        """
        from .profiling import profile_on

        runner = self._runner.opened(Timeouts(timeout, build_timeout))
        return profile_on(runner, {**(config or {}), **knobs}, against, db)

    def check_races(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        timeout: float = RACE_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        **knobs: object,
    ) -> "RaceReport":
        """`Template.check_races` with this problem's inputs and device limits.

        Its sizes are made smaller, if they must be.
        """
        timeouts = Timeouts(timeout, build_timeout)
        spec, knobs = self._spec, {**(config or {}), **knobs}
        return check_races(
            spec.definition, spec.point, (), knobs, spec.checks, timeouts, spec.device
        )

    def to_dict(self) -> dict[str, Any]:
        """Which problem this is, as plain data for JSON."""
        return {
            "name": self._spec.definition.name,
            "source_hash": self._spec.definition.hash,
            "sizes": self.sizes,
            "options": self.options,
            "device": self.device.name,
            "backend": self.device.backend,
        }

    def __str__(self) -> str:
        at = f" at {point}" if (point := str(self._spec.point)) else ""
        return f"{self._spec.definition.name}{at} on {self.device}"

    def __repr__(self) -> str:
        return f"<Problem {self}>"


def runner_of(problem: Problem) -> Runner:
    """For the views, which drive the engine themselves. It is no part of the public interface."""
    return problem._runner
