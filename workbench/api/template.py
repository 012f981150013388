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
    """Something in a template is allowed, but probably not meant. `load` and `parse` issue it.

    This example turns such warnings into errors.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=wb.TemplateWarning):
        ...     strict = wb.parse(text)
    """


class Template:
    """A kernel's source with its sizes, knobs and launches, as `load` and `parse` return it.

    A template is frozen, so later edits to its files don't change it.

    Example:
        >>> template.name, template.sizes, template.knobs
        ('twice', {'n': 1024}, {'WG': (32, 64)})
    """

    def __init__(self, definition: Definition, checks: CheckSettings | None = None) -> None:
        self._definition = definition
        self._checks = checks or CheckSettings()
        trust(definition)

    @property
    def name(self) -> str:
        """The name under which its trials and winners are stored."""
        return self._definition.name

    @property
    def text(self) -> str:
        """The text of its cell or file."""
        return self._definition.text

    @property
    def hash(self) -> str:
        """The SHA-256 hash of the text and of all that it includes."""
        return self._definition.hash

    @property
    def knobs(self) -> dict[str, tuple[Value, ...]]:
        """Each knob's values, with the default first."""
        return self._definition.plan.listed("tune")

    @property
    def options(self) -> dict[str, tuple[Value, ...]]:
        """Each option's values, with the default first."""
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
        """Fix the sizes, the options and the device, and return that `Problem`.

        Args:
            point, **sizes_and_options: The sizes and options, as a dict or as keywords. Those that
                are left out take their defaults. Use the dict for one that is named like a
                parameter.
            device: An index, part of a name, a type such as "CPU", or a driver such as "hip" or
                "hip:1". The default is the best device that can run the template.
            cluster: A Dask scheduler's address, or a `Client`. The device is then one of that
                cluster's.
            inputs: Your own input arrays, as a dict by buffer name, whose shapes then settle the
                sizes. It may also be a function that returns such a dict, and that gets the sizes,
                options and scalar arguments which its parameters name.
            expect: A function that returns the right outputs. It gets the input arrays, sizes,
                options and scalar arguments which its parameters name.
            rtol, atol: A relative and an absolute tolerance, in place of the one that is worked out
                from the types and the reference.
            baselines: A dict of functions by name, which are timed beside the kernel and the
                template's own baselines. False leaves out all baselines.
            seed: The seed of the random inputs.
            cache: With "cold", the device's caches are emptied before each timed run. With "hot",
                they are not.

        Example:
            >>> template.at(n=4096).sizes
            {'n': 4096}
            >>> template.at(inputs={"x": np.ones(100, np.float32)}).sizes
            {'n': 100}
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
        """Tune many problems, store their winners, and return the `Sweep`.

        Each problem's search starts from the results of its neighbours.

        Args:
            grid, **sizes_and_options: Values for sizes and options, as a dict or as keywords. Each
                is one value, a list, or a range such as "64..4096:x2". Every combination is tuned.
            shapes: Problems from a file, a DataFrame or a list of dicts. Each row is combined with
                the grid. If the file is a trace of torch's profiler, the problems share the budget
                as they share the trace's time.
            operator: The operator whose calls are taken from a trace. The default is the one that
                the template stands for.
            misses: A log of misses from the runtime. This template's problems in it are tuned.
            stored: Whether to tune every problem that `db` has for this name, as after an edit.
            evals, seconds: Each problem's budget. With neither, a problem gets 20 configurations,
                or 10 if a tuned problem is close to it.
            first_evals: The budget of a problem that has no tuned neighbour. The default is
                `evals`, or 100 if no budget is given.
            device, cluster, inputs, expect, rtol, atol, baselines, cache: As in `Template.at`, but
                `inputs` must be a function, since arrays fit only one shape.
            strategy, seed, timeout, build_timeout, db, wait, progress: As in `Problem.tune`.
            fresh: Whether to tune again the problems that `db` holds as finished. Otherwise they
                are skipped.

        Example:
            >>> ladder = template.sweep(n="1024..4096:x4", evals=2)
            >>> [result.sizes for result in ladder.results]
            [{'n': 1024}, {'n': 4096}]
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

        At each problem both alternatives are tuned, and the fastest configuration of all is offered
        as the winner.

        Args:
            first, second: The two alternatives. Each fixes some knobs, as a dict or as a string
                such as "ROUTE=direct".
            grid, **sizes_and_options: The problems, as a dict or as keywords. Unlike a sweep's,
                lists of sizes advance together, and `n="m"` makes one size follow another.
            by: The expression of the sizes that the rule tests, such as "m * n * k".
            shapes: The problems as a file, a DataFrame or a list of dicts.
            evals: How many configurations to try for each alternative at each problem.
            refine: How often to halve the gap in which the alternatives cross.
            device, inputs, expect, rtol, atol, cache: As in `Template.sweep`.
            strategy, seed, timeout, build_timeout, db, fresh, progress: As in `Problem.tune`.

        Returns:
            An object with the `rule`, the `results` for each problem, `plot(path)`, `summary()`,
            `to_pandas()` and `to_dict()`.

        Example:
            >>> found = template.crossover("WG=32", "WG=64", by="n", n=[1024, 4096], refine=0)
            >>> len(found.results)
            2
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
        """Compile one configuration for a GPU that need not be present, and report on its code.

        Each vendor's targets need an extra. If it is missing, the error names it.

        Args:
            target: The GPU's architecture, such as "gfx942" or "sm_90".
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.
            at: The sizes and options.
            build_timeout: The most seconds that the build may take.

        Returns:
            A report with `status`, `assembly`, `registers`, `local_bytes`, `spills`, `occupancy`
            and `to_dict()`.

        Example:
            >>> report = template.inspect("gfx942", WG=64)
            >>> report.status, report.spills
            ('ok', 0)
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
        """Say what is slow in one configuration, from its machine code alone.

        Nothing is run. `Problem.profile` also runs the kernel.

        Args:
            target: The architecture to compile for, such as "gfx942" or "sm_90".
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.
            at: The sizes and options.
            against: The knobs in which a second configuration differs. The profile then says what
                changes between the two.
            build_timeout: The most seconds that the build may take.

        Returns:
            A profile with `status`, `findings` (the costliest first), `metrics` and `to_dict()`.

        Example:
            >>> template.profile("gfx942", WG=64).status
            'ok'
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
        """Look for data races and accesses out of bounds in one configuration.

        The kernel runs in a simulator such as Oclgrind, so it needs no GPU. A template that
        only NVIDIA's GPUs can run uses compute-sanitizer, if one of them is here.

        Args:
            config, **knobs: The configuration, as a dict or as keywords. Knobs that are left out
                take their defaults. Use the dict for a knob that is named like a parameter.
            at: The sizes and options. The sizes that it leaves out are made small.
            timeout, build_timeout: The most seconds that the check and the build may take.

        Returns:
            A report with `status`, `findings`, `notes` and `to_dict()`. The status is "ok" only if
            every run ended and nothing was found.

        Example:
            >>> template.check_races(WG=64, at={"n": 100}).status
            'ok'
        """
        point, timeouts = self._definition.plan.point(at or {}), Timeouts(timeout, build_timeout)
        knobs = {**(config or {}), **knobs}
        return check_races(self._definition, point, at or (), knobs, self._checks, timeouts)

    def explore(self, point: Mapping[str, object] | None = None, /, **settings: Any) -> Any:
        """Open the panel, which shows the verdict and the time as you move the knobs.

        The panel shows itself in a notebook. It needs a local device.

        Args:
            point: The sizes, options and knobs to start from, as a dict.
            **settings: The same as keywords, and any keyword of `Template.at` but `cluster`. It
                also takes `db`, `timeout` and `build_timeout`, as `Problem.tune` does.

        Example:
            >>> template.explore(n=4096, WG=64)  # doctest: +SKIP
        """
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
    """Read a template from a file, or take a built-in one.

    Args:
        template: The file's path, or a built-in's name.
        name: The name under which its winners are stored. The default is the file's name without
            its suffix.
        include: More folders in which to look for included files.

    Raises:
        A `TemplateError` if a directive is wrong, and an `InputError` if there is no such template.

    Example:
        >>> gemv = wb.load("gemv")
        >>> list(gemv.sizes)
        ['m', 'n']
    """
    return _announced(load_definition(file := os.fspath(template), name, as_folders(include)), file)


def parse(text: str, *, name: str | None = None, include: Folders = ()) -> Template:
    """Read a template from a string.

    Args:
        text: The kernel's source with its directives.
        name: The name under which its winners are stored. The default is the kernel's own name.
        include: Folders in which to look for included files, beside the working folder.

    Raises:
        A `TemplateError` if a directive is wrong.

    Example:
        >>> wb.parse(text, name="doubling").name
        'doubling'
    """
    return _announced(define(File("<text>", text, Path.cwd()), name, as_folders(include)))
