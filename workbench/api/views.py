"""The one door from the headless objects up to their views, opened only when one is asked for."""

import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from ..runtime.errors import InputError

_LIBRARIES = ("IPython", "anywidget", "bokeh", "ipywidgets", "traitlets")


def view(module: str, purpose: str) -> Any:
    """A module of `widgets`. `purpose` starts the sentence that says which library it lacks."""
    try:
        return import_module(f"..widgets.{module}", __package__)
    except ModuleNotFoundError as error:
        if (library := (error.name or "").partition(".")[0]) not in _LIBRARIES:
            raise
        raise InputError(f"{purpose} needs {library}: pip install {library}") from None


def live(module: str) -> Any:
    """The same, or None unless this is a notebook that can show it."""
    ipython = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        with suppress(InputError):
            return view(module, "A live view")
    return None
