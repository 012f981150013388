"""Every trial in order, with the best so far and the failures."""

import math
from collections.abc import Mapping

from ...runtime.values import describe
from .. import palette
from ..scene import Scene
from .chart import CURRENT, Canvas, Chart, Columns, Key, table, unit_for

_LEGEND = (
    Key("dot", palette.TRIAL, "trial"),
    Key("line", palette.BEST, "best so far"),
    Key("cross", palette.FAILED, "failed"),
    CURRENT,
)


def trials(scene: Scene) -> Chart:
    entries, setting = scene.ledger.entries, describe(scene.config)
    unit, scale = unit_for(next((entry.time_ms for entry in entries if entry.time_ms), None))
    right, failed, steps, current = [], [], [], []
    best = math.inf
    for number, entry in enumerate(entries, 1):
        if entry.time_ms is None:
            failed.append((number, entry.setting, entry.outcome))
            continue
        time = round(entry.time_ms * scale, 6)
        right.append((number, time, entry.setting, entry.outcome))
        if time < best:
            steps.append((number, best := time))
        if entry.setting == setting:
            current = [(number, time)]
    if steps:
        steps.append((len(entries), best))

    def build(data: Mapping[str, Columns]) -> Canvas:
        canvas = Canvas(
            data, x_axis_label="trial", y_axis_label=f"time ({unit})", y_axis_type="log"
        )
        figure, models = canvas.figure, canvas.models
        figure.x_range.update(range_padding=0.04, min_interval=1, default_span=10)
        figure.y_range.update(range_padding=0.3, default_span=0.6)
        figure.xaxis.ticker.min_interval = 1
        figure.xgrid.visible = False
        # A failure has no time, so it sits on a line of its own along the top.
        figure.extra_y_ranges = {"top": models.Range1d(0, 1, bounds=(0, 1), min_interval=1)}
        dots = canvas.draw(
            "scatter",
            "right",
            x="x",
            y="y",
            size=8,
            fill_color=palette.TRIAL,
            fill_alpha=0.75,
            line_color=None,
        )
        canvas.draw("step", "best", x="x", y="y", mode="after", color=palette.BEST, line_width=2)
        crosses = canvas.draw(
            "scatter",
            "failed",
            x="x",
            y=0.975,
            y_range_name="top",
            marker="x",
            size=9,
            color=palette.FAILED,
            line_width=2,
        )
        canvas.ring()
        canvas.inspect(dots, crosses)
        return canvas

    data = {
        "right": table("x y setting outcome", right),
        "failed": table("x setting outcome", failed),
        "best": table("x y", steps),
        "current": table("x y", current),
    }
    return Chart(unit, build, data, _LEGEND)
