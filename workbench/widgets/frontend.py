"""What is known of the front end that runs this code, and of the views open in it."""

import signal
import sys
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from .explorer import Explorer
from .position import Moves, Position


def _shell() -> Any:
    return (ipython := sys.modules.get("IPython")) and ipython.get_ipython()


def _request() -> dict[str, Any]:
    kernel = getattr(_shell(), "kernel", None)
    return dict(kernel.get_parent()) if hasattr(kernel, "get_parent") and kernel else {}


def is_running() -> bool:
    """Whether there is an IPython at all."""
    return bool(_shell())


def attended() -> bool:
    """Whether somebody is watching. nbconvert and its kind take no input, and say so."""
    return bool(_request().get("content", {}).get("allow_stdin", True))


def cell_id() -> str | None:
    """The running cell, where the front end tells."""
    found = _request().get("metadata", {}).get("cellId")
    return str(found) if found else None


def execution() -> str:
    """Equal throughout one run of one cell."""
    return str(_request().get("header", {}).get("msg_id") or uuid.uuid4())


def publish(bundle: dict[str, Any], display_id: str = "", update: bool = False) -> None:
    """Add an output to the running cell, or from any thread replace the one with this id."""
    transient = {"display_id": display_id} if display_id else {}
    # A reloaded page has forgotten the ids. By this, the extension still finds the output.
    metadata = {"kernel-workbench": {"id": display_id}} if display_id else {}
    _shell().display_pub.publish(bundle, metadata, transient=transient, update=update)


def on_idle_interrupt(handler: Callable[[int, object], object]) -> None:
    """Between cells ipykernel ignores an interrupt, by a handler that it puts back after each."""
    kernel = getattr(_shell(), "kernel", None)
    if getattr(kernel, "saved_sigint_handler", None) is signal.SIG_IGN:
        vars(kernel)["saved_sigint_handler"] = handler


class _Tenant(NamedTuple):
    cell: str | None
    execution: str
    close: Callable[[], None]
    explorer: Explorer | None


_tenants: list[_Tenant] = []
_moves: dict[tuple[str | None, str], Moves] = {}


def occupy(close: Callable[[], None], explorer: Explorer | None = None) -> None:
    """Note a view of the running cell, to be closed when that cell runs again."""
    if _shell():
        _tenants.append(_Tenant(cell_id(), execution(), close, explorer))


def vacate(name: str | None = None) -> None:
    """Close the views of the running cell's earlier runs. Without cell ids, go by kernel name.

    Those of deleted cells go too.
    """
    cell, now = cell_id(), execution()
    deleted = _request().get("metadata", {}).get("deletedCells") or ()
    for tenant in _tenants.copy():
        own = tenant.explorer.template.name if tenant.explorer else ""
        is_rerun = tenant.cell == cell and tenant.execution != now and (cell or own == name)
        if is_rerun or (tenant.cell != cell and tenant.cell in deleted):
            _tenants.remove(tenant)
            if tenant.explorer:
                _moves[tenant.cell, own] = tenant.explorer.moves
            tenant.close()


def inherited(explorer: Explorer) -> Position:
    """Where the controls stood when the running cell last had a panel for this kernel."""
    vacate(name := explorer.template.name)
    if (moves := _moves.get((cell_id(), name))) is None:
        return explorer.position
    device, values = moves.carried_to(explorer.template, explorer.opening)
    free = {name: value for name, value in values.items() if name not in explorer.fixed_sizes}
    return Position(device, explorer.position.values | free)
