"""`workbench export`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..runtime.errors import InputError
from . import options as o
from .output import answer, reporting

_FORMATS = "bundle, header, xmacro, instances, clblast, vllm, sqlite, text, json, csv or t4."


def _is_standard_output(path: Path) -> bool:
    try:
        return not path.is_char_device() and os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


def export(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="PATH", help="The file or folder to write, or a .zip."
        ),
    ],
    name: Annotated[str | None, typer.Argument(help="A kernel's name.", show_default="all")] = None,
    form: Annotated[
        str | None,
        typer.Option("--format", help=_FORMATS, show_default="by the file's ending, else json"),
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(
            help="Only these devices: an index, part of a name, a driver, or vendor=ARM,type=GPU."
        ),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option("--at", metavar="a=1,b=2", help="Only problems with these sizes and options."),
    ] = None,
    shipped: Annotated[
        bool | None,
        typer.Option(
            "--shipped/--no-shipped",
            help="Whether a built-in's shipped winners join your own.",
            show_default=False,
        ),
    ] = None,
    template: Annotated[
        Path | None, typer.Option(help="For instances: a file with @VAR@ placeholders.")
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="A placeholder's value, or a parameter of the format.",
        ),
    ] = None,
    combinations: Annotated[
        bool,
        typer.Option("--combinations", help="For instances: all combinations, not only winners."),
    ] = False,
    force: o.Force = False,
    db: o.Db = None,
    as_json: o.Json = False,
) -> None:
    """Write the stored winners as a package, as source code or as data."""
    from ..api.exports import parse_settings, write_export
    from ..exchange.writing import is_stream

    with reporting(as_json):
        if as_json and _is_standard_output(output):
            raise InputError(f"--json needs standard output to itself. Drop it, or -o {output}.")
        done = write_export(
            name,
            form,
            output,
            force=force,
            db=db,
            device=device,
            at=o.assignments(at),
            shipped=shipped,
            template=template,
            values=parse_settings(values or ()),
            combinations=combinations,
        )

    def show() -> None:
        for note in done.notes:
            print(f"note: {note}", file=sys.stderr)
        if not is_stream(output):  # /dev/stdout must get only the export
            print(f"Wrote {output}{f', with {len(done.files)} files' if done.files else ''}.")

    answer(as_json, done._asdict() | {"path": str(output)}, show)
