"""A Bokeh figure as a widget.

All that it shows is widget state, sent one way. So a page that reloads, or that starts to listen
while the kernel is busy, has the whole plot, and no row can be lost or doubled.
"""

import json
import threading
from collections.abc import Callable, Hashable
from importlib.metadata import version
from typing import Any

import anywidget
import traitlets

from ..runtime.values import Values, parse_assignments, parse_value
from . import assets
from .charts.chart import Chart, Columns

#: Rows added to a source travel alone, until there are this many.
_LONGEST_TAIL = 400


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def _tail(old: Columns, new: Columns) -> Columns | None:
    """The rows that `new` adds to `old`; None if it differs in some other way."""
    start = _length(old)
    if old.keys() != new.keys() or any(new[name][:start] != old[name] for name in old):
        return None
    return {name: column[start:] for name, column in new.items()}


class Plot(anywidget.AnyWidget):
    _esm = assets.script("plot.js")
    bokeh_version = traitlets.Unicode(version("bokeh")).tag(sync=True)
    #: Bokeh's description of the figure, without data.
    figure = traitlets.Unicode().tag(sync=True)
    #: The rows of each named source are those of `base` and then those of `tail`.
    base: Any = traitlets.Dict().tag(sync=True)
    tail: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, pick: Callable[[Values], None] | None = None) -> None:
        super().__init__()
        self._pick = pick
        self._key: Hashable = None
        self._drawing = threading.Lock()
        self.on_msg(self._received)

    def show(self, chart: Chart, about: Hashable = None) -> None:
        """A zoom lasts for as long as the figure and what it is `about` stay the same."""
        with self._drawing:
            base, tail = {}, {}
            same = (key := (chart.key, about)) == self._key
            for name, columns in chart.data.items():
                added = _tail(self.base[name], columns) if same and name in self.base else None
                if added is not None and _length(added) <= _LONGEST_TAIL:
                    base[name], tail[name] = self.base[name], added
                elif _length(columns) <= _LONGEST_TAIL:
                    base[name], tail[name] = {column: [] for column in columns}, columns
                else:
                    base[name] = columns
            figure = self.figure if same else json.dumps(chart.item())
            with self.hold_sync():
                self._key, self.figure, self.base, self.tail = key, figure, base, tail

    def _received(self, _: object, message: dict[str, Any], buffers: object) -> None:
        if message.get("kind") == "bokeh":
            self.send({"kind": "bokeh"}, [assets.bokeh_js()])
        elif message.get("kind") == "pick" and self._pick is not None:
            setting = parse_assignments(message["setting"])
            self._pick({name: parse_value(text) for name, text in setting.items()})
