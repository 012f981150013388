"""`workbench crossover`."""

from pathlib import Path
from typing import Annotated

import typer

import workbench as wb

from ..runtime.errors import InputError
from ..runtime.values import describe
from ..tuning.search import DEFAULT_STRATEGY
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS
from . import options as o
from .output import answer, reporting, table


def crossover(
    template: o.TemplateArgument,
    alternatives: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="A=1 A=2",
            help="Two alternatives, each of which fixes some knobs.",
            show_default=False,
        ),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="EXPRESSION",
            help="The expression of the sizes that the rule tests, such as 'm*n*k'.",
        ),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="m=64..512:x2,n=m", help="Options, and sizes, whose lists advance together."
        ),
    ] = None,
    shapes: o.Shapes = None,
    evals: Annotated[
        int, typer.Option(metavar="N", help="Configurations for each alternative and problem.")
    ] = 12,
    refine: Annotated[
        int,
        typer.Option(
            metavar="N", help="How often to halve the gap in which the alternatives cross."
        ),
    ] = 2,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.svg", help="Draw the times and the threshold.")
    ] = None,
    force: o.Force = False,
    withdraw: Annotated[
        bool, typer.Option("--withdraw", help="Only withdraw the device's rule for these options.")
    ] = False,
    strategy: o.StrategyOption = DEFAULT_STRATEGY,
    seed: o.Seed = 0,
    fresh: o.Fresh = False,
    db: o.Db = None,
    device: o.DeviceOption = None,
    include: o.Include = None,
    name: o.Name = None,
    timeout: o.Timeout = RUN_SECONDS,
    build_timeout: o.BuildTimeout = BUILD_SECONDS,
    cache: o.Cache = "cold",
    rtol: o.Rtol = None,
    atol: o.Atol = None,
    as_json: o.Json = False,
) -> None:
    """Measure where one alternative overtakes another, and store a rule that lookups obey."""
    from ..api.sweeps.shapes import parse_grid
    from ..exchange.writing import check_replaceable
    from ..store.rules import withdraw_rule
    from ..store.store import Store

    if withdraw:
        with reporting(as_json, rule=None):
            if alternatives or by:
                raise InputError(
                    "--withdraw measures nothing: leave out the alternatives and --by."
                )
            problem = wb.load(template, name=name, include=include or ()).at(
                o.assignments(at), device=device
            )
            store = Store(o.existing(db), create=False)
            rule = withdraw_rule(store, problem.template.name, problem.options, problem.device)
        return answer(as_json, {"rule": rule._asdict()}, lambda: print(f"Withdrawn: {rule}."))

    with reporting(as_json, rule=None):
        if len(alternatives := alternatives or []) != 2 or by is None:
            raise InputError(
                "Give two alternatives and a size, as in: ROUTE=direct ROUTE=indirect --by 'm*n*k'"
            )
        if plot is not None and (plot.suffix != ".svg" or not plot.parent.is_dir()):
            raise InputError(f"--plot takes an .svg file in a folder that exists, not {plot}.")
        if plot is not None:  # before the measuring, which is long
            check_replaceable(plot, "plot", force)
        found = wb.load(template, name=name, include=include or ()).crossover(
            alternatives[0],
            alternatives[1],
            parse_grid(",".join(at or ())),
            by=by,
            shapes=shapes,
            evals=evals,
            refine=refine,
            device=device,
            rtol=rtol,
            atol=atol,
            cache=cache,
            strategy=strategy,
            seed=seed,
            timeout=timeout,
            build_timeout=build_timeout,
            db=db,
            fresh=fresh,
        )
        if plot is not None:
            found.plot(plot, force=force)

    def show() -> None:
        names = [describe(knobs) for knobs in found.alternatives]
        rows = (
            (describe(r.sizes), *r.times(), names[r.choice], f"{r.loss:.1f}%" if r.loss else "")
            for r in found.results
        )
        table(("Problem", *names, "The rule picks", "Loss"), rows)
        print(*found.summary(), sep="\n")

    answer(as_json, found.to_dict(), show)
