"""ipywidgets, which has no type hints, and the few ways in which the views use it."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w  # type: ignore[import-untyped]

__all__ = ["button", "menu", "set_visible", "styled", "tool_row", "w"]


def styled(widget: Any, *classes: str) -> Any:
    for name in classes:
        widget.add_class(name)
    return widget


def button(label: str, action: Callable[[], object], tooltip: str | None = None) -> Any:
    widget = w.Button(description=label, tooltip=tooltip)
    widget.on_click(lambda _: action())
    return widget


def menu(label: str, changed: Callable[[], object], **settings: Any) -> Any:
    widget = w.Dropdown(description=label, **settings)
    widget.observe(lambda _: changed(), "value")
    return widget


def tool_row(*tools: Any) -> Any:
    return styled(w.HBox(tools), "wb-buttons", "wb-tools")


def set_visible(visible: bool, *widgets: Any) -> None:
    for widget in widgets:
        widget.layout.display = None if visible else "none"
