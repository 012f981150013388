"""The progress bar of a running study or sweep, its time left, and Stop."""

from typing import Any

from markupsafe import escape

from ..api.background import Background, status_of
from .toolkit import button, set_visible, styled, w

#: What the first press of Stop does to a study, and what the second does.
_HINTS = (
    "End the search. The best so far still go through the finals.",
    "End at once, and store no winner.",
)


class Bar:
    def __init__(self) -> None:
        self._bar = w.FloatProgress(max=1.0)
        self._status = styled(w.HTML(), "wb-status")
        self.widget = styled(w.HBox([self._bar, self._status]), "wb-progress")

    def show(self, share: float, status: str) -> None:
        self._bar.value, self._status.value = share, escape(status)


class Progress(Bar):
    def __init__(self, hints: tuple[str, str] = _HINTS) -> None:
        super().__init__()
        self._hints = hints
        self._work: Background[Any] | None = None
        self._stopping = False
        self.stop = button("Stop", self._stop)
        self.draw()

    def start(self, work: Background[Any]) -> None:
        self._work, self._stopping = work, False
        self.stop.description, self.stop.tooltip = "Stop", self._hints[0]
        self.draw()

    def _stop(self) -> None:
        if self._work is not None and self._work.running:
            self._work.stop(finals=not self._stopping)
            self._stopping = True
            self.stop.description, self.stop.tooltip = "Skip finals", self._hints[1]

    def draw(self) -> None:
        work = self._work
        running = work is not None and work.running
        if work is not None and running:
            self.show(*status_of(work))
        else:
            self._work = None if self._work is work else self._work
            self.stop.description = "Stop"
        self.stop.disabled = not running
        set_visible(running, self.widget)
