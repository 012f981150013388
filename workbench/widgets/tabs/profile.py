"""Why the configuration is slow. A profile takes seconds, so it waits to be asked for."""

from collections.abc import Callable

from ...inspection.profiling.gathering import Profiler
from ...inspection.targets import RDNA, target_of, targets_for
from ...runtime.errors import InputError
from ...runtime.values import Values
from .. import profiles
from ..markup import placeholder, scrolling
from ..scene import Scene
from ..toolkit import button, menu, tool_row, w
from .tab import Host, Job, Tab

_RIVALS = ("nothing", "the default", "the fastest tried")


class ProfileTab(Tab):
    title = "Profile"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._button = button(
            "Profile", self._start, "Read the machine code and the GPU's counters"
        )
        self._against = menu("Against", host.redraw, options=_RIVALS)
        self._text = w.HTML()
        self.widget = w.VBox([tool_row(self._button, host.target.menu, self._against), self._text])
        self._job: Job | None = None
        self._drawn: object = None

    @classmethod
    def suits(cls, scene: Scene) -> bool:
        return bool(targets_for(scene.spec.plan))

    def _rival(self, scene: Scene) -> Values | None:
        fastest = next((entry.trial.config for entry in scene.ledger.ranked), None)
        return (None, scene.problem.default, fastest)[_RIVALS.index(self._against.value)]

    def _start(self) -> None:
        explorer = self.host.explorer
        scene = explorer.scene()
        spec, target, rival = scene.spec, self.host.target.chosen(scene), self._rival(scene)

        def work(closed: Callable[[], bool]) -> None:
            if target in RDNA:
                raise InputError(f"{target} has layouts, but no machine code. Choose another.")
            is_here = target == target_of(spec.device)
            runner = explorer.runner(scene.problem, closed) if is_here else None
            where = None if is_here else target, runner
            profiler = Profiler(spec.definition, spec.point, *where, explorer.timeouts, closed)
            trials = [entry.trial for entry in scene.ledger.standing]
            scene.ledger.profile = scene.config, profiler.profile(scene.config, rival, trials)
            explorer.announce()

        self._job = Job(self.host, work)
        self.host.redraw()

    def draw(self, scene: Scene) -> None:
        job, target = self._job, self.host.target.chosen(scene)
        self._button.disabled = running = bool(job and job.running)
        profile = scene.profile if scene.profile and scene.profile.target == target else None
        said = "Profiling…" if running else job.error if job else ""
        if (said or profile) is not self._drawn or not profile:  # a report is megabytes of HTML
            self._drawn = said or profile
            self._text.value = (
                scrolling(profiles.as_html(profile, scene.spec.plan))
                if profile and not said
                else placeholder(said or "Press Profile to see what holds this configuration back.")
            )
