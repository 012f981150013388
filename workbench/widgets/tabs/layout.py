"""The layouts of the matrix instructions that the configuration uses."""

from collections.abc import Callable

from ...inspection.outcome import Report
from ...inspection.report import inspect
from ...runtime.errors import WorkbenchError
from ...runtime.languages.protocols import PROGRAMS
from ...runtime.values import canonical
from ..layouts.dots import chosen_uses
from ..layouts.uses import Use, may_use, uses
from ..layouts.viewer import LayoutWidget
from ..markup import aside, cautions, placeholder
from ..scene import Scene
from ..toolkit import menu, set_visible, tool_row, w
from .tab import Host, Job, Tab
from .target import scope_on


def _likest(found: list[Use], use: Use, place: int) -> int:
    """Which of these calls stood at `place` under another configuration or target."""
    return max(
        range(len(found)),
        key=lambda at: (
            str(found[at]) == str(use),
            str(found[at]).split()[1:] == str(use).split()[1:] != [],
            -abs(at - place),
        ),
    )


class LayoutTab(Tab):
    title = "Layout"

    @classmethod
    def suits(cls, scene: Scene) -> bool:
        return may_use(scene.spec.plan)

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._call = menu("Call", host.redraw)
        set_visible(False, self._call)
        self._note, self._viewer = w.HTML(), LayoutWidget(free=False)
        self.widget = w.VBox([tool_row(host.target.menu, self._call), self._note, self._viewer])
        self._shown: Use | None = None
        #: The calls in the menu, and where the last `draw` left it.
        self._listed: list[Use] = []
        self._index: int | None = None
        #: The user's choice and its place. It outlasts the configurations that lack that call.
        self._wanted: tuple[Use, int] | None = None
        self._asked = ""
        self._job: Job | None = None
        self._report: Report | None = None

    def draw(self, scene: Scene) -> None:
        target = self.host.target.chosen(scene)
        try:
            if PROGRAMS in scene.spec.plan.language.features:
                found, problems = self._compiled(scene, target)
            else:
                found, problems = uses(scope_on(target, scene), target)
        except WorkbenchError as error:
            found, problems = [], [str(error)]
        index = self._list(found)
        set_visible(bool(found), self._viewer)
        if index is None:
            self._note.value = placeholder(
                " ".join(problems) or "This configuration uses no matrix instruction."
            )
            return
        caption = found[index].caption
        self._note.value = cautions(problems) + (aside(caption) if caption else "")
        if (use := found[index]) != self._shown:
            self._shown = use
            self._viewer.show(use.subject, use.modifiers, use.slabs)
        targets = self.host.target.menu
        self._viewer.drawn_for = {
            targets.model_id: targets.options.index(target),
            self._call.model_id: index,
        }

    def _compiled(self, scene: Scene, target: str) -> tuple[list[Use], list[str]]:
        """Only a build tells. One runs at a time, and its end draws again."""
        spec, timeouts = scene.spec, self.host.explorer.timeouts
        question = canonical([target, spec.point, scene.config])

        def work(closed: Callable[[], bool]) -> None:
            what = spec.definition, target, spec.point, scene.config, timeouts, closed
            self._report = inspect(*what, with_lines=False)

        if question != self._asked and not (self._job and self._job.running):
            self._asked, self._report = question, None
            self._job = Job(self.host, work)
        if question == self._asked and self._report:
            return chosen_uses(self._report)
        error = self._job.error if self._job and question == self._asked else ""
        return [], [error or f"Compiling for {target}…"]

    def _list(self, found: list[Use]) -> int | None:
        """Put these in the menu, and return the place of the one to show."""
        if (chosen := self._call.index) not in (self._index, None):
            self._wanted = self._listed[chosen], chosen
        index = None if not found else _likest(found, *self._wanted) if self._wanted else 0
        if (names := tuple(map(str, found))) != self._call.options:
            with self._call.hold_sync():
                self._call.options = names
                self._call.index = index
        self._listed, self._index = found, index
        set_visible(len(found) > 1, self._call)
        return index
