"""A sweep in a notebook."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from markupsafe import escape

from ..api.background import status_of
from ..api.sweeps.cover import Cover
from ..api.sweeps.results import Result
from ..api.sweeps.sweep import Sweep, points_in
from ..api.template import definition_of
from . import frontend, markup, summary
from .live_view import LiveView
from .output import Output
from .plot import Plot
from .repeater import Repeater
from .sweep_chart import RATES, TRAFFIC, sweep_chart
from .sweep_summary import cover_body, sweep_table, sweep_title
from .toolkit import styled, w

T = TypeVar("T")


class _SweepOutput(Output):
    def _bundle(self, sweep: Any, lines: Sequence[str]) -> dict[str, str]:
        body = sweep_title(sweep) + markup.notes(lines) + sweep_table(sweep)
        return {"text/plain": repr(sweep), "text/html": summary.framed(body, self._mark)}


class _Bar:
    def __init__(self) -> None:
        self._bar = w.FloatProgress(max=1.0)
        self._status = styled(w.HTML(), "wb-status")
        self.widget = styled(w.HBox([self._bar, self._status]), "wb-progress")

    def draw(self, share: float, status: str) -> None:
        self._bar.value, self._status.value = share, escape(status)


def _choice(description: str, options: Sequence[Any]) -> Any:
    widget = w.Dropdown(description=description, options=options)
    widget.layout.display = None if len(options) > 1 else "none"
    return widget


class View(LiveView[Sweep]):
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._results: list[Result] = []  # in the order of arrival, so that the plot only grows
        self._drawn = -1
        sweep.observe(self._results.append)
        state: Callable[[], Any] = lambda: (sweep, sweep.summary())  # noqa: E731
        self._output = _SweepOutput(state)
        self._bar, self._plot = _Bar(), Plot()
        self._notes, self._footer = w.HTML(), w.HTML()
        self._stop = w.Button(description="Stop", tooltip="Finish the problems in hand, and end.")
        self._stop.on_click(lambda _: self._ask_to_stop())
        self._charts = Repeater(self._draw_chart, pause=0.2)

        points = points_in(sweep)
        sizes = dict.fromkeys(name for point in points for name in point.sizes)
        varied = [name for name in sizes if len({p.sizes.get(name) for p in points}) > 1]
        counts_flops = bool(definition_of(sweep.template).plan.of("flops"))
        self._across = _choice(
            "Across", [*varied, TRAFFIC] if len(varied) == 1 else [TRAFFIC, *varied]
        )
        self._unit = _choice("Rate", list(RATES)[: 1 + counts_flops])
        self._device = _choice("Device", [(str(device), device) for device in sweep.devices])
        tools = [self._across, self._unit, self._device]
        for tool in tools:
            tool.observe(lambda _: self._charts.request(), "value")

        top = [w.HTML(sweep_title(sweep)), self._output.bridge, self._stop]
        chart = [styled(w.HBox(tools), "wb-buttons", "wb-tools"), self._plot, self._footer]
        self._output.root.children = [
            styled(w.HBox(top), "wb-top", "wb-buttons"),
            styled(w.VBox([self._bar.widget, self._notes, *chart]), "wb-actions"),
        ]
        super().__init__(sweep)

    def _close(self) -> None:
        self._charts.close()
        self._output.close()

    def _ask_to_stop(self) -> None:
        self._sweep.stop(finals=self._stop.description == "Stop")
        self._stop.description = "Skip finals"
        self._stop.tooltip = "End at once. The problems in hand get no winner."

    def _draw_chart(self) -> None:
        results = [result for result in self._results if result.device == self._device.value]
        chart = sweep_chart(results, self._across.value, self._unit.value)
        self._plot.show(chart)
        self._footer.value = chart.footer()

    def draw(self, sweep: Sweep) -> None:
        running = sweep.running
        self._bar.draw(*status_of(sweep))
        self._bar.widget.layout.display = self._stop.layout.display = None if running else "none"
        self._notes.value = markup.notes([] if running else sweep.summary())
        if self._drawn != len(self._results):
            self._drawn = len(self._results)
            self._charts.request()
            self._output.refresh()

    def _wait_for_plots(self) -> None:
        self._charts.wait()


def show_cover(cover: Cover, name: str, is_adopted: bool) -> None:
    body = cover_body(cover, name, is_adopted)
    frontend.publish({"text/plain": repr(cover), "text/html": summary.framed(body)})


def wait_with_bar(
    title: str, wait: Callable[[Callable[[], object]], T], status: Callable[[], tuple[float, str]]
) -> T:
    """The notebook's form of `api.progress.wait_with_bar`. It leaves nothing behind."""
    bar, mark = _Bar(), f"wb-bar-{frontend.execution()}-{time.monotonic_ns()}"

    def redraw() -> None:
        share, text = status()
        bar.draw(share, f"{title}: {text}")

    frontend.publish(bar.widget._repr_mimebundle_() | {"text/plain": ""}, mark)
    try:
        return wait(redraw)
    finally:
        frontend.publish({"text/plain": ""}, mark, update=True)
        bar.widget.close()
