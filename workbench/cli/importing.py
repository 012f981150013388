"""`workbench import`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options as o
from .output import answer, reporting


def import_file(
    file: Annotated[
        Path,
        typer.Argument(
            help="A text export's folder, a db.sqlite, a CLBlast header or tuner JSON, a Kernel "
            "Tuner cache, or T4.",
            show_default=False,
            readable=False,
        ),
    ],
    name: Annotated[
        str | None, typer.Option(help="The kernel's name here.", show_default="the file's")
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(
            help="Where it was measured: a name, or vendor=ARM,type=GPU.", show_default="the file's"
        ),
    ] = None,
    at: o.At = None,
    no_rule: Annotated[
        bool,
        typer.Option(
            "--no-rule", help="Don't make CLBlast's choice of GEMM routes a rule of gemm."
        ),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if a winner is unchecked or in conflict.")
    ] = False,
    db: o.Db = None,
    as_json: o.Json = False,
) -> None:
    """Add another tuner's results, or merge a text export or another database."""
    from ..api import importing

    with reporting(as_json):
        given = o.assignments(at)
        done = importing.import_file(
            file, db=db, name=name, device=device, at=given, rule=not no_rule, dry_run=dry_run
        )
    answer(
        as_json,
        done.to_dict(),
        lambda: print(done),
        strict and bool(done.unchecked or done.conflicts),
    )
