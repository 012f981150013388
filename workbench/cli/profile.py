"""`workbench profile`."""

from pathlib import Path
from typing import Annotated

import typer

import workbench as wb

from ..api.template import definition_of
from ..runtime.discovery import present_devices
from ..runtime.errors import InputError
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS
from . import options as o
from .output import answer, reporting


def profile(
    template: o.TemplateArgument,
    at: o.At = None,
    config: o.Config = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="A=1,B=2", help="The knobs in which a second configuration differs."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="Only compile, for a GPU such as sm_90 or gfx942.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.ncu-rep", help="Keep the profiler's own report.")
    ] = None,
    force: o.Force = False,
    db: o.Db = None,
    device: o.DeviceOption = None,
    include: o.Include = None,
    name: o.Name = None,
    timeout: o.Timeout = RUN_SECONDS,
    build_timeout: o.BuildTimeout = BUILD_SECONDS,
    cache: o.Cache = "cold",
    as_json: o.Json = False,
) -> None:
    """Say why a configuration is slow, on which lines, and what to try. Stores nothing."""
    with reporting(as_json):
        if target is not None and device is not None:
            raise InputError("--target runs nothing, so it takes no --device. Give one of them.")
        loaded = wb.load(template, name=name, include=include or ())
        point, knobs = o.assignments(at), o.assignments(config)
        other = None if against is None else o.assignments(against)
        backends = definition_of(loaded).plan.backends
        if target is None and (device or any(d.backend in backends for d in present_devices())):
            found = loaded.at(point, device=device, cache=cache).profile(
                knobs, against=other, db=db, timeout=timeout, build_timeout=build_timeout
            )
        else:
            found = loaded.profile(
                target, knobs, at=point, against=other, build_timeout=build_timeout
            )
        if report is not None and found.report:
            found.save(report, force=force)
        elif report is not None:
            print(f"warning: No profiler ran, so {report} was not written.")
    answer(as_json, found.to_dict(), lambda: print(found), failed=found.status != "ok")
