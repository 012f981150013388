"""The Jupyter server extension: the sidebar's routes, and BokehJS for the plots."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jupyter_server.utils import url_path_join

from . import handlers
from .manager import Manager

ROUTE = "kernel-workbench"


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    base = url_path_join(server.web_app.settings["base_url"], ROUTE)
    manager = {"manager": Manager(Path(server.root_dir), server.contents_manager.allow_hidden)}
    routes: list[tuple[Any, ...]] = [
        (f"{base}/databases", handlers.Databases, manager),
        (f"{base}/stamp", handlers.Stamp, manager),
        (f"{base}/winners", handlers.Winners, manager),
        (rf"{base}/winners/(\d+)/history", handlers.History, manager),
        (rf"{base}/winners/(\d+)/(pin|unpin|rollback)", handlers.Change, manager),
        (f"{base}/export", handlers.Export, manager),
        (f"{base}/templates", handlers.Templates, manager),
        (f"{base}/includes", handlers.Includes, manager),
        (f"{base}/language", handlers.Language, manager),
    ]
    # Found without importing Bokeh, which would slow the server's start.
    if (bokeh := find_spec("bokeh")) and bokeh.origin:
        static = Path(bokeh.origin).parent / "server" / "static"
        routes.append((rf"{base}/bokeh/(js/[\w.-]+)", handlers.Script, {"path": str(static)}))
    server.web_app.add_handlers(".*$", routes)
