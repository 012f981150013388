"""`workbench inspect`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import workbench as wb

from ..inspection.targets import TARGETS
from ..runtime.errors import InputError
from ..tuning.races import RACE_SECONDS
from ..tuning.workers.worker import BUILD_SECONDS
from . import options as o
from .output import answer, reporting

if TYPE_CHECKING:
    from ..inspection.outcome import Report
    from ..tuning.races.outcome import RaceReport

_Target = Annotated[
    str | None, typer.Option(help=f"Compile for one of {', '.join(TARGETS)}.", show_default=False)
]
_Races = Annotated[bool, typer.Option("--races", help="Look for data races, at small sizes.")]
_Timeout = Annotated[float, typer.Option(metavar="S", help="The most seconds for the race check.")]


def inspect(
    template: o.TemplateArgument,
    target: _Target = None,
    races: _Races = False,
    at: o.At = None,
    config: o.Config = None,
    include: o.Include = None,
    timeout: _Timeout = RACE_SECONDS,
    build_timeout: o.BuildTimeout = BUILD_SECONDS,
    as_json: o.Json = False,
) -> None:
    """Show a configuration's assembly and resources, or check it for races. Needs no GPU."""
    reports: list[Report | RaceReport] = []
    data: dict[str, Any] = {}
    shown: list[object] = []
    with reporting(as_json):
        if target is None and not races:
            raise InputError(f"Give --races, or --target with one of: {', '.join(TARGETS)}.")
        loaded = wb.load(template, include=include or ())
        point, knobs = o.assignments(at), o.assignments(config)
        if target is not None:
            found = loaded.inspect(target, knobs, at=point, build_timeout=build_timeout)
            reports.append(found)
            data |= found.to_dict()
            # NVRTC's log only repeats the figures.
            log = found.log if found.kernels else ""
            shown += [log, found.assembly or found.log, found.sass, found]
        if races:
            check = loaded.check_races(
                knobs, at=point, timeout=timeout, build_timeout=build_timeout
            )
            reports.append(check)
            data["races"] = check.to_dict()
            shown += [check.log, check]
    failed = any(report.status != "ok" for report in reports)
    answer(as_json, data, lambda: print(*filter(None, shown), sep="\n"), failed)
