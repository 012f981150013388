"""Every trial in order, with the best so far and the failures."""

import math
from collections.abc import Mapping

from ...runtime.values import describe
from .. import palette
from ..scene import Scene
from .chart import CURRENT, FAILED, Canvas, Chart, Columns, Key, baseline_keys, table, unit_for


def trials(scene: Scene) -> Chart:
    entries, setting = scene.ledger.entries, describe(scene.config)
    unit, scale = unit_for(next((entry.time_ms for entry in entries if entry.time_ms), None))
    timed: dict[bool, list[tuple[int, float, str, str]]] = {False: [], True: []}
    untimed: dict[bool, list[tuple[int, str, str]]] = {False: [], True: []}
    steps, current = [], []
    best = math.inf
    for number, entry in enumerate(entries, 1):
        if entry.time_ms is None:
            untimed[entry.trial.ok].append((number, entry.setting, entry.outcome))
            continue
        time = round(entry.time_ms * scale, 6)
        timed[entry.final].append((number, time, entry.setting, entry.outcome))
        if time < best:
            steps.append((number, best := time))
        if entry.setting == setting:
            current = [(number, time)]
    if steps:
        steps.append((len(entries), best))
    times = {each.name: each.time_ms for each in scene.ledger.baselines if each.time_ms and steps}
    rivals, ends = baseline_keys(times), (0, max(len(entries), 10))
    size = 8 if len(entries) < 500 else 4

    def build(data: Mapping[str, Columns]) -> Canvas:
        canvas = Canvas(
            data,
            x_axis_label="trial",
            y_axis_label=f"time ({unit})",
            y_axis_type="log" if steps else "linear",
        )
        figure = canvas.figure
        figure.x_range.update(start=0, range_padding=0.04)
        if steps:
            figure.y_range.update(range_padding=0.3, default_span=0.6)
        else:
            figure.y_range = canvas.models.Range1d(0, 1)
        figure.xaxis.ticker.min_interval = 1
        figure.xgrid.visible = False
        figure.yaxis.visible = figure.ygrid.visible = bool(steps)
        canvas.draw("scatter", "room", x="x", y=0, y_range_name="top", size=0, color=None)
        dots, crosses = canvas.dots("right", size=size), canvas.crosses("failed")
        canvas.draw("step", "best", x="x", y="y", mode="after", color=palette.BEST, line_width=2)
        finals = canvas.dots("finals", palette.FINAL)
        canvas.baselines(rivals)
        canvas.ring()
        middle = {"y": 0.5, "y_range_name": "top", "color": palette.BEST}
        checked = canvas.draw("scatter", "checked", x="x", size=size, **middle)
        canvas.inspect(dots, finals, crosses, checked)
        return canvas

    data = {
        "right": table("x y setting outcome", timed[False]),
        "finals": table("x y setting outcome", timed[True]),
        "failed": table("x setting outcome", untimed[False]),
        "checked": table("x setting outcome", untimed[True]),
        "best": table("x y", steps),
        "room": {"x": [0, 10]},  # unseen points, so that the first trials start at the left
        "current": table("x y", current),
    }
    for source, key in rivals.items():
        data[source] = table("x y", ((x, times[key.label] * scale) for x in ends))
    legend = [Key("dot", palette.TRIAL, "trial"), Key("line", palette.BEST, "best so far")]
    legend += [Key("dot", palette.FINAL, "timed again in the finals")] * bool(timed[True])
    legend += [FAILED] * bool(untimed[False])
    legend += [Key("dot", palette.BEST, "right, without a time")] * bool(untimed[True])
    return Chart(
        (unit, size, bool(steps), *rivals), build, data, [*legend, *rivals.values(), CURRENT]
    )
