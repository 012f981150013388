"""The progress bar of a running study or sweep, its time left, and Stop."""

from typing import Any
from weakref import WeakKeyDictionary

from markupsafe import escape

from ..api.background import Background, status_of
from . import frontend
from .toolkit import button, set_visible, styled, w

#: What the first press of Stop does to a study, and what the second does.
_HINTS = (
    "End the search. The best so far still go through the finals.",
    "End at once, and store no winner.",
)
#: The work that has been shown, and whether it was told to stop.
_stopping: WeakKeyDictionary[Background[Any], bool] = WeakKeyDictionary()


def _stop(work: Background[Any] | None) -> None:
    if work is not None and work.running:
        work.stop(finals=not _stopping[work])
        _stopping[work] = True


def _interrupted(*_: object) -> None:
    for work in list(_stopping):
        _stop(work)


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
        self.stop = button("Stop", lambda: _stop(self._work))
        frontend.on_idle_interrupt(_interrupted)
        self.draw()

    def start(self, work: Background[Any]) -> None:
        _stopping.setdefault(work, False)
        self._work = work
        self.draw()

    def draw(self) -> None:
        work = self._work
        running = work is not None and work.running
        if work is not None and running:
            self.show(*status_of(work))
        else:
            self._work = None if self._work is work else self._work
        is_stopping = work is not None and running and _stopping[work]
        self.stop.description = "Skip finals" if is_stopping else "Stop"
        self.stop.tooltip = self._hints[is_stopping]
        self.stop.disabled = not running
        set_visible(running, self.widget)
