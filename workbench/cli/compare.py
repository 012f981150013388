"""`workbench compare`."""

from typing import Annotated

import typer

from ..tuning.workers.worker import BUILD_SECONDS, RUN_SECONDS
from . import options as o
from .output import answer, reporting, table


def compare(
    old: Annotated[
        str,
        typer.Argument(
            help="The old edit: a file, a built-in, or a stored hash.", show_default=False
        ),
    ],
    new: Annotated[
        str, typer.Argument(help="The new edit, given in the same way.", show_default=False)
    ],
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="m=256,512,n=64..512:x2", help="Sizes and options, as for a sweep."),
    ] = None,
    shapes: o.Shapes = None,
    stored: Annotated[
        bool, typer.Option("--stored", help="Every problem that the database has for the kernel.")
    ] = False,
    db: o.Db = None,
    device: o.DeviceOption = None,
    include: o.Include = None,
    name: o.Name = None,
    trust: o.Trust = False,
    timeout: o.Timeout = RUN_SECONDS,
    build_timeout: o.BuildTimeout = BUILD_SECONDS,
    cache: o.Cache = "cold",
    rtol: o.Rtol = None,
    atol: o.Atol = None,
    as_json: o.Json = False,
) -> None:
    """Time two edits in turn, each with its best known configuration. Stores nothing."""
    from ..api import comparison
    from ..api.sweeps.shapes import parse_grid

    with reporting(as_json, rows=[]):
        found = comparison.compare(
            old,
            new,
            parse_grid(",".join(at or ())),
            shapes=shapes,
            stored=stored,
            name=name,
            include=include or (),
            db=db,
            device=device,
            rtol=rtol,
            atol=atol,
            cache=cache,
            timeout=timeout,
            build_timeout=build_timeout,
            trust=trust,
        )

    def show() -> None:
        title, *summary = repr(found).split("\n")
        print(title)
        table(comparison.HEADINGS, (row.cells() for row in found.rows))
        print(*summary, sep="\n")

    failed = not found.speedup or not all(row.new.ok for row in found.rows)
    answer(as_json, found.to_dict(), show, failed)
