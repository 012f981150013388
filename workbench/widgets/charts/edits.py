"""This source beside its earlier edits."""

import json
from collections.abc import Mapping

from ...runtime.values import canonical, describe
from ...tuning.trial import duration
from .. import palette
from ..scene import Scene
from .chart import Canvas, Chart, Columns, Key, table, unit_for

_LEGEND = (
    Key("dot", palette.CURRENT, "at this configuration"),
    Key("dot", palette.BEST, "at its best"),
)


def edits(scene: Scene) -> Chart:
    versions = [(edit.hash[:8], edit.times) for edit in scene.edits]
    versions.append(("this source", scene.ledger.times()))
    unit, scale = unit_for(next((time for _, times in versions for time in times.values()), None))
    order = list(scene.config)
    bests, same = [], []
    for label, times in versions:
        if times:
            key = min(times, key=times.__getitem__)
            config = json.loads(key)
            config = {name: config[name] for name in (*order, *config) if name in config}
            outcome = f"{duration(times[key])}, the best of {len(times):,} tried"
            bests.append(
                (label, times[key] * scale, describe(config), outcome, duration(times[key]))
            )
        if time := times.get(canonical(scene.config)):
            same.append((label, time * scale, describe(scene.config), duration(time)))

    def build(data: Mapping[str, Columns]) -> Canvas:
        canvas = Canvas(
            data,
            zoom=False,
            x_range=[label for label, _ in versions],
            x_axis_label="edits, the oldest first",
            y_axis_label=f"time ({unit})",
        )
        canvas.figure.y_range.update(start=0, range_padding=0.3)
        canvas.figure.xgrid.visible = False
        for series, colour in (("best", palette.BEST), ("same", palette.CURRENT)):
            canvas.draw("line", series, x="x", y="y", color=colour, line_width=2)
        canvas.label("best", anchor="top_center", y_offset=10)
        canvas.inspect(canvas.dots("best", palette.BEST, 13), canvas.dots("same", palette.CURRENT))
        return canvas

    data = {
        "best": table("x y setting outcome text", bests),
        "same": table("x y setting outcome", same),
    }
    return Chart((unit, *(label for label, _ in versions)), build, data, _LEGEND)
