"""`workbench verify`."""

import os
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import workbench as wb

from ..runtime.errors import WorkbenchError
from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS, Timeouts
from . import options as o
from .output import answer, reporting, table

if TYPE_CHECKING:
    from ..api.verification.finding import Finding


def verify(
    name: Annotated[
        str | None, typer.Argument(help="A kernel's name, or its file.", show_default="all")
    ] = None,
    slowdown: Annotated[
        float, typer.Option(metavar="PERCENT", help="The loss of speed that counts as a failure.")
    ] = 10.0,
    device: Annotated[
        str | None, typer.Option(help="Only this device's winners.", show_default="all here")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE.xml", help="Also write a JUnit XML report.")
    ] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE.md", help="Also write a Markdown summary.")
    ] = None,
    force: o.Force = False,
    db: o.Db = None,
    include: o.Include = None,
    stored_name: o.Name = None,
    trust: o.Trust = False,
    timeout: o.Timeout = RUN_SECONDS,
    build_timeout: o.BuildTimeout = BUILD_SECONDS,
    as_json: o.Json = False,
) -> None:
    """Check and time the stored winners again, or check a template's file against them."""
    from ..api.verification import reports
    from ..api.verification.winners import findings
    from ..exchange.writing import check_replaceable, write_text

    found: list[Finding] = []
    files = {kind: path for kind, path in (("junit", junit), ("markdown", markdown)) if path}
    is_file = name is not None and os.path.isfile(name)

    def write_reports(error: str) -> None:
        texts = {"junit": reports.as_junit(found, error)} if junit else {}
        texts["markdown"] = reports.as_markdown(found, error, name or "all winners")
        for kind, path in files.items():
            write_text(texts[kind], path, kind, force)

    with reporting(as_json):
        for kind, path in files.items():  # before the checking, which is long
            check_replaceable(path.expanduser(), kind, force)
        try:
            timeouts = Timeouts(timeout, build_timeout)
            chosen: str | wb.Template | None = name or stored_name
            if name is not None and is_file:
                chosen = wb.load(name, name=stored_name, include=include or ())
            for finding in findings(chosen, o.existing(db), device, slowdown, timeouts, {}, trust):
                found.append(finding)
                if sys.stderr.isatty():
                    print(f"{len(found)} done", end="\r", flush=True)
        except WorkbenchError as error:
            write_reports(str(error))
            raise
        untried = "No winner could be verified here." * all(f.status == "skipped" for f in found)
        write_reports(untried)

    def show() -> None:
        if tried := [reports.cells(finding) for finding in found if finding.status != "skipped"]:
            table(reports.HEADINGS, tried)
        skipped = Counter((f.name, f.message) for f in found if f.status == "skipped")
        for (kernel, reason), count in skipped.items():  # an imported table has hundreds of rows
            print(f"Skipped {count} of {kernel}: {reason}")
        print(reports.tally(found))
        for old, new in sorted({(f.stored_driver, f.driver) for f in found if f.driver}):
            if old and old != new:
                print(f"The driver was {old}, and is now {new}.")
        if untried:
            print(untried)
        elif not is_file:
            print("That was the stored source. To check a file on disk, name that file.")

    failed = bool(untried) or any(finding.failed for finding in found)
    answer(as_json, {"ok": not failed, "winners": [f.to_dict() for f in found]}, show, failed)
