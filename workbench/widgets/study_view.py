"""A study in a notebook: drawn as it runs, and then left as its result."""

import threading
import time
from weakref import WeakKeyDictionary

from ..api.study import Study
from . import frontend, summary
from .headline import headline
from .ledger import Ledger
from .output import Output
from .progress import Progress
from .scene import Scene
from .tabs import STUDY_TABS
from .tabs.deck import Deck
from .toolkit import styled, w

#: The run of a cell in which each study was last shown.
_shown: WeakKeyDictionary[Study, str] = WeakKeyDictionary()


class StudyView:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._ledger = Ledger()
        study.observe(self._ledger.add)
        self._output = Output(lambda: (self._scene(), study.summary()))
        self._progress = Progress()
        self._progress.start(study)
        self._deck = Deck(STUDY_TABS, self._scene)
        self._result = styled(w.HTML(), "wb-result")
        top = [w.HTML(summary.title(self._scene())), self._output.bridge, self._progress.stop]
        self._output.root.children = [
            styled(w.HBox(top), "wb-top", "wb-buttons"),
            styled(w.VBox([self._progress.widget, self._result]), "wb-actions"),
            self._deck.widget,
        ]
        self.draw()
        self._output.display()
        _shown[study] = frontend.execution()

    def _scene(self) -> Scene:
        return Scene.of_study(self._study, self._ledger)

    def draw(self) -> None:
        scene, running = self._scene(), self._study.running
        self._progress.draw()
        self._progress.stop.layout.display = None if running else "none"
        notes = summary.notes([] if running else self._study.summary())
        self._result.value = notes if scene.pending else headline(scene) + notes
        self._deck.refresh()
        self._output.refresh()

    def finish(self) -> None:
        self.draw()
        self._deck.wait()
        self._output.finish()
        self._output.bridge.winners += 1

    def follow(self) -> None:
        while self._study.running:
            self.draw()
            time.sleep(0.1)
        self.finish()


def watch(study: Study) -> None:
    """Wait for the study. Nothing here needs an answer from the browser, so a busy cell will do."""
    try:
        view = StudyView(study)
    except BaseException:  # such as an interrupt, after which nobody would hold the study
        study.stop(finals=False)
        raise
    try:
        study.wait(view.draw)
    finally:
        view.finish()


def show(study: Study) -> None:
    """Show the study, unless this cell just has: one that ends in `problem.tune()` would twice."""
    if _shown.get(study) == frontend.execution():
        return
    running, view = study.running, StudyView(study)
    if running:
        threading.Thread(target=view.follow, name="workbench-view", daemon=True).start()
