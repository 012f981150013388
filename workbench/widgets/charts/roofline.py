"""A problem's trials under the device's two ceilings."""

from collections.abc import Mapping

from ...runtime.values import describe
from ...tuning.trial import Trial, rate
from .. import palette
from ..ceilings import Ceilings
from ..scene import Scene
from .chart import CURRENT, Canvas, Chart, Columns, Key, baseline_keys, table

#: Trials of one problem mostly lie on one upright line, where more would add nothing.
_MOST_POINTS = 200
_LEGEND = (Key("line", palette.QUIET, "measured"), Key("dot", palette.TRIAL, "trial"), CURRENT)


def _point(trial: Trial | None) -> tuple[float, float] | None:
    if trial and trial.flops and trial.bytes and trial.gflop_per_s:
        return trial.flops / trial.bytes, trial.gflop_per_s
    return None


def roofline(scene: Scene, ceilings: Ceilings) -> Chart:
    ranked = scene.ledger.ranked
    setting, rows, current = describe(scene.config), [], []
    for rank, entry in enumerate(ranked):
        wanted = entry.setting == setting or rank % (len(ranked) // _MOST_POINTS + 1) == 0
        if wanted and (point := _point(entry.trial)):
            share = point[1] / ceilings.limit(point[0])
            rows.append(
                (*point, entry.setting, f"{rate(point[1])} GFLOP/s, {share:.0%} of the roof")
            )
            current += [point] * (entry.setting == setting)
    ridge = ceilings.gflop_per_s / ceilings.gb_per_s
    reach = [ridge / 4, ridge * 2, *(row[0] for row in rows)]
    corners = (min(reach) / 4, ridge, max(reach) * 4)
    slope = (corners[0] * ridge) ** 0.5
    labels = [
        (slope, ceilings.limit(slope), f"memory: {rate(ceilings.gb_per_s)} GB/s"),
        (
            corners[2],
            ceilings.gflop_per_s,
            f"{ceilings.unit}: {rate(ceilings.gflop_per_s)} GFLOP/s",
        ),
    ]
    rates = {b.name: point[1] for b in scene.ledger.baselines if (point := _point(b.trial))}
    rivals = baseline_keys(rates)

    def build(data: Mapping[str, Columns]) -> Canvas:
        canvas = Canvas(
            data,
            x_axis_type="log",
            y_axis_type="log",
            x_axis_label="operations per byte",
            y_axis_label="GFLOP/s",
        )
        canvas.figure.x_range.range_padding = 0
        canvas.figure.y_range.range_padding = 0.25
        canvas.draw("line", "roof", x="x", y="y", color=palette.QUIET, line_width=2)
        canvas.label("labels", anchor="bottom_right", x_offset=-6, y_offset=-4)
        canvas.inspect(canvas.dots("trials"))
        canvas.baselines(rivals)
        canvas.ring()
        return canvas

    caption = ""
    if point := _point(scene.trial):
        bound = "memory" if point[0] < ridge else f"{ceilings.unit} arithmetic"
        share = point[1] / ceilings.limit(point[0])
        caption = f"This configuration reaches {share:.0%} of what {bound} allows."
    data = {
        "roof": table("x y", ((x, ceilings.limit(x)) for x in corners)),
        "labels": table("x y text", labels),
        "trials": table("x y setting outcome", rows),
        "current": table("x y", current),
    }
    for source, key in rivals.items():
        data[source] = table("x y", ((x, rates[key.label]) for x in corners[::2]))
    return Chart(("roofline", *rivals), build, data, [*_LEGEND, *rivals.values()], caption)
