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
    """A template at given sizes and options on one device, as `Template.at` returns it.

    Its inputs are made once, and stay on the device between runs.

    Attributes:
        template: The `Template` that it was made from.

    Example:
        >>> problem.sizes, problem.default
        ({'n': 1024}, {'WG': 32})
    """

    def __init__(self, template: Origin, runner: Runner) -> None:
        self.template = template
        self._runner, self._spec = runner, runner.spec

    @property
    def sizes(self) -> Values:
        """Each size's value."""
        return dict(self._spec.point.sizes)

    @property
    def options(self) -> Values:
        """Each option's value."""
        return dict(self._spec.point.options)

    @property
    def device(self) -> Device:
        """The device that it runs on, with its `name`, `vendor`, `type` and `backend`."""
        return self._spec.device

    @property
    def default(self) -> Values:
        """The default configuration."""
        return dict(self._spec.space.default)

    def render(self, config: Mapping[str, object] | None = None, /, **knobs: object) -> str:
        """Return the source that the compiler is given for one configuration.

        Args:
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.

        Example:
            >>> "__kernel void twice" in problem.render(WG=64)
            True
        """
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
        """Build, check and time one configuration, and return the `Trial`. Nothing is stored.

        A kernel that fails gives a trial that says so. Only bad input raises an error.

        Args:
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.
            timeout, build_timeout: The most seconds that one run and one build may take.

        Example:
            >>> trial = problem.run(WG=64)
            >>> trial.status, trial.time_ms > 0
            ('ok', True)
        """
        full = self._spec.complete({**(config or {}), **knobs})
        with self._runner.opened(Timeouts(timeout, build_timeout)) as runner:
            trial = unfinished(runner) or runner.call(run_fully, full)
            return runner.call(LocalRunner.time_launches, trial)

    def baselines(
        self, *, timeout: float = RUN_SECONDS, build_timeout: float = BUILD_SECONDS
    ) -> list["Baseline"]:
        """Check and time the baselines, which are other ways to the same result.

        They come from the template's `baseline` lines, and from `Template.at`.

        Args:
            timeout, build_timeout: The most seconds that one run and one build may take.

        Returns:
            A list of baselines, each with `name`, `status`, `time_ms` and `message`. One that is
            wrong, raises an error or lacks its library has no time, and its message says why.

        Example:
            >>> beside = template.at(baselines={"NumPy": lambda x: x + x})
            >>> [(baseline.name, baseline.status) for baseline in beside.baselines()]
            [('NumPy', 'ok')]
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
        """Run one configuration, and return the arrays that it wrote, whether right or wrong.

        Args:
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.
            timeout, build_timeout: The most seconds that one run and one build may take.

        Returns:
            A dict of the outputs and the global scratch buffers, by name. An element that the
            kernel never wrote still holds the marker that it was filled with, which for a float is
            NaN.

        Raises:
            A `WorkbenchError` if the configuration doesn't build or run.

        Example:
            >>> ones = template.at(inputs={"x": np.ones(4, np.float32)})
            >>> ones.outputs()["y"]
            array([2., 2., 2., 2.], dtype=float32)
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
        """Give one configuration the wide check, which every winner must pass.

        It tries all that `run` tries, and also looks for races and runs other sizes and other
        scalar arguments. Nothing is timed or stored.

        Args:
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.
            timeout, build_timeout: The most seconds that one run and one build may take.

        Returns:
            A result with `ok`, `status`, `findings`, `notes` and `to_dict()`. Each finding says
            what showed the fault, and how to repeat it.

        Example:
            >>> check = problem.check(WG=64)
            >>> check.ok, check.findings
            (True, ())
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
        """Search for the fastest right configuration, store it, and return the `Study`.

        Args:
            evals, seconds: The search ends after this many configurations or seconds, whichever
                comes first. With neither, it ends after 200 configurations.
            strategy: "model", "random", "exhaustive", or a subclass of `Strategy`.
            seed: The seed of the search.
            timeout, build_timeout: The most seconds that one run and one build may take.
            db: The database that gets the trials and the winner. The default is `$WORKBENCH_DB`, or
                else `./db.sqlite`.
            fresh: Whether to measure everything again. Otherwise the trials that `db` holds for
                this very problem are reused, and count towards `evals`.
            promote: With False, the trials are stored but no winner is.
            wait: With False, the call returns at once and the study runs in the background.
            progress: Whether to show the progress while waiting.

        Example:
            >>> longer = problem.tune(seconds=10)
            >>> longer.state, longer.best.ok
            ('done', True)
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
        """Offer one configuration as the winner, and return a message that says what came of it.

        Like any finalist, it is checked and then timed in turn with the default and the stored
        winner. It is stored only if it is right and the stored winner loses to it.

        Args:
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.
            timeout, build_timeout: The most seconds that one run and one build may take.
            db: The database. The default is `$WORKBENCH_DB`, or else `./db.sqlite`.

        Example:
            >>> message = problem.save(WG=64)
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
        """Do what `Template.inspect` does, at this problem's sizes and options.

        Args:
            target: The GPU's architecture, such as "gfx942" or "sm_90".
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.
            build_timeout: The most seconds that the build may take.

        Example:
            >>> "s_endpgm" in problem.inspect("gfx942", WG=64).assembly
            True
        """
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
        """Say why a configuration is slow, from its machine code and from the GPU's counters.

        Nothing is stored.

        Args:
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.
            against: The knobs in which a second configuration differs. The profile then says what
                changes between the two.
            db: The database whose trials tell which knob affects a finding.
            timeout, build_timeout: The most seconds that one run and one build may take.

        Returns:
            A profile with `status`, `time_ms`, `findings` (the costliest first), `metrics` and
            `to_dict()`.

        Example:
            >>> problem.profile(WG=64, against={"WG": 32}).findings  # doctest: +SKIP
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
        """Do what `Template.check_races` does, with this problem's inputs and device limits.

        The sizes are made smaller if they must be.

        Args:
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.
            timeout, build_timeout: The most seconds that the check and the build may take.

        Example:
            >>> problem.check_races(WG=64).findings
            ()
        """
        timeouts = Timeouts(timeout, build_timeout)
        spec, knobs = self._spec, {**(config or {}), **knobs}
        return check_races(
            spec.definition, spec.point, (), knobs, spec.checks, timeouts, spec.device
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the name, source hash, sizes, options and device as plain data for JSON.

        Example:
            >>> list(problem.to_dict())
            ['name', 'source_hash', 'sizes', 'options', 'device', 'backend']
        """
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
