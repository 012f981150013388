"""What the configuration writes, beside what is expected, and what its wrong elements share."""

from collections.abc import Callable, Iterator

import numpy as np
from markupsafe import Markup

from ...runtime.values import canonical, counted
from ...tuning.checking.fields import Arrays
from ...tuning.written import Written, compared
from .. import markup
from ..outputs.likeness import likeness
from ..outputs.places import whereabouts
from ..outputs.viewer import OutputViewer
from ..scene import Scene
from ..toolkit import menu, set_visible, styled, tool_row, w
from .tab import Host, Job, Tab


def findings(buffer: Written, inputs: Arrays) -> list[str]:
    _, got, expected, wrong, after = buffer
    when = [f"This is its state after launch {after}. A later one writes it again."] * bool(after)
    if expected is None or wrong is None:
        return ["Nothing is expected of it. An expect line for it would be checked.", *when]
    if not (count := int(np.count_nonzero(wrong))):
        return [f"All of its {counted(got.size, 'element')} are right.", *when]
    tally = f"{count:,} of {counted(got.size, 'element')} {'is' if count == 1 else 'are'} wrong."
    common = whereabouts(wrong, count), likeness(got, expected, wrong, count, inputs)
    return [tally, *filter(None, common), *when]


def _real_parts(name: str, buffer: Written) -> Iterator[tuple[str, Written]]:
    if buffer.got.dtype.kind != "c":
        yield name, buffer
        return
    for part in ("real", "imag"):
        got, expected = getattr(buffer.got, part), getattr(buffer.expected, part, None)
        yield f"{name}.{part}", buffer._replace(got=got, expected=expected)


class OutputTab(Tab):
    title = "Output"

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._menu = menu("Buffer", self._chosen)
        self._status, self._notes = styled(w.HTML(), "wb-status"), styled(w.HTML(), "wb-findings")
        self._viewer = OutputViewer()
        self._tools = tool_row(self._menu, self._status)
        self.widget = w.VBox([self._tools, self._notes, self._viewer])
        self._asked: object = None
        self._job: Job | None = None
        #: By name, each with what is to be said of it.
        self._buffers: dict[str, tuple[Written, list[str]]] = {}
        self._shown: Written | None = None
        self._is_filling = self._was_chosen = False

    def _chosen(self) -> None:
        self._was_chosen |= not self._is_filling
        self.host.redraw()

    def _start(self, scene: Scene) -> None:
        def work(closed: Callable[[], bool]) -> None:
            runner = self.host.explorer.runner(scene.problem, closed)
            written, inputs = runner.call(compared, scene.config)
            self._buffers = {
                name: (part, said)
                for path, buffer in written.items()
                for said in [findings(buffer, inputs)]
                for name, part in _real_parts(path, buffer)
            }

        self.hidden()
        self._job = Job(self.host, work)

    def hidden(self) -> None:
        self._asked, self._buffers, self._shown = None, {}, None
        self._viewer.show("", None)

    def draw(self, scene: Scene) -> None:
        trial, job = scene.trial, self._job
        is_busy = bool(job and job.running)
        if trial is None or trial.status not in ("ok", "wrong"):
            return self._without(
                "" if scene.pending else "This configuration has written nothing to show."
            )
        question = scene.ledger, canonical(scene.config)
        # One run at a time: its end draws again, which starts the newest configuration's.
        if question != self._asked and not is_busy:
            self._start(scene)
            self._asked, is_busy = question, True
        if is_busy or (job and job.error):
            return self._without("" if is_busy or not job else job.error)
        self._status.value = ""
        buffer, said = self._buffers[name := self._fill_menu()]
        wrongs = (each.wrong for each, _ in self._buffers.values())
        if not trial.ok and not any(wrong is not None and wrong.any() for wrong in wrongs):
            said = [*said, "This run, on the ordinary inputs, doesn't show the verdict's fault."]
        self._notes.value = markup.notes([" ".join(said)])
        set_visible(True, self._tools, self._viewer)
        if buffer is not self._shown:
            self._shown = buffer
            self._viewer.show(name, buffer)
        self.widget.remove_class("wb-stale")

    def _without(self, reason: str) -> None:
        """With no reason, a result is on its way, and the old one stays until then, dimmed."""
        if reason or not self._viewer.view:
            set_visible(False, self._tools, self._viewer)
            self._notes.value = markup.placeholder(reason or "Running it…")
            self.widget.remove_class("wb-stale")
        else:
            self._status.value = Markup("Running it…")
            self.widget.add_class("wb-stale")

    def _fill_menu(self) -> str:
        """Until the user chooses, it opens on the first wrong buffer, or on the last written."""
        buffers = {name: buffer for name, (buffer, _) in self._buffers.items()}
        wrong = [name for name, b in buffers.items() if b.wrong is not None and b.wrong.any()]
        kept = [self._menu.value] * (self._was_chosen and self._menu.value in buffers)
        options = tuple(
            (f"{name} ({buffer.role}{', wrong' * (name in wrong)})", name)
            for name, buffer in buffers.items()
        )
        self._is_filling = True
        try:
            if options != self._menu.options:
                self._menu.options = options
            self._menu.value = name = [*kept, *wrong, *reversed(buffers)][0]
        finally:
            self._is_filling = False
        return str(name)
