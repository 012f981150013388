"""The one door from the headless objects up to their views, opened only when one is asked for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError

_LIBRARIES = ("IPython", "anywidget", "bokeh", "ipywidgets", "traitlets")


@contextmanager
def _needing_libraries(purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (library := (error.name or "").partition(".")[0]) not in _LIBRARIES:
            raise
        raise InputError(f"{purpose} needs {library}: pip install {library}") from None


def _view(module: str) -> Any:
    return import_module(f"..widgets.{module}", __package__)


def live(module: str) -> Any:
    """A module of `widgets`, or None unless this is a notebook that can show it."""
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    try:
        with _needing_libraries("A live view"):
            return _view(module)
    except InputError:
        return None


def report(study: object, path: Path, force: bool) -> Path:
    with _needing_libraries("A report"):
        _view("report").write_report(study, path, force)
    return path


def crossovers() -> Any:
    """The module that draws them. It needs none of the notebook's libraries."""
    return _view("crossover_summary")


def layouts(module: str) -> Any:
    """A module of the layout viewer."""
    with _needing_libraries("The layout viewer"):
        return _view(f"layouts.{module}")


def explore(template: object, point: dict[str, object], settings: dict[str, Any]) -> Any:
    with _needing_libraries("The panel"):
        return _view("panel").open_panel(template, point, settings)
