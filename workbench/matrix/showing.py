"""The door from instructions and tiles up to the viewer, opened only when it is asked for."""

from importlib import import_module
from pathlib import Path
from typing import Any


def _view(module: str) -> Any:
    return import_module("..api.views", __package__).view(f"layouts.{module}", "The layout viewer")


class Viewable:
    def explore(self, **modifiers: int) -> Any:
        """Open the layout viewer, which shows itself in a notebook.

        Args:
            **modifiers: The modifiers to start with, as in `layout`.

        Example:
            >>> mfma.explore()  # doctest: +SKIP
        """
        return _view("viewer").Viewer(self, modifiers)

    def save(self, path: str | Path, *, force: bool = False, **modifiers: int) -> Path:
        """Write the layout viewer as one HTML page, and return its path.

        The page needs neither Jupyter nor a network.

        Args:
            path: The file to write.
            force: Whether to replace a file that is not an earlier such page.
            **modifiers: The modifiers to start with, as in `layout`.

        Example:
            >>> mfma.save("mfma.html").name
            'mfma.html'
        """
        _view("page").write_page(self, modifiers, Path(path), force)
        return Path(path)
