"""A row of tabs, of which only the open one is made and drawn."""

from collections.abc import Callable, Sequence

from ...runtime.values import Values
from ..explorer import Explorer
from ..repeater import Repeater
from ..scene import Scene
from ..toolkit import styled, w
from .tab import Host, Tab

#: A page lags at 50 updates a second, and an eye is content with five.
_PAUSE_S = 0.2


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
        pages = [styled(w.VBox(), "wb-page") for _ in self._kinds]
        self.widget = styled(w.Tab(pages, titles=[kind.title for kind in self._kinds]), "wb-tabs")
        self.widget.observe(lambda _: self._opened(), "selected_index")
        self._opened()

    def _opened(self) -> None:
        # Widgets are made on the kernel's own thread, and only drawn on another.
        if (index := self.widget.selected_index) is not None and index not in self._tabs:
            self._tabs[index] = self._kinds[index](self._host)
            self.widget.children[index].children = [self._tabs[index].widget]
        self.refresh()

    def refresh(self) -> None:
        self._painter.request()

    def _draw(self) -> None:
        if tab := self._tabs.get(self.widget.selected_index):
            tab.draw(self._scene())

    def wait(self) -> None:
        self._painter.wait()
        for job in self._host.jobs:
            job.wait()
        self._painter.wait()

    def close(self) -> None:
        self._host.closed = True
        self._painter.close()
