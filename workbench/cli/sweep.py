"""`workbench sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import workbench as wb

from ..runtime.errors import InputError
from ..runtime.values import describe
from ..tuning.processes.worker import Limits
from ..tuning.search import DEFAULT_STRATEGY
from ..tuning.trial import duration
from . import options as o
from .output import answer, reporting, table

if TYPE_CHECKING:
    from ..api.sweeps.cover import Cover
    from ..api.sweeps.results import Result

_LIMITS = Limits()


def sweep(
    template: o.TemplateArgument,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="a=1,2,b=64..512:x2",
            help="Values for sizes and options. A range is 1..4, 0..96:32 or 64..512:x2.",
        ),
    ] = None,
    shapes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Problems, one a line, under a heading of their names."),
    ] = None,
    evals: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Try at most N configurations for each problem.",
            show_default="20 without --seconds",
        ),
    ] = None,
    first_evals: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The same for a problem that has no tuned neighbour.",
            show_default="--evals; 100 without any budget",
        ),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Search each problem for at most S seconds.")
    ] = None,
    cover: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT",
            help="Then find the fewest configurations that keep each problem this near its best.",
        ),
    ] = None,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Store the cover's configurations as the winners.")
    ] = False,
    strategy: o.StrategyOption = DEFAULT_STRATEGY,
    seed: o.Seed = 0,
    fresh: o.Fresh = False,
    db: o.Db = None,
    device: o.DeviceOption = None,
    cluster: o.ClusterOption = None,
    include: o.Include = None,
    timeout: o.Timeout = _LIMITS.run,
    build_timeout: o.BuildTimeout = _LIMITS.build,
    cache: o.Cache = "cold",
    rtol: o.Rtol = None,
    atol: o.Atol = None,
    as_json: o.Json = False,
) -> None:
    """Tune many problems and store their winners. Stopped or killed, it goes on when run again."""
    from ..api.sweeps.shapes import parse_grid
    from ..api.sweeps.sweep import check_percentage

    with reporting(as_json):
        if cover is not None:
            check_percentage(cover)
        elif adopt:
            raise InputError("--adopt stores a cover. Ask for one too, such as --cover 5.")
        swept = wb.load(template, include=include or ()).sweep(
            parse_grid(",".join(at or ())),
            shapes=shapes,
            evals=evals,
            first_evals=first_evals,
            seconds=seconds,
            device=device,
            cluster=cluster,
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
        results, found = swept.results, None
        winners = {describe(result.best.config) for result in results if result.best}
        if cover is not None and swept.state == "done" and winners:
            try:
                found = swept.cover(cover)
                if adopt:
                    found.adopt()
            except KeyboardInterrupt:
                found = None
                print("The cover was interrupted. The same command goes on from here.")

    def show() -> None:
        several = len(swept.devices) > 1
        headings = ("Device", "Problem", "Configuration", "Time", "Gain", "Notes")
        table(headings[not several :], (_cells(result)[not several :] for result in results))
        print(*swept.summary(), sep="\n")
        if found is not None:
            _show_cover(found, several, adopt)
        elif cover is None and swept.state == "done" and len(winners) > 1:
            print("Add --cover 5 for the fewest configurations that lose at most 5% anywhere.")

    failed = any(result.state == "failed" for result in results) or not winners
    answer(as_json, swept.to_dict() | {"cover": found and found.to_dict()}, show, failed)


def _cells(result: "Result") -> tuple[object, ...]:
    if (best := result.best) is None:
        return result.device, result.point, "", "", "", f"{result.state}: {result.message}"
    gain = f"{result.speedup:.2f}×" if result.speedup else ""
    marks = {
        "from the database": result.state == "reused",
        "stopped early": result.state == "stopped",
        "exact sizes only": result.winner and not result.winner.serves_nearby,
        "the stored winner is pinned": result.winner and result.winner.pinned,
    }
    notes = ", ".join(mark for mark, applies in marks.items() if applies)
    time = duration(best.time_ms or 0)
    return result.device, result.point, describe(best.config), time, gain, notes


def _show_cover(cover: "Cover", several: bool, adopted: bool) -> None:
    rows = [
        (m.device, describe(m.options | m.config), len(m.sizes), f"{max(m.losses):.1f}%")
        for m in cover.members
    ]
    print()
    headings = ("Device", "Cover", "Problems", "Worst loss")
    table(headings[not several :], (row[not several :] for row in rows))
    print(*cover.summary(), sep="\n")
    if not adopted:
        print("Add --adopt to store these as the winners.")
