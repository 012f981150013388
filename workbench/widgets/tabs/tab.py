"""What a tab is, and what it may ask of the view that holds it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

from markupsafe import Markup

from ...runtime.values import Values
from ...tuning.threads import Cancelled, detach
from ..charts.chart import Chart
from ..explorer import Explorer
from ..history import Place
from ..markup import placeholder
from ..plot import Plot
from ..scene import Scene, explain
from ..toolkit import tool_row, w
from .target import Target


class Host:
    def __init__(
        self,
        redraw: Callable[[], None],
        pick: Callable[[Values], None] | None,
        explorer: Explorer | None,
    ) -> None:
        #: Ask for the open tab's `draw` to be called again.
        self.redraw = redraw
        #: Move the panel's controls. None under a study, which has none.
        self.pick = pick
        self.closed = False
        self.jobs: list[Job] = []
        self._explorer = explorer

    @property
    def explorer(self) -> Explorer:
        """For tabs that measure. Only a panel has one."""
        assert self._explorer is not None
        return self._explorer

    @cached_property
    def target(self) -> Target:
        """For tabs that are about a card of the user's choice."""
        return Target(self.redraw)


class Job:
    """A tab's slow work, on a thread of its own. `work` gets a function that says when to stop."""

    def __init__(self, host: Host, work: Callable[[Callable[[], bool]], object]) -> None:
        self.running = True
        #: Why it failed, if it did.
        self.error = ""
        self._work = detach("tab", lambda: self._run(host, work))
        host.jobs = [*(job for job in host.jobs if job.running), self]

    def _run(self, host: Host, work: Callable[[Callable[[], bool]], object]) -> None:
        try:
            with suppress(Cancelled):
                work(lambda: host.closed)
        except Exception as error:
            self.error = explain(error)
        self.running = False
        host.redraw()

    def wait(self) -> None:
        self._work.result()


class Tab(ABC):
    """Made when first opened. While it is open, one thread calls `draw` after each change."""

    title: ClassVar[str]
    widget: Any

    def __init__(self, host: Host) -> None:
        self.host = host

    @classmethod
    def suits(cls, scene: Scene) -> bool:
        """Whether this template has a use for the tab."""
        return True

    @abstractmethod
    def draw(self, scene: Scene) -> None: ...

    def hidden(self) -> None:  # noqa: B027
        """Another tab was opened, so this one may drop what is large."""


class ChartTab(Tab):
    """A plot between a row of controls and a legend."""

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.plot = Plot(host.pick)
        self.tools = tool_row()
        self._footer = w.HTML()
        self.widget = w.VBox([self.tools, self.plot, self._footer])

    @abstractmethod
    def chart(self, scene: Scene) -> Chart | str:
        """The chart, or why there is none."""

    def draw(self, scene: Scene) -> None:
        if isinstance(chart := self.chart(scene), str):
            self.plot.layout.display, self._footer.value = "none", placeholder(chart)
        else:
            self.plot.layout.display, self._footer.value = None, chart.footer()
            self.plot.show(chart, Place.of(scene.problem))


class TextTab(Tab):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.widget = w.HTML()

    @abstractmethod
    def html(self, scene: Scene) -> Markup: ...

    def draw(self, scene: Scene) -> None:
        self.widget.value = self.html(scene)
