"""The view of a study or a sweep: drawn as the work runs, and then left as its result."""

import time
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from ..api.background import Background
from ..tuning.threads import detach
from . import frontend
from .output import Output

Work = TypeVar("Work", bound=Background[Any])

#: The run of a cell in which each was last shown.
_shown: WeakKeyDictionary[Background[Any], str] = WeakKeyDictionary()


class LiveView(ABC, Generic[Work]):
    """A subclass makes its widgets, and then calls this constructor."""

    _output: Output

    def __init__(self, work: Work) -> None:
        self.draw(work)
        frontend.vacate()
        frontend.occupy(self._close)
        self._output.display()
        _shown[work] = frontend.execution()

    @abstractmethod
    def draw(self, work: Work) -> None: ...

    @abstractmethod
    def _wait_for_plots(self) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...

    def _finish(self, work: Work) -> None:
        self.draw(work)
        self._wait_for_plots()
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
