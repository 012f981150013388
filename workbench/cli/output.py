"""How commands answer: text or JSON on standard output, errors on standard error."""

import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, NoReturn

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer.core import TyperGroup

from ..runtime.errors import DatabaseError, HostMemoryError, InputError, WorkbenchError

#: Rich takes a millisecond to fit a row to the terminal. Longer tables are only aligned.
_MOST_FOLDED = 300


def answer(
    as_json: bool, data: dict[str, Any], show: Callable[[], object], failed: bool = False
) -> None:
    if as_json:
        print(json.dumps(data))
    else:
        show()
    if failed:
        raise typer.Exit(1)


@contextmanager
def reporting(as_json: bool, **empty_answer: object) -> Iterator[None]:
    """Turn the workbench's errors into a message and an exit status.

    Whatever a user's `expect` prints meanwhile goes to standard error, and so can't spoil JSON.
    """
    # Not at the top, since `refuse` serves the systems on which `tuning` can't be imported.
    from ..tuning.host_memory import explaining_shortage

    try:
        with warnings.catch_warnings(), redirect_stdout(sys.stderr), explaining_shortage():
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}")
            yield
    except WorkbenchError as error:
        print(f"error: {error}", file=sys.stderr)
        if as_json:
            print(json.dumps({"error": str(error), **empty_answer}))
        is_refusal = isinstance(error, (InputError, DatabaseError, HostMemoryError))
        raise typer.Exit(2 if is_refusal else 1) from None


def refuse(error: WorkbenchError) -> NoReturn:
    """End with an error that comes before any command can be read."""
    if "--json" in sys.argv:
        print(json.dumps({"error": str(error)}))
    sys.exit(f"error: {error}")


class Commands(TyperGroup):
    """With `--json`, a line that can't be parsed is answered in JSON too."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["workbench.json"] = "--json" in args
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:  # Typer exports no name for its usage error
            if ctx.meta["workbench.json"] and hasattr(error, "format_message"):
                print(json.dumps({"error": error.format_message()}))
            raise


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if len(rows := list(rows)) > _MOST_FOLDED:
        cells = [[" ".join(str(cell).split()) for cell in row] for row in (headings, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))
        return
    grid = Table(box=None, pad_edge=False)
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(str(cell)) for cell in row))  # Text, so that brackets aren't markup
    console = Console(width=None if sys.stdout.isatty() else 1000)
    with console.capture() as captured:
        console.print(grid)
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n")
