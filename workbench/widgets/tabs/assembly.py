"""What a compiler makes of the configuration for any NVIDIA or AMD GPU, and its race check."""

from collections.abc import Callable
from dataclasses import replace

from markupsafe import Markup

from ...api.template import definition_of
from ...inspection.outcome import Report
from ...inspection.report import inspect
from ...inspection.targets import RDNA, targets_for
from ...runtime.errors import InputError
from ...runtime.values import canonical
from ...tuning.races import RACE_SECONDS
from ...tuning.races.check import check_races
from ...tuning.races.oclgrind import Oclgrind
from ...tuning.races.outcome import RaceReport
from .. import inspections
from ..linked import Linker
from ..markup import aside, heading, placeholder, scrolling
from ..scene import Scene
from ..toolkit import button, menu, set_visible, styled, tool_row, w
from .tab import Host, Job, Tab

_CHECK = "Check for races"


def _setting(scene: Scene) -> str:
    return canonical([str(scene.problem.device), scene.spec.point, scene.config])


class AssemblyTab(Tab):
    title = "Assembly"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        plan = definition_of(host.explorer.template).plan
        self._button = button(_CHECK, self._press, "Run in Oclgrind, at small sizes")
        self._compiler = styled(w.HTML(), "wb-status")
        self._findings, self._text = w.HTML(), w.HTML()
        self._listing = menu("Show", host.redraw, options=("SASS", "PTX"))
        set_visible(False, self._listing)
        checks = [self._button] * Oclgrind.suits(plan)
        bar = tool_row(host.target.menu, self._listing, *checks, self._compiler)
        self.widget = w.VBox([bar, self._findings, self._text, Linker()])
        self._asked = ""
        self._job: Job | None = None
        self._report: Report | None = None
        #: The configuration that the race check is about. Changing this stops one that is running.
        self._checked = ""
        self._check: Job | None = None
        self._races: dict[str, RaceReport] = {}

    @classmethod
    def suits(cls, scene: Scene) -> bool:
        return bool(targets_for(scene.spec.plan))

    def _press(self) -> None:
        if self._check and self._check.running:
            self._checked = ""
            return
        explorer = self.host.explorer
        scene = explorer.scene()
        spec = scene.spec
        timeouts = replace(explorer.timeouts, run=max(explorer.timeouts.run, RACE_SECONDS))
        self._checked = setting = _setting(scene)
        self._races.pop(setting, None)

        def work(closed: Callable[[], bool]) -> None:
            def unwanted() -> bool:
                """On a CPU device, the next configuration's timing would have to wait for it."""
                return closed() or {self._checked, _setting(explorer.scene())} != {setting}

            self._races[setting] = check_races(
                spec.definition,
                spec.point,
                (),
                scene.config,
                spec.checks,
                timeouts,
                spec.device,
                unwanted,
            )

        self._check = Job(self.host, work)
        self.host.redraw()

    def draw(self, scene: Scene) -> None:
        self._draw_races(scene)
        self._draw_assembly(scene)

    def _draw_races(self, scene: Scene) -> None:
        """A verdict is shown only beside the configuration that it is about."""
        setting, job, shown = _setting(scene), self._check, Markup()
        running = bool(job and job.running)
        self._button.description = "Stop the check" if running else _CHECK
        if report := self._races.get(setting):
            shown = inspections.races(report)
        elif job and setting == self._checked and (running or job.error):
            shown = aside("Running in Oclgrind…" if running else job.error)
        self._findings.value = shown and scrolling(heading("Race check") + shown)

    def _draw_assembly(self, scene: Scene) -> None:
        own, target = scene.spec, self.host.target.chosen(scene)
        question, timeouts = target + _setting(scene), self.host.explorer.timeouts

        def work(closed: Callable[[], bool]) -> None:
            if target in RDNA:
                others = ", ".join(targets_for(own.plan))
                raise InputError(f"{target} has layouts, but no assembly. Choose from: {others}.")
            self._report = inspect(
                own.definition, target, own.point, scene.config, timeouts, closed
            )

        # One build at a time: its end draws again, which starts the newest configuration's.
        if question != self._asked and not (self._job and self._job.running):
            self._asked, self._report = question, None
            self._job = Job(self.host, work)
        report = self._report if question == self._asked else None
        self._compiler.value = aside(report.compiler) if report else ""
        if report:
            set_visible(bool(report.sass), self._listing)
            shown = inspections.inspection(report, own.plan, self._listing.value == "SASS")
        else:
            error = self._job.error if self._job and question == self._asked else ""
            shown = placeholder(error or f"Compiling for {target}…")
        self._text.value = Markup('<div style="margin-top: 10px">{}</div>').format(shown)
