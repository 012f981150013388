"""What NVRTC makes of the setting, for any of NVIDIA's cards."""

from collections.abc import Callable

from markupsafe import Markup

from ...inspection.report import Report, inspect
from ...inspection.targets import TARGETS, target_of
from ...runtime.values import canonical
from ...tuning.processes.worker import Limits
from .. import listings
from ..scene import Scene
from ..toolkit import styled, w
from .tab import Host, Job, Tab, placeholder


class AssemblyTab(Tab):
    title = "Assembly"

    @classmethod
    def suits(cls, scene: Scene) -> bool:
        return "cuda" in scene.problem.template._definition.plan.backends

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        usual = target_of(host.explorer.position.device) or "sm_90"
        self._target = w.Dropdown(options=TARGETS, value=usual, description="Target")
        self._target.observe(lambda _: host.redraw(), "value")
        self._text = w.HTML()
        self.widget = w.VBox([styled(w.HBox([self._target]), "wb-buttons", "wb-tools"), self._text])
        self._asked = ""
        self._job: Job | None = None
        self._report: Report | None = None

    def draw(self, scene: Scene) -> None:
        own, target = scene.problem._evaluator, self._target.value
        question = canonical([target, own.point, scene.config])

        def work(closed: Callable[[], bool]) -> None:
            self._report = inspect(
                own.definition, target, own.point, scene.config, Limits(), closed
            )

        # One build at a time: its end draws again, and so starts the next for the newest setting.
        if question != self._asked and not (self._job and self._job.running):
            self._asked, self._job = question, Job(self.host, work)
        if self._job and self._job.error:
            self._text.value = placeholder(self._job.error)
        elif self._report is None or (self._job and self._job.running):
            self._text.value = placeholder(f"Compiling for {target}…")
        else:
            self._text.value = Markup('<div class="wb-scroll">{}</div>').format(
                listings.inspection(self._report)
            )
