"""`workbench export`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options as o
from .output import answer, reporting


def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    name: Annotated[str | None, typer.Argument(help="A template.", show_default="all")] = None,
    form: Annotated[str, typer.Option("--format", metavar="json|csv")] = "json",
    db: o.Db = None,
    as_json: o.Json = False,
) -> None:
    """Write the stored winners to a file."""
    from .. import exchange
    from ..store.store import Store

    with reporting(as_json):
        exchange.export(Store(o.existing(db), create=False), name, form, output)
    answer(as_json, {"path": str(output), "format": form}, lambda: print(f"Wrote {output}."))
