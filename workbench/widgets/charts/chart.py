"""A figure and its data, kept apart so that data can stream into a figure that stays."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

from markupsafe import Markup

from .. import palette

Columns = dict[str, list[Any]]
HEIGHT = 300
#: By unit, the attribute of a trial that holds the rate.
RATES = {"GB/s": "gb_per_s", "GFLOP/s": "gflop_per_s"}


class Key(NamedTuple):
    """An item of a legend."""

    #: "dot", "ring", "box", "cross", "line" or "bar".
    shape: str
    colour: str
    label: str


CURRENT = Key("ring", palette.CURRENT, "this configuration")
FAILED = Key("cross", palette.FAILED, "failed")


def baseline_keys(names: Iterable[str]) -> dict[str, Key]:
    """By the name of the data source that each has."""
    colours = zip(dict.fromkeys(names), cycle(palette.BASELINES), strict=False)
    return {f"baseline {name}": Key("line", colour, name) for name, colour in colours}


class Canvas:
    """A Bokeh figure in the house style, with a data source for each name in a chart's data.

    Its colours of text and lines are set in the browser, which alone knows the theme.
    """

    def __init__(self, data: Mapping[str, Columns], zoom: bool = True, **settings: Any) -> None:
        # Bokeh takes half a second to import, which is better spent on a drawing thread.
        from bokeh import models, plotting

        self.models: Any = models
        self.sources = {
            name: self.models.ColumnDataSource({column: [] for column in columns}, name=name)
            for name, columns in data.items()
        }
        self.figure: Any = plotting.figure(
            height=HEIGHT,
            sizing_mode="stretch_width",
            tools="box_zoom,reset" if zoom else "",
            toolbar_location="right" if zoom else None,
            background_fill_color=None,
            border_fill_color=None,
            outline_line_color=None,
            min_border_left=64,
            min_border_top=10,
            **settings,
        )
        self.figure.toolbar.update(logo=None, autohide=True)
        for axis in self.figure.axis:
            axis.update(
                axis_label_text_font_style="normal",
                axis_label_text_font_size="12px",
                minor_tick_line_color=None,
                major_tick_in=0,
                major_tick_out=4,
            )
            if isinstance(axis, self.models.LogAxis):
                axis.ticker = self.models.LogTicker(name="decades", num_minor_ticks=0)
                axis.formatter = self.models.PrintfTickFormatter(format="%.7g")

    def draw(self, glyph: str, source: str, **style: Any) -> Any:
        renderer = getattr(self.figure, glyph)(source=self.sources[source], **style)
        renderer.update(selection_glyph=None, nonselection_glyph=None)
        if "y_range_name" not in style and isinstance(self.figure.y_range, self.models.DataRange1d):
            self.figure.y_range.renderers = [*self.figure.y_range.renderers, renderer]
        return renderer

    def dots(self, source: str, colour: str = palette.TRIAL, size: int = 8) -> Any:
        style = {"fill_color": colour, "fill_alpha": 0.85, "line_color": None}
        return self.draw("scatter", source, x="x", y="y", size=size, **style)

    def crosses(self, source: str) -> Any:
        """A failure has no time, so it sits on a line of its own along the top."""
        self.figure.extra_y_ranges = {
            "top": self.models.Range1d(0, 1, bounds=(0, 1), min_interval=1)
        }
        self.figure.extra_y_scales = {"top": self.models.LinearScale()}
        style = {"marker": "x", "size": 9, "color": palette.FAILED, "line_width": 2}
        return self.draw("scatter", source, x="x", y=0.975, y_range_name="top", **style)

    def baselines(self, keys: Mapping[str, Key]) -> None:
        for source, key in keys.items():
            self.draw(
                "line", source, x="x", y="y", color=key.colour, line_width=2, line_dash=[6, 4]
            )

    def label(self, source: str, **place: Any) -> None:
        """Each row's `text`, in the theme's colour."""
        style = {"name": "label", "text_font_size": "12px"}
        self.draw("text", source, x="x", y="y", text="text", **style, **place)

    def ring(self, source: str = "current") -> None:
        style = {"fill_color": None, "line_color": palette.CURRENT, "line_width": 2}
        # On the overlay, it can follow a slider without thousands of points being painted again.
        self.draw("scatter", source, x="x", y="y", size=16, level="overlay", **style)

    def inspect(self, *renderers: Any) -> None:
        """Hovering shows a row's `setting` and `outcome`, as text. A tap loads the `setting`."""
        self.figure.add_tools(
            self.models.HoverTool(
                renderers=list(renderers),
                tooltips="<div><b>@setting</b></div><div>@outcome</div>",
                visible=False,
                limit=3,
            ),
            self.models.TapTool(renderers=list(renderers), visible=False, mode="replace"),
        )


@dataclass(frozen=True)
class Chart:
    #: Equal for two charts whose `build` makes the same figure.
    key: Hashable
    build: Callable[[Mapping[str, Columns]], Canvas]
    data: dict[str, Columns]
    legend: Sequence[Key] = ()
    caption: str = ""

    def item(self) -> Any:
        """The figure as BokehJS takes it."""
        from bokeh.embed import json_item

        return json_item(self.build(self.data).figure)

    def footer(self) -> Markup:
        item = Markup(
            '<span><i class="wb-key wb-{0.shape}" style="color:{0.colour}"></i>{0.label}</span>'
        )
        return Markup('<div class="wb-legend">{}<span>{}</span></div>').format(
            Markup().join(map(item.format, self.legend)), self.caption
        )


def table(names: str, rows: Iterable[Sequence[Any]]) -> Columns:
    """Columns from rows."""
    headings = names.split()
    columns = list(zip(*rows, strict=True)) or [()] * len(headings)
    return {name: list(column) for name, column in zip(headings, columns, strict=True)}


def unit_for(time_ms: float | None) -> tuple[str, float]:
    """The unit of a time axis, and how many of it make a millisecond."""
    return ("µs", 1000.0) if time_ms and time_ms < 0.5 else ("ms", 1.0)
