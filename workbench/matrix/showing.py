"""The door from instructions and tiles up to the viewer, opened only when it is asked for."""

from importlib import import_module
from pathlib import Path
from typing import Any


def _view(module: str) -> Any:
    return import_module("..api.views", __package__).view(f"layouts.{module}", "The layout viewer")


class Viewable:
    def explore(self, **modifiers: int) -> Any:
        """The viewer, which shows itself in a notebook."""
        return _view("viewer").Viewer(self, modifiers)

    def save(self, path: str | Path, *, force: bool = False, **modifiers: int) -> Path:
        """Write the viewer as one HTML page that needs neither a kernel nor a network.

        Only an earlier such page is replaced, unless `force`.
        """
        _view("page").write_page(self, modifiers, Path(path), force)
        return Path(path)
