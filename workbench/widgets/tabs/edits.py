"""Whether a change to the source helped, and what the change was."""

from .. import listings, markup
from ..charts.chart import Chart
from ..charts.edits import edits
from ..history import Edit
from ..scene import Scene
from ..toolkit import menu, set_visible, w
from .tab import ChartTab, Host


class EditsTab(ChartTab):
    title = "Edits"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._since = menu("Changes since", host.redraw)
        self._changes = w.HTML()
        self._compared: str | None = None
        self.widget.children = [*self.widget.children[1:], self.tools, self._changes]
        self.tools.children = [self._since]

    def chart(self, scene: Scene) -> Chart | str:
        set_visible(bool(scene.edits), self.tools, self._changes)
        if not scene.edits:
            return "Change the source and run it again, to see here whether that helped."
        self._compare(scene)
        return edits(scene)

    def _compare(self, scene: Scene) -> None:
        by_hash = {edit.hash: edit for edit in reversed(scene.edits)}
        options = tuple((_label(edit), edit.hash) for edit in by_hash.values())
        if tuple(self._since.options) != options:
            self._since.options = options
            self._since.index = 0
        if self._since.value != self._compared and (edit := by_hash.get(self._since.value)):
            self._compared = edit.hash
            changes = listings.difference(edit.text, scene.problem.template.text)
            self._changes.value = markup.scrolling(changes)


def _label(edit: Edit) -> str:
    return f"{edit.hash[:8]}, {edit.when.astimezone():%d %b %H:%M}"
