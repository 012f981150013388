"""A sweep in a notebook."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..api.sweeps.cover import Cover
from ..api.sweeps.results import Result
from ..api.sweeps.sweep import Sweep, points_in
from ..api.template import definition_of
from . import frontend, markup
from .charts.chart import RATES
from .live_view import LiveView
from .output import Output
from .plot import Plot
from .progress import Bar, Progress
from .repeater import Repeater
from .sweep_chart import TRAFFIC, Rows, sweep_chart
from .sweep_summary import of_cover, of_sweep, sweep_title
from .toolkit import menu, set_visible, tool_row, w

T = TypeVar("T")
_STOP_HINTS = (
    "Finish the problems in hand, and end.",
    "End at once. The problems in hand get no winner.",
)


class View(LiveView[Sweep]):
    _plots: Repeater

    def __init__(self, sweep: Sweep) -> None:
        self._results: list[Result] = []  # in the order of arrival, so that the plot only grows
        self._drawn = -1
        self._rows: Rows | None = None
        sweep.observe(self._results.append)
        self._output = Output(lambda: of_sweep(sweep))
        self._progress, self._plot = Progress(_STOP_HINTS), Plot()
        self._notes, self._footer = w.HTML(), w.HTML()
        self._plots = Repeater(self._draw_chart, pause=0.2)

        points = points_in(sweep)
        sizes = dict.fromkeys(name for point in points for name in point.sizes)
        varied = [name for name in sizes if len({p.sizes.get(name) for p in points}) > 1]
        counts_flops = bool(definition_of(sweep.template).plan.of("flops"))
        axes = [*varied, TRAFFIC] if len(varied) == 1 else [TRAFFIC, *varied]
        self._across = self._choice("Across", axes)
        self._unit = self._choice("Rate", list(RATES)[: 1 + counts_flops])
        self._device = self._choice("Device", [(str(device), device) for device in sweep.devices])
        tools = tool_row(self._across, self._unit, self._device)
        self._open(sweep, sweep_title(sweep), [self._notes, tools, self._plot, self._footer])

    def _choice(self, label: str, options: Sequence[Any]) -> Any:
        widget = menu(label, self._plots.request, options=options)
        set_visible(len(options) > 1, widget)
        return widget

    def _draw_chart(self) -> None:
        choices = self._device.value, self._across.value, self._unit.value
        if self._rows is None or self._rows.choices != choices:
            self._rows = Rows(*choices)
        for result in self._results[self._rows.seen :]:
            self._rows.add(result)
        chart = sweep_chart(self._rows)
        self._plot.show(chart)
        self._footer.value = chart.footer()

    def _draw_results(self, sweep: Sweep, running: bool) -> None:
        self._notes.value = markup.notes([] if running else sweep.summary())
        if self._drawn != len(self._results):
            self._drawn = len(self._results)
            self._plots.request()
            self._output.refresh()


def show_cover(cover: Cover, name: str, is_adopted: bool) -> None:
    frontend.publish(of_cover(cover, name, is_adopted).bundle())


def wait_with_bar(
    title: str, wait: Callable[[Callable[[], object]], T], status: Callable[[], tuple[float, str]]
) -> T:
    """The notebook's form of `api.progress.wait_with_bar`. It leaves nothing behind."""
    bar, mark = Bar(), f"wb-bar-{frontend.execution()}-{time.monotonic_ns()}"

    def redraw() -> None:
        share, text = status()
        bar.show(share, f"{title}: {text}")

    frontend.publish(bar.widget._repr_mimebundle_() | {"text/plain": ""}, mark)
    try:
        return wait(redraw)
    finally:
        frontend.publish({"text/plain": ""}, mark, update=True)
        bar.widget.close()
