"""A row of tabs, of which only the open one is made and drawn."""

from collections.abc import Callable, Sequence
from typing import Any

import anywidget
import traitlets

from ...runtime.values import Values
from .. import assets, frontend
from ..explorer import Explorer
from ..repeater import Repeater
from ..scene import Scene
from ..toolkit import styled, w
from .tab import Host, Tab

#: A page lags at 50 updates a second, and an eye is content with five.
_PAUSE_S = 0.2
#: The title of the tab that was open last, by cell, or by kernel where cells have no ids.
_left_open: dict[str, str] = {}


class TabBar(anywidget.AnyWidget):
    """ipywidgets' own `Tab` is dead if JupyterLab first draws it out of view, and takes no keys."""

    _esm = assets.script("tabs.js")
    titles: Any = traitlets.List().tag(sync=True)
    index = traitlets.Int().tag(sync=True)


class Deck:
    def __init__(
        self,
        kinds: Sequence[type[Tab]],
        scene: Callable[[], Scene],
        pick: Callable[[Values], None] | None = None,
        explorer: Explorer | None = None,
    ) -> None:
        self._scene = scene
        self._kinds = [kind for kind in kinds if kind.suits(scene())]
        self._tabs: dict[int, Tab] = {}
        self._painter = Repeater(self._draw, _PAUSE_S)
        self._host = Host(self.refresh, pick, explorer)
        self._drawn: Tab | None = None
        self._place = frontend.cell_id() or scene().spec.definition.name
        titles, last = [kind.title for kind in self._kinds], _left_open.get(self._place)
        self._bar = TabBar(titles=titles, index=titles.index(last) if last in titles else 0)
        self._pages = [styled(w.VBox(), "wb-page") for _ in titles]
        self.widget = styled(w.VBox([self._bar, *self._pages]), "wb-tabs")
        self._bar.observe(lambda _: self._chosen(), "index")
        self._opened()

    def _chosen(self) -> None:
        if frontend.is_running():
            _left_open[self._place] = self._bar.titles[self._bar.index]
        self._opened()

    def _opened(self) -> None:
        # Widgets are made on the kernel's own thread, and only drawn on another.
        if (index := self._bar.index) not in self._tabs:
            self._tabs[index] = self._kinds[index](self._host)
            self._pages[index].children = [self._tabs[index].widget]
        self.refresh()

    def refresh(self) -> None:
        self._painter.request()

    def _draw(self) -> None:
        if tab := self._tabs.get(self._bar.index):
            if self._drawn and self._drawn is not tab:
                self._drawn.hidden()
            self._drawn = tab
            tab.draw(self._scene())

    def wait(self) -> None:
        self._painter.wait()
        for job in self._host.jobs:
            job.wait()
        self._painter.wait()

    def close(self) -> None:
        self._host.closed = True
        self._painter.close()
