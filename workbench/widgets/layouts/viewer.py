"""The viewer in a notebook. Only a new instruction or tile needs the kernel."""

import uuid
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import anywidget
import traitlets
from markupsafe import Markup

from ...api import views
from ...matrix import tables
from ...runtime.errors import InputError
from .. import assets, frontend, listings
from ..output import Bridge
from ..toolkit import styled, w
from .board import board
from .page import render_page
from .spec import Subject, chosen, describe, instruction_of, menu


class LayoutWidget(anywidget.AnyWidget):
    _esm = assets.script("layouts/widget.js")
    _css = assets.text("layouts/viewer.css")
    bokeh_version = traitlets.Unicode(version("bokeh")).tag(sync=True)
    board: Any = traitlets.Dict().tag(sync=True)
    #: The instructions to choose from. There are none where a kernel's knobs choose.
    menu: Any = traitlets.Dict().tag(sync=True)
    spec: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, free: bool) -> None:
        super().__init__(board=board(), menu=menu() if free else {})
        self.subject: Subject | None = None
        self.on_msg(self._received)

    def show(self, subject: Subject, modifiers: Mapping[str, int]) -> None:
        self.spec, self.subject = describe(subject, modifiers), subject

    def _received(self, _: object, message: dict[str, Any], buffers: object) -> None:
        kind = message.get("kind")
        try:
            if kind == "bokeh":
                self.send({"kind": "bokeh"}, [assets.bokeh_js()])
            elif kind == "choose":
                self.show(chosen(message["choice"]), {})
            elif kind == "save" and self.subject:
                page = render_page(self.subject, message["modifiers"])
                self.send({"kind": "page", "asker": message["asker"]}, [page.encode()])
        except InputError as error:
            self.send({"kind": "refused", "reason": str(error)})


class Viewer:
    """Shows itself in a notebook, with the C formulas to stand in where it can't run."""

    def __init__(self, subject: Subject, modifiers: Mapping[str, int]) -> None:
        self._subject, self._modifiers = subject, subject._checked(dict(modifiers))
        self._mark, self._bridge = f"wb-{uuid.uuid4().hex}", Bridge()
        self._bridge.on_msg(lambda *_: self._reveal())
        self._root = styled(w.VBox([self._bridge]), "wb", "wb-panel", "wb-layout-root")
        frontend.vacate()
        frontend.occupy(self.close)

    @property
    def widget(self) -> Any:
        """The root, to place in a layout of your own."""
        self._reveal()
        return self._root

    def _reveal(self) -> None:
        # Only now, since nbconvert stores every widget's script and data in the notebook.
        if len(self._root.children) == 1:
            view = LayoutWidget(free=True)
            view.show(self._subject, self._modifiers)
            self._root.children += (view,)
        self._root.layout.display = None
        self._bridge.hides = self._mark

    def close(self) -> None:
        for widget in (*self._root.children, self._root):
            widget.close()

    def _formulas(self) -> str:
        names = instruction_of(self._subject).matrices
        return "\n\n".join(self._subject.layout(n, **self._modifiers).formulas() for n in names)

    def _ipython_display_(self) -> None:
        if not views.live("layouts.viewer"):
            print(self)
            return
        if frontend.attended():
            self._reveal()
        else:  # an exported page would show dead controls
            self._root.layout.display = "none"
        frontend.publish(self._root._repr_mimebundle_() | {"text/plain": ""})
        static = Markup('<div class="wb wb-static {}"><style>{}</style>{}{}</div>').format(
            self._mark,
            Markup(assets.text("summary.css")),
            Markup('<div class="wb-note">{}</div>').format(
                tables.preamble(self._subject, self._modifiers)
            ),
            listings.code(self._formulas()),
        )
        frontend.publish({"text/plain": repr(self), "text/html": str(static)})

    def __repr__(self) -> str:
        return f"{tables.preamble(self._subject, self._modifiers)}\n\n{self._formulas()}"
