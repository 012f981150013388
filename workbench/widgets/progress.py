"""A running study's progress bar, its time left, and Stop."""

from markupsafe import escape

from ..api.background import status_of
from ..api.study import Study
from .toolkit import styled, w


class Progress:
    def __init__(self) -> None:
        self._study: Study | None = None
        self._stopping = False
        self.stop = w.Button(description="Stop", disabled=True)
        self.stop.on_click(lambda _: self._stop())
        self._bar = w.FloatProgress(max=1.0)
        self._status = styled(w.HTML(), "wb-status")
        self.widget = styled(w.HBox([self._bar, self._status]), "wb-progress")
        self.widget.layout.display = "none"

    def start(self, study: Study) -> None:
        self._study, self._stopping = study, False
        self.stop.description = "Stop"
        self.stop.tooltip = "End the search. The best so far still go through the finals."
        self.draw()

    def _stop(self) -> None:
        if self._study is not None and self._study.running:
            self._study.stop(finals=not self._stopping)
            self._stopping = True
            self.stop.description = "Skip finals"
            self.stop.tooltip = "End at once, and store no winner."

    def draw(self) -> None:
        study = self._study
        running = study is not None and study.running
        if study is not None and running:
            self._bar.value, status = status_of(study)
            self._status.value = escape(status)
        else:
            self._study = None if self._study is study else self._study
            self.stop.description = "Stop"
        self.stop.disabled = not running
        self.widget.layout.display = None if running else "none"
