"""Rate against size. Each size needs arrays of its own, so a sweep waits to be asked for."""

from collections.abc import Callable

from markupsafe import escape

from ...api.problem import runner_of
from ...api.template import definition_of
from ...runtime.errors import WorkbenchError
from ...runtime.values import Value
from ..charts.chart import RATES, Chart
from ..charts.sizes import sizes
from ..history import Place
from ..ledger import Ledger
from ..position import Position, knobs_among
from ..scene import Scene
from ..toolkit import button, menu, styled, w
from .tab import ChartTab, Host, Job

_FACTORS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2)


def around(size: Value) -> list[Value]:
    if isinstance(size, int):
        return sorted({max(int(size * factor), 1) for factor in _FACTORS})
    return sorted({float(size) * factor for factor in _FACTORS})


class SizesTab(ChartTab):
    title = "Sizes"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        explorer = host.explorer
        plan = definition_of(explorer.template).plan
        free = [name for name in plan.names("size") if name not in explorer.fixed_sizes]
        self._size = menu("Vary", host.redraw, options=free)
        self._unit = menu("Show", host.redraw, options=list(RATES)[: 1 + bool(plan.of("flops"))])
        self._button = button("Measure", self._start, "From 1/32 of this size to twice it")
        self._status = styled(w.HTML(), "wb-status")
        self._note = ""
        self._job: Job | None = None
        self.tools.children = [self._size, self._unit, self._button, self._status]

    @classmethod
    def suits(cls, scene: Scene) -> bool:
        return bool(scene.problem.sizes)

    def _start(self) -> None:
        explorer, name = self.host.explorer, self._size.value
        scene, (device, values) = explorer.scene(), explorer.position
        # Sizes whose defaults follow this one stay put too, as the caption says.
        position = Position(device, values | scene.problem.sizes)

        def sweep(closed: Callable[[], bool]) -> None:
            problems = ""
            for size in around(scene.problem.sizes[name]):
                self._note = f"Measuring {name}={size}…"
                self.host.redraw()
                try:
                    problem = explorer.problem_at(Position(device, position.values | {name: size}))
                    own = runner_of(problem).spec.complete(
                        knobs_among(problem.template, scene.config)
                    )
                    for config in (own, problem.default):
                        trial = explorer.measure(problem, config, closed, closed)
                    if trial.fingerprint:
                        explorer.measure_baselines(problem, trial.config).result()
                except WorkbenchError as error:
                    problems = problems or f"At {name}={size}: {error}"
            self._note = problems

        self._job = Job(self.host, sweep)

    def _ledgers(self, scene: Scene, name: str) -> list[tuple[Value, Ledger]]:
        """Those of every problem seen that differs from this one in `name` alone."""
        here, found = Place.of(scene.problem), []
        for place, ledger in self.host.explorer.ledgers.copy().items():
            size = dict(place.sizes).get(name)
            if size and place == here.resized(name, size):
                found.append((size, ledger))
        return sorted(found, key=lambda pair: pair[0])

    def chart(self, scene: Scene) -> Chart | str:
        name, job = self._size.value, self._job
        self._button.disabled = name not in scene.problem.sizes or bool(job and job.running)
        self._status.value = escape((job and job.error) or self._note)
        if name is None:
            return "The shapes of your own arrays settle every size."
        if len(ledgers := self._ledgers(scene, name)) < 2:
            return f"Press Measure to time this configuration and the default as {name} varies."
        return sizes(scene, name, self._unit.value, ledgers)
