"""The pictures of one buffer. The array stays here, and the page asks for what it wants to see."""

import threading
from typing import Any

import anywidget
import traitlets

from ...tuning.written import Written
from .. import assets
from .window import Cut, first_cut, window


class OutputViewer(anywidget.AnyWidget):
    _esm = assets.script("output.js")
    _css = assets.text("output.css")
    #: A `window`, with the buffer's `name` and the number of the request that it `answers`.
    view: Any = traitlets.Dict().tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._buffer: Written | None = None
        self._name = ""
        self._cut: Cut = []
        self._zoom: list[float] | None = None
        self._answered = 0
        self.on_msg(self._received)

    def show(self, name: str, buffer: Written | None) -> None:
        """The slice and the zoom stay while only the values change. None frees the arrays."""
        with self._lock:
            if buffer is not None:
                if (name, buffer.got.shape) != (self._name, self.view.get("shape")):
                    self._cut, self._zoom = first_cut(buffer), None
                self._name = name
            self._buffer = buffer
            self._draw()

    def _received(self, _: object, message: dict[str, Any], buffers: object) -> None:
        with self._lock:
            self._answered = message["request"]
            if self._buffer is not None and message["name"] == self._name:
                self._cut, self._zoom = message["cut"], message["zoom"]
            self._draw()

    def _draw(self) -> None:
        shown = self.view if self._buffer is None else window(self._buffer, self._cut, self._zoom)
        self.view = shown | {"name": self._name, "answers": self._answered}
