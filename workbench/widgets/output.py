"""A live view in a cell's output, with the static summary that stands in where it can't run.

The two are separate outputs. The summary can then be kept current without redrawing the view,
and it is what remains when the notebook is opened without its kernel.
"""

import uuid
from collections.abc import Callable, Iterator
from typing import Any

import anywidget
import traitlets

from . import assets, frontend
from .repeater import Repeater
from .summary import Summary
from .toolkit import set_visible, styled, w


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


class SummaryBridge(Bridge):
    """For a view that brings the panel's styles itself, once it is watched."""

    _css = assets.text("summary.css")


def _parts(widget: Any) -> Iterator[Any]:
    yield widget
    for child in getattr(widget, "children", ()):
        yield from _parts(child)
    yield from filter(None, (getattr(widget, name, None) for name in ("layout", "style")))


class Output:
    def __init__(
        self,
        summarise: Callable[[], Summary],
        fill: Callable[[], None] = lambda: None,
        bridge: type[Bridge] = Bridge,
    ) -> None:
        """`fill` is called before each reveal, for what only a watching browser needs."""
        self.bridge = bridge()
        self.root = styled(w.VBox(), "wb", "wb-panel")
        self._summarise, self._fill = summarise, fill
        self._mark = f"wb-{uuid.uuid4().hex}"
        self._shown: Summary | None = None
        self._updates = Repeater(self._update, pause=1.0)
        #: What to do when a page starts "watching", or when the view was "deleted" from it.
        self.handlers: dict[str, Callable[[], object]] = {}
        self._is_missed = self._is_finished = False
        self.bridge.on_msg(self._received)

    def _received(self, _: object, message: dict[str, str], buffers: object) -> None:
        if message["kind"] == "watching":
            self.reveal()
            self._is_missed = True  # the page may have been away when the last summary was sent
            self._update() if self._is_finished else self.refresh()
        self.handlers.get(message["kind"], bool)()

    def reveal(self) -> None:
        self._fill()
        set_visible(True, self.root)
        self.bridge.hides = self._mark

    def display(self) -> None:
        if frontend.attended():
            self.reveal()
        else:  # an exported page would show dead controls; Voilà's browser will speak up
            set_visible(False, self.root)
        frontend.publish(self.root._repr_mimebundle_() | {"text/plain": ""})
        summary = self._summarise()
        frontend.publish(summary.bundle(self._mark), self._mark)
        self._shown = summary

    def refresh(self) -> None:
        """Bring the summary up to date before long."""
        self._updates.request()

    def _update(self) -> None:
        if self._shown is None or (new := self._summarise()).pending:
            return
        if new != self._shown or self._is_missed:
            self._shown, self._is_missed = new, False
            frontend.publish(new.bundle(self._mark), self._mark, update=True)

    def finish(self) -> None:
        """Bring the summary up to date now, since nothing will change any more."""
        self._is_finished = True
        self._updates.close()
        self._updates.wait()
        self._update()

    def close(self) -> None:
        self._updates.close()
        for widget in list(_parts(self.root)):
            widget.close()
