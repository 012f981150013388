"""`workbench inspect`."""

from typing import Annotated

import typer

import workbench as wb

from ..inspection import report
from ..inspection.targets import TARGETS
from ..tuning.processes.worker import Limits
from . import options as o
from .output import answer, reporting

_LIMITS = Limits()


def inspect(
    template: o.TemplateArgument,
    target: Annotated[str, typer.Option(help=f"One of {', '.join(TARGETS)}.", show_default=False)],
    at: o.At = None,
    config: o.Config = None,
    include: o.Include = None,
    build_timeout: o.BuildTimeout = _LIMITS.build,
    as_json: o.Json = False,
) -> None:
    """Show a configuration's assembly, registers, shared memory and spills. Needs no GPU."""
    with reporting(as_json):
        definition = wb.load(template, include=include or ())._definition
        point, limits = definition.plan.point(o.assignments(at)), Limits(build=build_timeout)
        found = report.inspect(definition, target, point, o.assignments(config), limits.checked())
    parts = (found.assembly or found.log, found)
    answer(
        as_json,
        found.to_dict(),
        lambda: print(*filter(None, parts), sep="\n"),
        found.status != "ok",
    )
