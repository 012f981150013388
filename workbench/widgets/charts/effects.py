"""For each value of each knob, the times of the trials that had it."""

from collections import defaultdict
from collections.abc import Mapping

from ...runtime.values import Value
from ...tuning.trial import duration
from .. import palette
from ..ledger import Entry
from ..scene import Scene
from .chart import CURRENT, Canvas, Chart, Columns, Key, table, unit_for
from .heat_map import shown_values

_LEGEND = (
    Key("dot", palette.BEST, "best with this value"),
    Key("bar", palette.TRIAL, "middle half of its trials"),
    CURRENT,
)


def _by_value(scene: Scene) -> dict[str, dict[Value, list[Entry]]]:
    """The right trials under each knob's values, the fastest first."""
    groups: dict[str, dict[Value, list[Entry]]] = {
        name: defaultdict(list) for name, values in scene.knobs.items() if len(values) > 1
    }
    for entry in scene.ledger.ranked:
        for name, group in groups.items():
            group[entry.trial.config[name]].append(entry)
    return groups


def _swing(group: Mapping[Value, list[Entry]]) -> float:
    bests = [entries[0].time_ms or 0 for entries in group.values()]
    return max(bests) / min(bests) if bests else 1.0


def by_influence(scene: Scene) -> list[str]:
    """The knobs that have a choice, by how far apart their values' best times lie."""
    groups = _by_value(scene)
    return sorted(groups, key=lambda name: -_swing(groups[name]))


def effects(scene: Scene) -> Chart:
    groups = _by_value(scene)
    unit, scale = unit_for(next((e.time_ms for e in scene.ledger.entries if e.time_ms), None))
    factors, rows, current = [], [], []
    for name, group in groups.items():
        for value in shown_values(scene.knobs[name], {*group, scene.config[name]}):
            factors.append(x := (name, str(value)))
            if not (entries := group.get(value)):
                continue
            last = len(entries) - 1
            best, low, middle, high = (
                entries[round(last * share)].time_ms or 0 for share in (0, 0.25, 0.5, 0.75)
            )
            outcome = f"best {duration(best)}, median {duration(middle)} of {len(entries):,}"
            rows.append((x, best * scale, low * scale, high * scale, entries[0].setting, outcome))
            if value == scene.config[name]:
                current.append((x, best * scale))

    def build(data: Mapping[str, Columns]) -> Canvas:
        from bokeh.models import FactorRange

        canvas = Canvas(
            data,
            zoom=False,
            x_range=FactorRange(factors=factors, group_padding=1.0),
            y_axis_type="log",
            y_axis_label=f"time ({unit})",
        )
        figure = canvas.figure
        figure.y_range.update(range_padding=0.2, default_span=0.6)
        figure.xgrid.visible = False
        figure.xaxis[0].update(separator_line_alpha=0, group_text_font_size="12px")
        if sum(len(label) + 1 for _, label in factors) > 90:
            figure.xaxis.major_label_orientation = "vertical"
        canvas.draw(
            "vbar",
            "values",
            x="x",
            bottom="low",
            top="high",
            width=0.5,
            color=palette.TRIAL,
            fill_alpha=0.35,
            line_alpha=0.6,
        )
        canvas.inspect(canvas.draw("scatter", "values", x="x", y="y", size=9, color=palette.BEST))
        canvas.ring()
        return canvas

    swings = sorted(((_swing(group), name) for name, group in groups.items()), reverse=True)
    ranking = ", ".join(f"{name} {swing:.2f}×" for swing, name in swings[:4] if swing > 1)
    data = {"values": table("x y low high setting outcome", rows), "current": table("x y", current)}
    caption = ranking and f"Worst value against best: {ranking}."
    return Chart((unit, *factors), build, data, _LEGEND, caption)
