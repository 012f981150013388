"""Three looks at the trials of one problem."""

from ..charts.chart import Chart
from ..charts.effects import by_influence, effects
from ..charts.heat_map import heat_map
from ..charts.trials import trials
from ..scene import Scene
from ..toolkit import w
from .tab import ChartTab, Host


def _choices(scene: Scene) -> list[str]:
    return [name for name, values in scene.problem.template.knobs.items() if len(values) > 1]


class TrialsTab(ChartTab):
    title = "Trials"

    def chart(self, scene: Scene) -> Chart:
        return trials(scene)


class HeatMapTab(ChartTab):
    title = "Heat map"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._axes = [w.Dropdown(description="Across"), w.Dropdown(description="Up")]
        self.tools.children = self._axes

    @classmethod
    def suits(cls, scene: Scene) -> bool:
        return len(_choices(scene)) >= 2

    def chart(self, scene: Scene) -> Chart | str:
        if not self._axes[0].options:
            ranked = dict.fromkeys([*by_influence(scene), *_choices(scene)])
            for axis, name in zip(self._axes, ranked, strict=False):
                axis.options = _choices(scene)
                axis.value = name
                axis.observe(self._chosen, "value")
        across, up = (axis.value for axis in self._axes)
        return heat_map(scene, across, up) if across != up else "Choose two knobs."

    def _chosen(self, change: dict[str, object]) -> None:
        for axis in self._axes:
            if axis is not change["owner"] and axis.value == change["new"]:
                axis.value = change["old"]
        self.host.redraw()


class EffectsTab(ChartTab):
    title = "Knobs"

    @classmethod
    def suits(cls, scene: Scene) -> bool:
        return bool(_choices(scene))

    def chart(self, scene: Scene) -> Chart | str:
        if not any(entry.time_ms for entry in scene.ledger.entries):
            return "No trial has a time so far."
        return effects(scene)
