"""`workbench devices`, `workbench doctor` and `workbench lab`."""

import os
import shutil
import sys
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from typing import Annotated

import typer

from ..runtime.devices import choose
from ..runtime.discovery import present_devices
from ..runtime.errors import InputError
from . import options as o
from .doctor import examine
from .output import answer, reporting, table

_FIRST_NOTEBOOK = "01_first_kernel.ipynb"


def devices(as_json: o.Json = False) -> None:
    """List the devices, the best first."""
    with reporting(as_json, devices=[]):
        choose(found := present_devices(), None)  # which explains an empty list
    fields = attrgetter("name", "type", "backend", "vendor", "architecture", "driver")
    rows = [
        (index, *fields(device), f"{device.limits['global_mem_size'] / 2**30:.0f} GiB")
        for index, device in enumerate(found)
    ]
    headings = ("Index", "Name", "Type", "Driver", "Vendor", "Architecture", "Version", "Memory")
    data = {"devices": [{"index": index, **device._asdict()} for index, device in enumerate(found)]}
    answer(as_json, data, lambda: table(headings, rows))


def doctor(as_json: o.Json = False) -> None:
    """Say what is missing on this machine and how to get it, and check its matrix cores."""
    with reporting(as_json):
        findings = list(examine())

    def show() -> None:
        for level, text, advice in findings:
            print(f"{level:<8} {text}" + (f"\n{'':<8} {advice}" if advice else ""))

    failed = any(finding.level == "problem" for finding in findings)
    answer(as_json, {"ok": not failed, "findings": [f._asdict() for f in findings]}, show, failed)


def _first_notebook() -> Path | None:
    """The first notebook, put in the working folder if that has no notebook of its own."""
    package = Path(__file__).parent.parent
    checkout = package.parent / "notebooks" / _FIRST_NOTEBOOK
    original = checkout if checkout.is_file() else package / "notebooks" / _FIRST_NOTEBOOK
    if original == checkout and checkout.is_relative_to(Path.cwd()):
        return checkout.relative_to(Path.cwd())
    if not any(Path().glob("*.ipynb")) and os.access(".", os.W_OK):
        return Path(shutil.copyfile(original, _FIRST_NOTEBOOK))
    return None


def lab(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(help="A notebook to open, and options for JupyterLab.", show_default=False),
    ] = None,
) -> None:
    """Open JupyterLab. In a folder without notebooks, it starts on a first one."""
    with reporting(False):
        if find_spec("jupyterlab") is None:
            raise InputError("JupyterLab is not installed here. Install it: pip install jupyterlab")
    given = arguments or []
    command = [sys.executable, "-m", "jupyterlab", *given]
    chooses_place = any(
        Path(item).exists()
        or any(word in item for word in ("root_dir", "notebook-dir", "default_url"))
        for item in given
    )
    if not chooses_place and (notebook := _first_notebook()):
        command.append(f"--LabApp.default_url=/lab/tree/{notebook.as_posix()}")
    if not any("extension_manager" in item for item in given):
        command.append("--LabApp.extension_manager=readonly")  # the default one asks PyPI
    if os.geteuid() == 0 and "--allow-root" not in given:
        command.append("--allow-root")
    # The default kernel starts plain `python`, which must be this environment's.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    os.execve(sys.executable, command, os.environ | {"PATH": path})
