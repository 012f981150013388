"""The viewer in a notebook. Only a new instruction or tile needs the kernel."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import anywidget
import traitlets

from ...api import views
from ...matrix import tables
from ...matrix.tiles import instruction_of
from ...runtime.errors import InputError
from .. import assets, frontend, listings, markup
from ..output import Output, SummaryBridge
from ..summary import Summary
from ..toolkit import styled
from .board import board
from .page import render_page
from .slabs import Slab
from .spec import Subject, chosen, describe, menu


class LayoutWidget(anywidget.AnyWidget):
    _esm = assets.script("layouts/widget.js")
    _css = assets.text("layouts/viewer.css")
    bokeh_version = traitlets.Unicode(version("bokeh")).tag(sync=True)
    board: Any = traitlets.Dict().tag(sync=True)
    #: The instructions to choose from. There are none where a kernel's knobs choose.
    menu: Any = traitlets.Dict().tag(sync=True)
    spec: Any = traitlets.Dict().tag(sync=True)
    #: Where the panel's menus stood when `spec` was last brought up to date, by their models' ids.
    drawn_for: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, free: bool) -> None:
        super().__init__(board=board(), menu=menu() if free else {})
        self.on_msg(self._received)

    def show(
        self, subject: Subject, modifiers: Mapping[str, int], slabs: dict[str, Slab] | None = None
    ) -> None:
        """`slabs` is None where there is no kernel."""
        stored = None if slabs is None else {name: slab._asdict() for name, slab in slabs.items()}
        self.spec = describe(subject, modifiers) | {"slabs": stored}

    def _received(self, _: object, message: dict[str, Any], buffers: object) -> None:
        """An answer names its request, since the browser shows that it waits for that one."""
        kind, answer = message.get("kind"), {"request": message.get("request")}
        try:
            if kind == "bokeh":
                self.send({"kind": "bokeh"}, [assets.bokeh_js()])
            elif kind == "choose":
                self.spec = describe(chosen(message["choice"]), {}) | answer
            elif kind == "save":
                subject, state = chosen(message["choice"]), message["state"]
                page = render_page(subject, state["modifiers"], slabs=message["slabs"], state=state)
                self.send(answer, [page.encode()])
        except InputError as error:
            self.send(answer | {"problem": str(error)})


class _AloneWidget(LayoutWidget):
    """Outside a panel, nothing else brings the panel's styles."""

    _css = assets.text("panel.css", "layouts/viewer.css")


class Viewer:
    """Shows itself in a notebook, with the C formulas to stand in where it can't run."""

    def __init__(self, subject: Subject, modifiers: Mapping[str, int]) -> None:
        self._subject, self._modifiers = subject, subject._checked(dict(modifiers))
        self._output = Output(self._summary, self._fill, SummaryBridge)
        self._root = styled(self._output.root, "wb-layout-root")
        self._root.children = [self._output.bridge]
        frontend.vacate()
        frontend.occupy(self.close)

    @property
    def widget(self) -> Any:
        """The root, to place in a layout of your own."""
        self._output.reveal()
        return self._root

    def _fill(self) -> None:
        # Only now, since nbconvert stores every widget's script and data in the notebook.
        if len(self._root.children) == 1:
            view = _AloneWidget(free=True)
            view.show(self._subject, self._modifiers)
            self._root.children += (view,)

    def close(self) -> None:
        self._output.close()

    def _summary(self) -> Summary:
        preamble = tables.preamble(self._subject, self._modifiers)
        one = instruction_of(self._subject)
        macros = [self._subject.layout(n, **self._modifiers).formulas() for n in one.matrices]
        formulas = "\n\n".join(macros + ([one.shared("B").formulas()] if one._is_wgmma else []))
        return Summary(
            f"{preamble}\n\n{formulas}", markup.notes([preamble]) + listings.code(formulas)
        )

    def _ipython_display_(self) -> None:
        if views.live("layouts.viewer"):
            self._output.display()
        else:
            print(self)

    def __repr__(self) -> str:
        return self._summary().text
