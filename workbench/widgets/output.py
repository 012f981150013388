"""A live view in a cell's output, with the static summary that stands in where it can't run.

The two are separate outputs. The summary can then be kept current without redrawing the view,
and it is what remains when the notebook is opened without its kernel.
"""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import anywidget
import traitlets

from . import assets, frontend, summary
from .repeater import Repeater
from .scene import Scene
from .toolkit import styled, w


class Bridge(anywidget.AnyWidget):
    """A view's dealings with the page: its styles, its summary and the extension's events."""

    _esm = assets.script("bridge.js")
    _css = assets.text("summary.css", "panel.css")
    #: The class of the summary to hide, once a browser is known to be watching.
    hides = traitlets.Unicode().tag(sync=True)
    #: The text of a cell. If there is one, a button offers to insert it.
    cell = traitlets.Unicode().tag(sync=True)
    #: Raised whenever the stored winners may have changed.
    winners = traitlets.Int().tag(sync=True)


def _parts(widget: Any) -> Iterator[Any]:
    yield widget
    for child in getattr(widget, "children", ()):
        yield from _parts(child)
    yield from filter(None, (getattr(widget, name, None) for name in ("layout", "style")))


class Output:
    def __init__(self, state: Callable[[], tuple[Scene, Sequence[str]]]) -> None:
        self.bridge = Bridge()
        self.root = styled(w.VBox(), "wb", "wb-panel")
        self._state = state
        self._mark = f"wb-{uuid.uuid4().hex}"
        self._shown: dict[str, str] | None = None
        self._updates = Repeater(self._update, pause=1.0)
        self.bridge.on_msg(lambda *_: self._reveal())

    def _reveal(self) -> None:
        self.root.layout.display = None
        self.bridge.hides = self._mark

    def _bundle(self, scene: Scene, lines: Sequence[str]) -> dict[str, str]:
        return {
            "text/plain": summary.as_text(scene, lines),
            "text/html": summary.as_html(scene, lines, self._mark),
        }

    def display(self) -> None:
        if frontend.attended():
            self._reveal()
        else:  # an exported page would show dead controls; Voilà's browser will speak up
            self.root.layout.display = "none"
        frontend.publish(self.root._repr_mimebundle_() | {"text/plain": ""})
        bundle = self._bundle(*self._state())
        frontend.publish(bundle, self._mark)
        self._shown = bundle

    def refresh(self) -> None:
        """Bring the summary up to date before long."""
        self._updates.request()

    def _update(self) -> None:
        scene, lines = self._state()
        worth_showing = self._shown and (lines or not scene.pending)
        if worth_showing and (new := self._bundle(scene, lines)) != self._shown:
            self._shown = new
            frontend.publish(new, self._mark, update=True)

    def finish(self) -> None:
        """Bring the summary up to date now, and for the last time."""
        self._updates.close()
        self._updates.wait()
        self._update()

    def close(self) -> None:
        self._updates.close()
        for widget in list(_parts(self.root)):
            widget.close()
