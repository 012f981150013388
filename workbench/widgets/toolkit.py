"""ipywidgets, which has no type hints, and the way that our style sheets get hold of a widget."""

from typing import Any

import ipywidgets as w  # type: ignore[import-untyped]

__all__ = ["styled", "w"]


def styled(widget: Any, *classes: str) -> Any:
    for name in classes:
        widget.add_class(name)
    return widget
