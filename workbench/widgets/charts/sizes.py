"""A configuration's rate as one size of the problem grows."""

from collections.abc import Mapping, Sequence

from ...runtime.values import Value, describe
from ...tuning.trial import Trial, duration, rate
from .. import palette
from ..ledger import Ledger
from ..scene import Scene
from .chart import CURRENT, FAILED, RATES, Canvas, Chart, Columns, Key, baseline_keys, table

_LEGEND = (
    Key("line", palette.CURRENT, CURRENT.label),
    Key("line", palette.TRIAL, "default"),
    Key("dot", palette.BEST, "best tried"),
)


def sizes(scene: Scene, name: str, unit: str, ledgers: Sequence[tuple[Value, Ledger]]) -> Chart:
    """`ledgers` are those of the problems that differ from the scene's in the size `name` alone."""
    rows: dict[str, list[tuple[object, ...]]] = {"own": [], "default": [], "best": []}
    failed = []
    rivals = baseline_keys(b.name for _, ledger in ledgers for b in ledger.baselines if b.time_ms)
    rows |= {source: [] for source in rivals}
    for size, ledger in ledgers:
        found: dict[str, Trial | None] = {
            "own": ledger.latest(scene.config),
            "default": ledger.latest(scene.problem.default),
            "best": next((entry.trial for entry in ledger.ranked), None),
        }
        found |= {f"baseline {each.name}": each.trial for each in ledger.baselines}
        for series, trial in found.items():
            if trial is None:
                continue
            setting = describe({name: size} | trial.config)
            if trial.time_ms and (value := getattr(trial, RATES[unit])):
                outcome = f"{rate(value)} {unit}, {duration(trial.time_ms)}"
                rows[series].append((size, value, setting, outcome))
            elif series == "own" and not trial.ok:
                failed.append((size, setting, trial.outcome()[:160]))

    def build(data: Mapping[str, Columns]) -> Canvas:
        canvas = Canvas(data, x_axis_type="log", x_axis_label=name, y_axis_label=unit)
        canvas.figure.xaxis.ticker = canvas.models.FixedTicker(ticks=[size for size, _ in ledgers])
        canvas.figure.xaxis.formatter = canvas.models.PrintfTickFormatter(format="%.15g")
        canvas.figure.y_range.update(start=0, range_padding=0.2)
        best = canvas.dots("best", palette.BEST, size=13)
        for series, colour in (("default", palette.TRIAL), ("own", palette.CURRENT)):
            canvas.draw("line", series, x="x", y="y", color=colour, line_width=2)
        canvas.baselines(rivals)
        own, default = canvas.dots("own", palette.CURRENT), canvas.dots("default", size=5)
        others = (canvas.dots(source, key.colour, 5) for source, key in rivals.items())
        canvas.inspect(own, default, best, *others, canvas.crosses("failed"))
        return canvas

    data = {series: table("x y setting outcome", found) for series, found in rows.items()}
    data["failed"] = table("x setting outcome", failed)
    others = describe({n: value for n, value in scene.problem.sizes.items() if n != name})
    key = (name, unit, *rivals, *(size for size, _ in ledgers))
    return Chart(
        key,
        build,
        data,
        [*_LEGEND, *rivals.values(), *[FAILED] * bool(failed)],
        others and f"At {others}.",
    )
