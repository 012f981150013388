"""A kernel's text with its knobs, and the ways to get one."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..runtime.discovery import device_for
from ..runtime.errors import InputError
from ..runtime.extents import told_by
from ..runtime.plan import Point
from ..runtime.values import Value
from ..template.definition import Definition, define, load_definition
from ..template.readers.source import File
from ..tuning.checking.expectation import CheckSettings
from ..tuning.checking.inputs import Inputs, are_from_torch, as_array, check_names
from ..tuning.checking.tolerance import checked_tolerance
from ..tuning.host_memory import explaining_shortage
from ..tuning.local import LocalRunner
from ..tuning.races import RACE_SECONDS
from ..tuning.races.check import check_races
from ..tuning.requests import wake
from ..tuning.runner import Runner
from ..tuning.search import DEFAULT_STRATEGY, Strategy, strategy_class
from ..tuning.shrinking import shrunk
from ..tuning.spec import ProblemSpec
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS, Timeouts
from . import views
from .problem import Problem, runner_of
from .settings import Settings, whole
from .trust import trust
from .unfinished import refuse_unfinished

if TYPE_CHECKING:
    from ..inspection.outcome import Report
    from ..inspection.profiling.profile import Profile
    from ..tuning.races.outcome import RaceReport
    from .crossovers.crossover import Crossover
    from .sweeps.sweep import Sweep

Folders = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]
Baselines = Mapping[str, Callable[..., Any]] | bool | None


class TemplateWarning(UserWarning):
    """Something in a template is allowed, but probably not meant."""


class Template:
    """Frozen source, knobs and launches. Later edits to its files don't change it."""

    def __init__(self, definition: Definition, checks: CheckSettings | None = None) -> None:
        self._definition = definition
        self._checks = checks or CheckSettings()
        trust(definition)

    @property
    def name(self) -> str:
        return self._definition.name

    @property
    def text(self) -> str:
        return self._definition.text

    @property
    def hash(self) -> str:
        """SHA-256 over the text and all that it includes."""
        return self._definition.hash

    @property
    def knobs(self) -> dict[str, tuple[Value, ...]]:
        """Each knob's values, the default first."""
        return self._definition.plan.listed("tune")

    @property
    def options(self) -> dict[str, tuple[Value, ...]]:
        """Each option's values, the default first."""
        return self._definition.plan.listed("option")

    @property
    def sizes(self) -> dict[str, Value]:
        """Each size's default."""
        return self._definition.plan.point({}).sizes

    @explaining_shortage()
    def at(
        self,
        point: Mapping[str, object] | None = None,
        /,
        *,
        device: object = None,
        cluster: object = None,
        inputs: Inputs | None = None,
        expect: Callable[..., Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        baselines: Baselines = None,
        seed: int = 0,
        cache: str = "cold",
        **sizes_and_options: object,
    ) -> "Problem[Template]":
        """The problem at these sizes and options; those left out take their defaults.

        `inputs` is a dict of arrays, whose shapes then settle the sizes, or a function that
        returns one. `expect` is a function that returns the right outputs. Both functions get
        the sizes, options and arguments that they name; `expect` gets the input arrays too.
        `baselines` has functions by name, to be timed beside the kernel and the template's own
        baselines; False leaves out all.
        A size or option named like one of these keywords can be given in the dict `point`.
        With `cluster`, a Dask scheduler's address or a `Client`, the device is one of its own.
        """
        plan = self._definition.plan
        given = {**(point or {}), **sizes_and_options}
        own: dict[str, Any] = {"inputs": inputs, "expect": expect, "rtol": rtol, "atol": atol}
        own["baselines"] = checked_baselines(baselines)
        chosen: dict[str, Any] = {key: value for key, value in own.items() if value is not None}
        chosen |= {k: checked_tolerance(k, chosen[k]) for k in ("rtol", "atol") if k in chosen}
        chosen |= {} if inputs is None else {"from_torch": are_from_torch(inputs)}
        data = replace(self._checks, seed=whole("A seed", seed, 0), **chosen)
        if data.expect is not None and not callable(data.expect):
            raise InputError("expect must be a function that returns the right outputs.")
        if isinstance(data.inputs, Mapping):
            check_names(data.inputs, plan.names("in", "inout"))
            arrays = {n: as_array(f"The input {n}", a).copy() for n, a in data.inputs.items()}
            given |= told_by(plan, {name: array.shape for name, array in arrays.items()}, given)
            data = replace(data, inputs=arrays)
        elif data.inputs is not None and not callable(data.inputs):
            raise InputError(
                "inputs must be a dict of arrays by buffer name, or a function that returns one."
            )
        posed = partial(ProblemSpec, self._definition, plan.point(given), checks=data, cache=cache)
        if cluster is None:
            spec = posed(device_for(plan, device))
            small, remark = shrunk(plan, spec.device, spec.point, given)
            return Problem(self, LocalRunner(replace(spec, point=small, remark=remark)))
        from ..tuning.cluster.devices import cluster_for
        from ..tuning.cluster.runner import ClusterRunner

        kind = (found := cluster_for(cluster)).kinds(device, plan.backends)[0]
        return Problem(self, ClusterRunner(posed(kind), found))

    def sweep(
        self,
        grid: Mapping[str, object] | None = None,
        /,
        *,
        shapes: object = None,
        operator: str | None = None,
        misses: str | os.PathLike[str] | None = None,
        stored: bool = False,
        evals: int | None = None,
        first_evals: int | None = None,
        seconds: float | None = None,
        device: object = None,
        cluster: object = None,
        inputs: Callable[..., Mapping[str, Any]] | None = None,
        expect: Callable[..., Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        baselines: Baselines = None,
        cache: str = "cold",
        strategy: str | type[Strategy] = DEFAULT_STRATEGY,
        seed: int = 0,
        timeout: float = RUN_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        db: str | os.PathLike[str] | None = None,
        fresh: bool = False,
        wait: bool = True,
        progress: bool = True,
        **sizes_and_options: object,
    ) -> "Sweep[Template]":
        """Tune many problems, each starting from its neighbours' results, and store their winners.

        The problems are every combination of the values given for sizes and options, with every
        row of `shapes`: a file, a DataFrame or a list of dicts. Or they are this template's in the
        runtime's log `misses`, or with `stored` all that `db` has for this name. `evals` and
        `seconds` are each problem's budget, and `first_evals` that of a problem with no tuned
        neighbour. Problems that `db` holds as finished are skipped, unless `fresh`. The rest
        is as in `at` and `tune`.

        `shapes` may be a trace of torch's profiler. The problems are then the calls of `operator`,
        or of the one that the template stands for, and share the budget as they share the time.
        """
        from .sweeps.misses import missed_shapes
        from .sweeps.schedule import schedule
        from .sweeps.shapes import weighed_points

        if misses is not None:
            shapes = missed_shapes(Path(misses), self.name, shapes)
        if stored:
            from .sweeps.stored import stored_shapes

            if shapes is not None or grid or sizes_and_options:
                raise InputError("stored names the problems, so give no sizes, shapes or misses.")
            shapes, usual = stored_shapes(self._definition, db)
            device = usual if device is None and cluster is None else device
        grid = {**(grid or {}), **sizes_and_options}
        points, workload = weighed_points(self._definition.plan, grid, shapes, self.name, operator)
        timeouts = Timeouts(timeout, build_timeout)
        settings = Settings(evals, seconds, strategy_class(strategy), seed, timeouts, db, fresh)
        tasks = schedule(points, settings, first_evals).weighed(workload, self.knobs)
        data = {"inputs": inputs, "expect": expect, "rtol": rtol, "atol": atol}
        model = self._model(
            points[0],
            timeouts,
            device=device,
            cluster=cluster,
            cache=cache,
            baselines=baselines,
            **data,
        )
        backends = self._definition.plan.backends
        devices = model.cluster.kinds(device, backends) if model.cluster else [model.spec.device]
        model.hint(wake)
        from .sweeps.sweep import Sweep  # and with it SQLAlchemy, while the worker starts

        return Sweep(self, model, devices, tasks)._followed(wait, progress)

    def _model(self, first: Point, timeouts: Timeouts, **given: Any) -> Runner:
        """For the first of many problems. Those of the others are made from it."""
        if isinstance(given["inputs"] or self._checks.inputs, Mapping):
            raise InputError("Arrays fit one shape only. Give a function that makes them.")
        model = runner_of(self.at(first.options | first.sizes, **given)).opened(timeouts)
        refuse_unfinished(model)
        return model

    def crossover(
        self,
        first: Mapping[str, object] | str,
        second: Mapping[str, object] | str,
        grid: Mapping[str, object] | None = None,
        /,
        *,
        by: str,
        shapes: object = None,
        evals: int = 12,
        refine: int = 2,
        device: object = None,
        inputs: Callable[..., Mapping[str, Any]] | None = None,
        expect: Callable[..., Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        cache: str = "cold",
        strategy: str | type[Strategy] = DEFAULT_STRATEGY,
        seed: int = 0,
        timeout: float = RUN_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        db: str | os.PathLike[str] | None = None,
        fresh: bool = False,
        progress: bool = True,
        **sizes_and_options: object,
    ) -> "Crossover":
        """Measure where one alternative overtakes another, and store a rule that lookups obey.

        `first` and `second` each fix some knobs, and `by` is an expression of the sizes. Lists of
        sizes advance together, and `n="m"` follows another. At each problem, `evals` settings of
        the other knobs are tried for each alternative, and the fastest of all becomes the winner.
        The gap in which the alternatives cross is halved `refine` times. The rest is as in `sweep`.
        """
        from .crossovers import request
        from .crossovers.crossover import measure

        plan = self._definition.plan
        alternatives = request.alternatives(plan, first, second)
        points = request.ladder(plan, by, {**(grid or {}), **sizes_and_options}, shapes, self.name)
        evals, refine = whole("evals", evals, 1), whole("refine", refine, 0)
        timeouts = Timeouts(timeout, build_timeout)
        settings = Settings(evals, None, strategy_class(strategy), seed, timeouts, db, fresh)
        data = {"inputs": inputs, "expect": expect, "rtol": rtol, "atol": atol}
        model = self._model(points[0], timeouts, device=device, cache=cache, **data)
        return measure(model, alternatives, by, points, refine, settings, progress)

    def inspect(
        self,
        target: str,
        config: Mapping[str, object] | None = None,
        /,
        *,
        at: Mapping[str, object] | None = None,
        build_timeout: float = BUILD_SECONDS,
        **knobs: object,
    ) -> "Report":
        """One configuration's assembly and resources on a card that need not be here.

        `target` is such as "gfx942" or "sm_90", and `at` holds sizes and options.
        """
        from ..inspection.report import inspect

        point, timeouts = self._definition.plan.point(at or {}), Timeouts(build=build_timeout)
        return inspect(self._definition, target, point, {**(config or {}), **knobs}, timeouts)

    def profile(
        self,
        target: str | None = None,
        config: Mapping[str, object] | None = None,
        /,
        *,
        at: Mapping[str, object] | None = None,
        against: Mapping[str, object] | None = None,
        build_timeout: float = BUILD_SECONDS,
        **knobs: object,
    ) -> "Profile":
        """What its machine code for a card shows to be slow. It takes what `inspect` takes.

        Nothing is run. `Problem.profile` does that too, and says what `against` means.
        """
        from ..inspection.profiling.gathering import Profiler

        point, timeouts = self._definition.plan.point(at or {}), Timeouts(build=build_timeout)
        profiler = Profiler(self._definition, point, target, None, timeouts)
        return profiler.profile({**(config or {}), **knobs}, against)

    def check_races(
        self,
        config: Mapping[str, object] | None = None,
        /,
        *,
        at: Mapping[str, object] | None = None,
        timeout: float = RACE_SECONDS,
        build_timeout: float = BUILD_SECONDS,
        **knobs: object,
    ) -> "RaceReport":
        """Run one configuration in Oclgrind, which finds data races and accesses out of bounds.

        `at` holds sizes and options. The sizes that it leaves out are made small.
        """
        point, timeouts = self._definition.plan.point(at or {}), Timeouts(timeout, build_timeout)
        knobs = {**(config or {}), **knobs}
        return check_races(self._definition, point, at or (), knobs, self._checks, timeouts)

    def explore(self, point: Mapping[str, object] | None = None, /, **settings: Any) -> Any:
        """The live panel, for a notebook. It takes what `at` takes, and `db` and `timeout`."""
        if settings.get("cluster") is not None:
            raise InputError("The panel needs a local device. On a cluster, use at(…).run or tune.")
        return views.view("panel", "The panel").open_panel(self, dict(point or {}), settings)

    if not TYPE_CHECKING:  # or any name would pass the type check

        def __getattr__(self, name: str) -> Any:
            reason = f"A Template has no '{name}'."
            if not name.startswith("_") and callable(getattr(Problem, name, None)):
                reason += f" Choose the sizes first, or take the defaults: .at().{name}(…)"
            raise AttributeError(reason, name=name, obj=self)

    def __repr__(self) -> str:
        knobs = ", ".join(f"{name}×{len(values)}" for name, values in self.knobs.items())
        return f"<Template {self.name} {self.hash[:8]}: {knobs or 'no knobs'}>"


def definition_of(template: Template) -> Definition:
    """For the views and the other modules here. It is no part of the public interface."""
    return template._definition


def checks_of(template: Template) -> CheckSettings:
    return template._checks


def checked_baselines(given: object) -> Any:
    """As `CheckSettings` holds them."""
    if given is None or isinstance(given, bool):
        return None if given else given
    if isinstance(given, Mapping) and all(
        isinstance(n, str) and callable(f) for n, f in given.items()
    ):
        return dict(given)
    raise InputError('baselines must be a dict of functions, such as {"NumPy": lambda x: 2 * x}.')


def as_folders(include: Folders) -> list[Path]:
    listed = [include] if isinstance(include, (str, os.PathLike)) else include
    return [Path(folder).expanduser().absolute() for folder in listed]


def _announced(definition: Definition, file: str = "") -> Template:
    for diagnostic in definition.warnings:
        warnings.warn(f"{diagnostic.where}: {diagnostic.message}", TemplateWarning, stacklevel=3)
    return Template(replace(definition, file=file))


def load(
    template: str | os.PathLike[str], *, name: str | None = None, include: Folders = ()
) -> Template:
    """The template in a file, or the built-in of that name. `include` adds folders to search."""
    return _announced(load_definition(file := os.fspath(template), name, as_folders(include)), file)


def parse(text: str, *, name: str | None = None, include: Folders = ()) -> Template:
    """The template in a string. Its includes are sought in the working folder and in `include`."""
    return _announced(define(File("<text>", text, Path.cwd()), name, as_folders(include)))
