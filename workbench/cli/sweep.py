"""`workbench sweep`."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import workbench as wb

from ..runtime.errors import BuildError, DeviceError, InputError, NotFoundError
from ..runtime.values import Values, describe
from ..tuning.search import DEFAULT_STRATEGY
from ..tuning.trial import duration
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS
from . import options as o
from .output import answer, reporting, table

if TYPE_CHECKING:
    from ..api.sweeps.cover import Cover
    from ..api.sweeps.results import Result


def sweep(
    template: Annotated[
        str | None,
        typer.Argument(help="A file, or a built-in's name.", show_default="with --misses, all"),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="a=1,2,b=64..512:x2",
            help="Values for sizes and options. A range is 1..4, 0..96:32 or 64..512:x2.",
        ),
    ] = None,
    shapes: o.Shapes = None,
    operator: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The operator to take, if --shapes is a trace of torch's profiler.",
            show_default="the template's",
        ),
    ] = None,
    misses: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Tune what the runtime logged as having no exact winner."
        ),
    ] = None,
    stored: Annotated[
        bool,
        typer.Option("--stored", help="Tune every problem that the database has for the name."),
    ] = False,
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
            help="Try at most N for a problem that has no tuned neighbour.",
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
    name: o.Name = None,
    trust: o.Trust = False,
    timeout: o.Timeout = RUN_SECONDS,
    build_timeout: o.BuildTimeout = BUILD_SECONDS,
    cache: o.Cache = "cold",
    no_baselines: o.NoBaselines = False,
    rtol: o.Rtol = None,
    atol: o.Atol = None,
    as_json: o.Json = False,
) -> None:
    """Tune many problems and store their winners. Run it again to go on after a stop."""
    from ..api.sweeps.shapes import parse_grid
    from ..api.sweeps.sweep import check_percentage

    settings: dict[str, Any] = {
        "evals": evals,
        "first_evals": first_evals,
        "seconds": seconds,
        "strategy": strategy,
        "cluster": cluster,
        "rtol": rtol,
        "atol": atol,
        "cache": cache,
        "baselines": not no_baselines,
        "seed": seed,
        "timeout": timeout,
        "build_timeout": build_timeout,
        "db": db,
        "fresh": fresh,
    }
    with reporting(as_json):
        if cover is not None:
            check_percentage(cover)
        elif adopt:
            raise InputError("--adopt stores a cover. Ask for one too, such as --cover 5.")
        loaded = None if template is None else wb.load(template, name=name, include=include or ())
        if operator is not None and shapes is None:
            raise InputError("--operator chooses from a trace. Give one with --shapes FILE.")
        if misses is not None:
            if at or shapes or stored or cover is not None:
                raise InputError(
                    "--misses names the problems: drop --at, --shapes, --stored and --cover."
                )
            sweeps, skipped = _sweep_misses(misses, loaded, device, settings, trust)
        elif loaded is None:
            raise InputError("Name a template, or give the runtime's log with --misses FILE.")
        else:
            grid = parse_grid(",".join(at or ()))
            swept = loaded.sweep(
                grid, shapes=shapes, operator=operator, stored=stored, device=device, **settings
            )
            found = _cover(swept, cover, adopt)

    def show_misses() -> None:
        for each in sweeps:
            print(each.template.name)
            _show(each)
        print(*skipped or ([] if sweeps else [f"{misses} has no misses."]), sep="\n")

    def show() -> None:
        _show(swept)
        if found is not None:
            _show_cover(found, len(swept.devices) > 1, adopt)
        elif cover is None and swept.state == "done" and len(_winners(swept)) > 1:
            print("Add --cover 5 for the fewest configurations that lose at most 5% anywhere.")

    if misses is not None:
        data = {"sweeps": [each.to_dict() for each in sweeps], "skipped": skipped}
        answer(as_json, data, show_misses, bool(skipped) or any(map(_failed, sweeps)))
    else:
        answer(
            as_json, swept.to_dict() | {"cover": found and found.to_dict()}, show, _failed(swept)
        )


def _sweep_misses(
    path: Path,
    template: "wb.Template | None",
    device: str | None,
    settings: dict[str, Any],
    trust: bool,
) -> tuple[list["wb.Sweep"], list[str]]:
    """A sweep for each kernel and device in the log, and why there is none for some."""
    from ..api.stored import latest_template
    from ..api.sweeps.misses import read_misses

    groups: dict[tuple[str, str | None], list[Values]] = {}
    for miss in read_misses(path):
        if template is None or miss.name == template.name:
            own = f"{miss.backend}:{miss.device}" if miss.backend else miss.device or None
            groups.setdefault((miss.name, device or own), []).append(miss.values)
    sweeps, skipped = [], []
    for (name, place), shapes in groups.items():
        try:
            source = template or latest_template(name, settings["db"], trust)
            sweeps.append(source.sweep(shapes=shapes, device=place, **settings))
        except (InputError, NotFoundError, DeviceError, BuildError) as error:
            skipped.append(f"{name} was not tuned: {error}")
        if sweeps and sweeps[-1].state == "stopped":
            break
    return sweeps, skipped


def _winners(swept: "wb.Sweep") -> set[str]:
    return {describe(result.best.config) for result in swept.results if result.best}


def _failed(swept: "wb.Sweep") -> bool:
    return any(result.state == "failed" for result in swept.results) or not _winners(swept)


def _cover(swept: "wb.Sweep", within: float | None, adopt: bool) -> "Cover | None":
    if within is None or swept.state != "done" or not _winners(swept):
        return None
    try:
        found = swept.cover(within)
        if adopt:
            found.adopt()
    except KeyboardInterrupt:
        print("The cover was interrupted. The same command goes on from here.")
        return None
    return found


def _say_shared(rows: Sequence[Values]) -> list[Values]:
    """Print the sizes and options that all rows have alike, and return what is left of each."""
    shared = {n: v for row in rows[:1] for n, v in row.items() if all(r.get(n) == v for r in rows)}
    if shared:
        print(f"At {describe(shared)}:")
    return [{name: value for name, value in row.items() if name not in shared} for row in rows]


def _show(swept: "wb.Sweep") -> None:
    problems = _say_shared([result.options | result.sizes for result in swept.results])
    rows = [
        (
            result.device,
            describe(problem),
            result.calls,
            f"{result.share or 0:.1%}",
            *_cells(result),
        )
        for result, problem in zip(swept.results, problems, strict=True)
    ]
    headings = ("Device", "Problem", "Calls", "Share", "Configuration", "Time", "Gain", "Notes")
    traced = any(result.calls for result in swept.results)
    shown = (len(swept.devices) > 1, any(problems), traced, traced, True, True, True, True)
    table(list(compress(headings, shown)), (list(compress(row, shown)) for row in rows))
    print(*swept.summary(), sep="\n")


def _cells(result: "Result") -> tuple[object, ...]:
    if (best := result.best) is None:
        return "", "", "", f"{result.state}: {result.message}"
    gain = f"{result.speedup:.2f}×" if result.speedup else ""
    marks = {
        "from the database": result.state == "reused",
        "stopped early": result.state == "stopped",
        "exact sizes only": result.winner and not result.winner.serves_nearby,
        "the stored winner is pinned": result.winner and result.winner.pinned,
    }
    beside = (f"{s:.2f}× {b.name}" for b in result.baselines if (s := b.speedup(best)))
    notes = ", ".join([*beside, *(mark for mark, applies in marks.items() if applies)])
    time = duration(best.time_ms or 0)
    return describe(best.config), time, gain, notes


def _show_cover(cover: "Cover", several: bool, adopted: bool) -> None:
    print()
    options = _say_shared([member.options for member in cover.members])
    rows = [
        (m.device, describe(own | m.config), len(m.sizes), f"{max(m.losses):.1f}%")
        for m, own in zip(cover.members, options, strict=True)
    ]
    headings = ("Device", "Cover", "Problems", "Worst loss")
    table(headings[not several :], (row[not several :] for row in rows))
    print(*cover.summary(), sep="\n")
    if not adopted:
        print("Add --adopt to store these as the winners.")
