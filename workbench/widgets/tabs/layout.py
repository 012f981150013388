"""The layouts of the matrix instructions that the setting uses."""

from ...runtime.errors import WorkbenchError
from ..layouts.uses import Use, may_use, uses
from ..layouts.viewer import LayoutWidget
from ..markup import cautions, placeholder
from ..scene import Scene
from ..toolkit import menu, set_visible, tool_row, w
from .tab import Host, Tab


class LayoutTab(Tab):
    title = "Layout"

    @classmethod
    def suits(cls, scene: Scene) -> bool:
        return may_use(scene.spec.plan)

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._call = menu("Call", host.redraw)
        self._calls = tool_row(self._call)
        set_visible(False, self._calls)
        self._note, self._viewer = w.HTML(), LayoutWidget(free=False)
        self.widget = w.VBox([self._calls, self._note, self._viewer])
        self._shown: Use | None = None

    def draw(self, scene: Scene) -> None:
        try:
            scope = scene.spec.scope(scene.config)
            found, problems = uses(scope, scene.problem.device.architecture)
        except WorkbenchError as error:
            found, problems = [], [str(error)]
        by_name = {str(use): use for use in found}
        if tuple(by_name) != self._call.options:
            self._call.options = tuple(by_name)
        set_visible(len(by_name) > 1, self._calls)
        set_visible(bool(found), self._viewer)
        if not found:
            self._note.value = placeholder(
                " ".join(problems) or "This setting uses no matrix instruction."
            )
            return
        self._note.value = cautions(problems)
        self._call.value = self._call.value or next(iter(by_name))
        if (use := by_name[self._call.value]) != self._shown:
            self._shown = use
            self._viewer.show(*use)
