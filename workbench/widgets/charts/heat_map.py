"""The best time for each pair of values of two knobs."""

from collections.abc import Mapping, Sequence

from ...runtime.values import Value, describe
from .. import palette
from ..ledger import Entry
from ..scene import Scene
from .chart import FAILED, Canvas, Chart, Columns, Key, table

#: A knob with more values shows only those that were tried, and its cells have no labels.
_MANY_COLUMNS, _MANY_ROWS = 12, 14
#: The fill, the ink and the label of a cell without a time.
_RIGHT = ("rgba(27,158,119,0.16)", palette.BEST, "✓")
_FAILED = ("rgba(229,72,77,0.16)", palette.FAILED, "✕")


def shown_values(values: Sequence[Value], tried: set[Value]) -> list[Value]:
    return [value for value in values if len(values) <= 32 or value in tried]


def _rank(entry: Entry) -> tuple[float, bool]:
    return entry.time_ms or float("inf"), not entry.trial.ok


def heat_map(scene: Scene, across: str, down: str) -> Chart:
    best: dict[tuple[Value, Value], Entry] = {}
    for entry in scene.ledger.standing:
        cell = entry.trial.config[across], entry.trial.config[down]
        known = best.get(cell)
        if known is None or _rank(entry) < _rank(known):
            best[cell] = entry
    here = scene.config[across], scene.config[down]
    xs = shown_values(scene.knobs[across], {x for x, _ in (*best, here)})
    ys = shown_values(scene.knobs[down], {y for _, y in (*best, here)})
    fastest = min((entry.time_ms for entry in best.values() if entry.time_ms), default=1.0)
    labelled = len(xs) <= _MANY_COLUMNS and len(ys) <= _MANY_ROWS

    rows = []
    for x in xs:
        for y in ys:
            found = best.get((x, y))
            if found is None:
                look = ("rgba(128,128,128,0.1)", palette.QUIET, "")
                about = (describe({across: x, down: y}), "not tried yet")
            elif found.time_ms is None:
                look = _RIGHT if found.trial.ok else _FAILED
                about = (found.setting, found.outcome)
            else:
                share = fastest / found.time_ms
                shade = palette.SPEED[min(int(share * len(palette.SPEED)), len(palette.SPEED) - 1)]
                look = (shade, "#10202c" if share >= 0.5 else "#ffffff", found.outcome * labelled)
                about = (found.setting, f"{found.outcome}, {share:.0%} of the best speed")
            if found or len(xs) * len(ys) <= 1024:
                rows.append((str(x), str(y), *look, *about))

    def build(data: Mapping[str, Columns]) -> Canvas:
        canvas = Canvas(
            data,
            zoom=False,
            x_range=list(map(str, xs)),
            y_range=list(map(str, ys)),
            x_axis_label=across,
            y_axis_label=down,
        )
        figure, models = canvas.figure, canvas.models
        figure.grid.visible = False
        figure.axis.axis_line_alpha = figure.axis.major_tick_line_alpha = 0
        size = {"x": "x", "y": "y", "width": 0.97, "height": 0.95, "border_radius": 3}
        cells = canvas.draw("rect", "cells", fill_color="fill", line_color=None, **size)
        canvas.draw(
            "text",
            "cells",
            x="x",
            y="y",
            text="label",
            text_color="ink",
            text_font_size="12px",
            anchor="center",
        )
        canvas.draw(
            "rect", "current", fill_color=None, line_color=palette.CURRENT, line_width=3, **size
        )
        scale = models.ColorBar(
            color_mapper=models.LinearColorMapper(palette=palette.SPEED, low=0, high=1),
            formatter=models.NumeralTickFormatter(format="0%"),
            width=10,
            background_fill_color=None,
            major_tick_line_color=None,
        )
        figure.add_layout(scale, "right")
        canvas.inspect(cells)
        return canvas

    current = [tuple(map(str, here))] if here[0] in xs and here[1] in ys else []
    data = {
        "cells": table("x y fill ink label setting outcome", rows),
        "current": table("x y", current),
    }
    legend = [Key("box", palette.CURRENT, "this configuration")]
    legend += [FAILED] * any(not entry.trial.ok for entry in best.values())
    caption = "Colour is the share of the best speed."
    caption += " Each cell shows its best trial over the other knobs." * (len(scene.knobs) > 2)
    return Chart((across, down, *xs, None, *ys), build, data, legend, caption)
