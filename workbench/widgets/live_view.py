"""The view of a study or a sweep: drawn as the work runs, and then left as its result."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from ..api.background import Background
from ..tuning.threads import detach
from . import frontend
from .output import Output
from .progress import Progress
from .toolkit import set_visible, styled, w

if TYPE_CHECKING:
    from .repeater import Repeater
    from .tabs.deck import Deck

Work = TypeVar("Work", bound=Background[Any])

#: The run of a cell in which each was last shown.
_shown: WeakKeyDictionary[Background[Any], str] = WeakKeyDictionary()


class LiveView(ABC, Generic[Work]):
    """A subclass makes its widgets, and then calls `_open`."""

    _output: Output
    _progress: Progress
    _plots: "Deck | Repeater"

    @abstractmethod
    def __init__(self, work: Work) -> None: ...

    def _open(self, work: Work, title: str, results: Sequence[Any], *below: Any) -> None:
        """Lay the widgets out, draw them and show them."""
        top = [w.HTML(title), self._output.bridge, self._progress.stop]
        self._output.root.children = [
            styled(w.HBox(top), "wb-top", "wb-buttons"),
            styled(w.VBox([self._progress.widget, *results]), "wb-actions"),
            *below,
        ]
        self._progress.start(work)
        self.draw(work)
        frontend.vacate()
        frontend.occupy(self._close)
        self._output.display()
        _shown[work] = frontend.execution()

    @abstractmethod
    def _draw_results(self, work: Work, running: bool) -> None: ...

    def draw(self, work: Work) -> None:
        running = work.running
        self._progress.draw()
        set_visible(running, self._progress.stop)
        self._draw_results(work, running)

    def _close(self) -> None:
        self._plots.close()
        self._output.close()

    def _finish(self, work: Work) -> None:
        self.draw(work)
        self._plots.wait()
        self._output.finish()
        self._output.bridge.winners += 1

    def _follow(self, work: Work) -> None:
        while work.running:
            self.draw(work)
            time.sleep(0.1)
        self._finish(work)

    @classmethod
    def watch(cls, work: Work) -> None:
        """Wait for the end. Nothing here needs the browser's answer, so a busy cell will do."""
        try:
            view = cls(work)
        except BaseException:  # such as an interrupt, after which nobody would hold the work
            work.stop(finals=False)
            raise
        try:
            work.wait(tick=partial(view.draw, work))
        finally:
            view._finish(work)

    @classmethod
    def show(cls, work: Work) -> None:
        """Show it, unless this cell just has: one that ends in `problem.tune()` would twice."""
        if _shown.get(work) != frontend.execution():
            running, view = work.running, cls(work)
            if running:
                detach("view", partial(view._follow, work))
