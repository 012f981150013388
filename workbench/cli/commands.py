"""The table of commands."""

from typing import Annotated

import typer

from .. import __version__
from ..runtime.errors import DeviceError
from .output import Commands, refuse

try:
    from . import (
        compare,
        crossover,
        exchange,
        importing,
        inspect,
        layout,
        machine,
        measure,
        profile,
        replay,
        stored,
        sweep,
        verify,
    )
except DeviceError as error:  # this is not a system that the tuner runs on
    refuse(error)

app = typer.Typer(
    cls=Commands,
    help="Write, check, tune and ship GPU kernels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(measure.run)
app.command()(measure.check)
app.command()(measure.tune)
app.command()(sweep.sweep)
app.command()(crossover.crossover)
app.command()(compare.compare)
app.command()(replay.replay)
app.command()(inspect.inspect)
app.command()(profile.profile)
app.command()(layout.layout)
app.command()(stored.lookup)
app.command()(stored.winners)
app.command()(verify.verify)
app.command("import")(importing.import_file)
app.command()(exchange.export)
app.command()(machine.devices)
app.command()(machine.doctor)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(
    machine.lab
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"kernel-workbench {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the release.")
    ] = False,
) -> None:
    """Declares the options that come before a command."""
