"""`workbench verify`."""

import os
import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

import workbench as wb

from ..runtime.values import describe
from ..tuning.trial import duration
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS, Timeouts
from . import options as o
from .output import answer, reporting, table

if TYPE_CHECKING:
    from ..api.verification import Finding


def verify(
    name: Annotated[
        str | None, typer.Argument(help="A kernel's name, or its file.", show_default="all")
    ] = None,
    slowdown: Annotated[
        float, typer.Option(metavar="PERCENT", help="The loss that counts as a failure.")
    ] = 10.0,
    device: Annotated[
        str | None, typer.Option(help="Only this device's winners.", show_default="all here")
    ] = None,
    db: o.Db = None,
    include: o.Include = None,
    stored_name: o.Name = None,
    trust: o.Trust = False,
    timeout: o.Timeout = RUN_SECONDS,
    build_timeout: o.BuildTimeout = BUILD_SECONDS,
    as_json: o.Json = False,
) -> None:
    """Check and time the stored winners again. One that is wrong stops serving."""
    from ..api.verification import findings

    found: list[Finding] = []
    with reporting(as_json):
        timeouts = Timeouts(timeout, build_timeout)
        chosen: str | wb.Template | None = name or stored_name
        if name is not None and os.path.isfile(name):
            chosen = wb.load(name, name=stored_name, include=include or ())
        for finding in findings(chosen, o.existing(db), device, slowdown, timeouts, {}, trust):
            found.append(finding)
            if sys.stderr.isatty():
                print(f"{len(found)} done", end="\r", flush=True)
    tally = Counter(finding.status for finding in found)
    untried = tally["skipped"] == len(found)

    def show() -> None:
        if tried := [_cells(finding) for finding in found if finding.status != "skipped"]:
            table(("Id", "Kernel", "Problem", "Stored", "Now", "Status", "Notes"), tried)
        skipped = Counter((f.name, f.message) for f in found if f.status == "skipped")
        for (kernel, reason), count in skipped.items():  # an imported table has hundreds of rows
            print(f"Skipped {count} of {kernel}: {reason}")
        print(", ".join(f"{count} {status}" for status, count in tally.most_common()) + ".")
        for old, new in sorted({(f.stored_driver, f.driver) for f in found if f.driver}):
            if old != new:
                print(f"The driver was {old}, and is now {new}.")
        if untried:
            print("No winner could be verified here.")

    failed = untried or any(finding.failed for finding in found)
    answer(as_json, {"ok": not failed, "winners": [f.to_dict() for f in found]}, show, failed)


def _cells(finding: "Finding") -> tuple[object, ...]:
    times = (duration(ms) if ms else "" for ms in (finding.stored_ms, finding.time_ms))
    problem = describe(finding.options | finding.sizes)
    return finding.id, finding.name, problem, *times, finding.status, finding.message
