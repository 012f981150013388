"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from ..runtime.errors import NotFoundError
from ..runtime.layout import database_path, missing
from ..runtime.registry import OWN_DRIVERS
from ..runtime.values import parse_assignments

TemplateArgument = Annotated[
    str, typer.Argument(help="A file, or a built-in's name.", show_default=False)
]
At = Annotated[
    list[str] | None, typer.Option("--at", metavar="a=1,b=2", help="The sizes and options.")
]
Config = Annotated[
    list[str] | None,
    typer.Option(
        "--config", metavar="A=1,B=2", help="Values for knobs. The other knobs take their defaults."
    ),
]
DeviceOption = Annotated[
    str | None,
    typer.Option(
        "--device",
        help=f"An index, part of a name, or a driver, as in {OWN_DRIVERS[0]}:1.",
        show_default="the best GPU",
    ),
]
ClusterOption = Annotated[
    str | None,
    typer.Option("--cluster", metavar="ADDRESS", help="Measure on this Dask scheduler's workers."),
]
Shapes = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Problems from a CSV, TSV or JSON file, X-macros, or a torch trace."
    ),
]
Name = Annotated[
    str | None,
    typer.Option("--name", help="The kernel's name in the database.", show_default="the file's"),
]
Trust = Annotated[
    bool,
    typer.Option("--trust", help="Run the database's own expect and init lines, now and later."),
]
NoBaselines = Annotated[
    bool, typer.Option("--no-baselines", help="Leave out the template's baselines.")
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Measure again what the database knows.")]
Db = Annotated[
    Path | None,
    typer.Option(
        "--db", metavar="PATH", help="The database.", show_default="$WORKBENCH_DB, else ./db.sqlite"
    ),
]
Include = Annotated[
    list[Path] | None,
    typer.Option(
        "--include", "-I", metavar="FOLDER", help="Another folder to search for includes."
    ),
]
Timeout = Annotated[
    float, typer.Option(metavar="S", help="The most seconds for one run of the kernel.")
]
BuildTimeout = Annotated[float, typer.Option(metavar="S", help="The most seconds for one build.")]
Cache = Annotated[
    str, typer.Option(metavar="cold|hot", help="With cold, the caches are emptied before each run.")
]
Rtol = Annotated[
    float | None, typer.Option(help="Relative tolerance.", show_default="from the type")
]
Atol = Annotated[
    float | None, typer.Option(help="Absolute tolerance.", show_default="from the type")
]
Evals = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Try at most N configurations.", show_default="200 without --seconds"
    ),
]
Seconds = Annotated[float | None, typer.Option(metavar="S", help="Search for at most S seconds.")]
StrategyOption = Annotated[str, typer.Option(help="How to search: model, random or exhaustive.")]
Seed = Annotated[int, typer.Option(help="The search's seed.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace a file that is not an earlier one of this kind.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


def assignments(lists: list[str] | None) -> dict[str, str]:
    return parse_assignments(",".join(lists or ()))


def existing(db: Path | None) -> Path:
    """The database's path. To a command that only reads, a missing one means nothing was found."""
    if not (path := database_path(db)).exists():
        raise NotFoundError(missing(path))
    return path
