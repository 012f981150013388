"""`workbench run`, `workbench check` and `workbench tune`."""

import workbench as wb

from ..runtime.values import describe
from ..template.diagnostics import summarise
from ..tuning.search import DEFAULT_STRATEGY
from ..tuning.trial import launch_times
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS
from . import options as o
from .output import answer, reporting, table

_FAILURES_SHOWN = 12


def run(
    template: o.TemplateArgument,
    at: o.At = None,
    config: o.Config = None,
    device: o.DeviceOption = None,
    include: o.Include = None,
    name: o.Name = None,
    timeout: o.Timeout = RUN_SECONDS,
    build_timeout: o.BuildTimeout = BUILD_SECONDS,
    cache: o.Cache = "cold",
    no_baselines: o.NoBaselines = False,
    rtol: o.Rtol = None,
    atol: o.Atol = None,
    as_json: o.Json = False,
) -> None:
    """Build, check and time one configuration."""
    with reporting(as_json):
        loaded = wb.load(template, name=name, include=include or ())
        problem = loaded.at(o.assignments(at), device=device, cache=cache, rtol=rtol, atol=atol)
        trial = problem.run(o.assignments(config), timeout=timeout, build_timeout=build_timeout)
        limits = {"timeout": timeout, "build_timeout": build_timeout}
        baselines = (
            [] if no_baselines or trial.status == "compile_error" else problem.baselines(**limits)
        )

    def show() -> None:
        said = (
            trial.log if trial.status == "compile_error" else "\n".join(map(str, trial.diagnostics))
        )
        before = problem, describe(trial.config), said, trial.output.rstrip(), launch_times(trial)
        beside = (baseline.beside(trial) for baseline in baselines)
        is_in_log = said and trial.message == summarise(said, trial.diagnostics)
        outcome = f"{trial.status}: see the compiler's log above" if is_in_log else trial.outcome()
        print(*filter(None, before), *beside, outcome, sep="\n")

    rivals = {"baselines": [baseline.to_dict(trial) for baseline in baselines]}
    answer(as_json, trial.to_dict() | problem.to_dict() | rivals, show, failed=not trial.ok)


def check(
    template: o.TemplateArgument,
    at: o.At = None,
    config: o.Config = None,
    device: o.DeviceOption = None,
    include: o.Include = None,
    name: o.Name = None,
    timeout: o.Timeout = RUN_SECONDS,
    build_timeout: o.BuildTimeout = BUILD_SECONDS,
    rtol: o.Rtol = None,
    atol: o.Atol = None,
    as_json: o.Json = False,
) -> None:
    """Check one configuration for races too, and at other sizes and scalars."""
    with reporting(as_json):
        loaded = wb.load(template, name=name, include=include or ())
        problem = loaded.at(o.assignments(at), device=device, rtol=rtol, atol=atol)
        found = problem.check(o.assignments(config), timeout=timeout, build_timeout=build_timeout)

    def show() -> None:
        print(*filter(None, (problem, describe(found.config), found)), sep="\n")

    answer(as_json, found.to_dict() | problem.to_dict(), show, failed=not found.ok)


def tune(
    template: o.TemplateArgument,
    at: o.At = None,
    evals: o.Evals = None,
    seconds: o.Seconds = None,
    strategy: o.StrategyOption = DEFAULT_STRATEGY,
    seed: o.Seed = 0,
    fresh: o.Fresh = False,
    db: o.Db = None,
    device: o.DeviceOption = None,
    cluster: o.ClusterOption = None,
    include: o.Include = None,
    name: o.Name = None,
    timeout: o.Timeout = RUN_SECONDS,
    build_timeout: o.BuildTimeout = BUILD_SECONDS,
    cache: o.Cache = "cold",
    no_baselines: o.NoBaselines = False,
    rtol: o.Rtol = None,
    atol: o.Atol = None,
    as_json: o.Json = False,
) -> None:
    """Find the fastest right configuration and store it. Ctrl-C keeps the best so far."""
    with reporting(as_json):
        loaded = wb.load(template, name=name, include=include or ())
        problem = loaded.at(
            o.assignments(at),
            device=device,
            cluster=cluster,
            cache=cache,
            rtol=rtol,
            atol=atol,
            baselines=not no_baselines,
        )
        study = problem.tune(
            evals=evals,
            seconds=seconds,
            strategy=strategy,
            seed=seed,
            timeout=timeout,
            build_timeout=build_timeout,
            db=db,
            fresh=fresh,
        )

    def show() -> None:
        failures = [trial for trial in study.trials if not trial.ok]
        shown = [*(t for t in study.finals if t not in failures), *failures[:_FAILURES_SHOWN]]
        print(problem)
        if shown:
            table(("Configuration", "Outcome"), ((describe(t.config), t.outcome()) for t in shown))
        if len(failures) > _FAILURES_SHOWN:
            print(f"… and {len(failures) - _FAILURES_SHOWN} more failures; --json has them all.")
        print(*study.summary(), sep="\n")

    answer(as_json, study.to_dict(), show, failed=study.best is None)
