"""Each problem of a sweep: its winner, and its default for comparison."""

from collections.abc import Mapping

from ..api.sweeps.results import Result
from ..runtime.devices import Device
from ..runtime.values import describe
from . import palette
from .charts.chart import FAILED, RATES, Canvas, Chart, Columns, Key, baseline_keys, table

#: The axis that spreads problems out when several sizes vary.
TRAFFIC = "bytes moved"


class Rows:
    """What is drawn of one device's results. Each is put into words only once."""

    def __init__(self, device: Device, across: str, unit: str) -> None:
        self.choices = device, across, unit
        #: How many results it has been given, and how many of those were the device's.
        self.seen = self.count = 0
        self.winners: list[tuple[float, float, str, str]] = []
        self.defaults: list[tuple[float, float, float]] = []
        self.baselines: dict[str, list[tuple[float, float, str, str]]] = {}
        self.failed: list[tuple[float, str, str]] = []

    def add(self, result: Result) -> None:
        (device, across, unit), best = self.choices, result.best
        self.seen += 1
        if result.device != device:
            return
        self.count += 1
        x = (best and best.bytes) if across == TRAFFIC else result.sizes.get(across)
        if not isinstance(x, (int, float)) or x <= 0:
            return
        if best is None:
            if result.state == "failed":
                self.failed.append((x, str(result.point), result.message[:300]))
        elif rate := getattr(best, RATES[unit]):
            gain = f", {result.speedup:.2f}× the default" if result.speedup else ""
            outcome = f"{describe(best.config)}: {best.outcome().removeprefix('ok: ')}{gain}"
            self.winners.append((x, rate, str(result.point), outcome))
            self.defaults += [(x, rate / result.speedup, rate)] if result.speedup else []
            for each in result.baselines:
                if own := getattr(each.trial, RATES[unit]):
                    row = x, own, str(result.point), each.beside(best)
                    self.baselines.setdefault(each.name, []).append(row)


def sweep_chart(rows: Rows) -> Chart:
    _, across, unit = rows.choices
    rivals = {s: key._replace(shape="dot") for s, key in baseline_keys(rows.baselines).items()}
    size = 8 if rows.count < 200 else 5

    def build(data: Mapping[str, Columns]) -> Canvas:
        canvas = Canvas(data, x_axis_type="log", x_axis_label=across, y_axis_label=unit)
        figure, models = canvas.figure, canvas.models
        figure.y_range.update(start=0, range_padding=0.25)
        figure.x_range.update(default_span=1)
        figure.xaxis.ticker = models.LogTicker(base=2, num_minor_ticks=0, desired_num_ticks=8)
        figure.xgrid.visible = False
        if across == TRAFFIC:
            figure.xaxis.formatter = models.NumeralTickFormatter(format="0 b")
        ends = {"x0": "x", "x1": "x", "y0": "y", "y1": "top"}
        canvas.draw("segment", "defaults", color=palette.QUIET, line_alpha=0.4, **ends)
        canvas.dots("defaults", palette.QUIET, size - 2)
        others = [canvas.dots(source, key.colour, size - 2) for source, key in rivals.items()]
        canvas.inspect(
            canvas.dots("winners", palette.BEST, size), *others, canvas.crosses("failed")
        )
        return canvas

    data = {
        "winners": table("x y setting outcome", rows.winners),
        "defaults": table("x y top", rows.defaults),
        "failed": table("x setting outcome", rows.failed),
    }
    legend = [Key("dot", palette.BEST, "winner"), Key("dot", palette.QUIET, "default")]
    for source, key in rivals.items():
        data[source] = table("x y setting outcome", rows.baselines[key.label])
    legend += [*rivals.values(), *[FAILED] * bool(rows.failed)]
    return Chart((across, unit, size, *rivals), build, data, legend)
