"""A study in a notebook: drawn as it runs, and then left as its result."""

import threading
import time
from dataclasses import replace
from weakref import WeakKeyDictionary

from ..api.problem import Problem
from ..api.study import Study
from ..tuning.checking.expectation import CheckSettings
from ..tuning.evaluator import Evaluator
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


def _without_arrays(problem: Problem) -> Problem:
    """Outputs outlive their studies, and a loop of studies must not keep all their inputs."""
    own = problem._evaluator
    return Problem(
        problem.template,
        Evaluator(own.definition, own.point, own.device, CheckSettings(), own.cache),
    )


class StudyView:
    """It is handed the study for each drawing, and keeps only what it drew."""

    def __init__(self, study: Study) -> None:
        self._problem = _without_arrays(study.problem)
        self._ledger = Ledger()
        study.observe(self._ledger.add)
        self._read(study)
        self._output = Output(lambda: (self._scene, self._lines))
        self._progress = Progress()
        self._progress.start(study)
        self._deck = Deck(STUDY_TABS, lambda: self._scene)
        self._result = styled(w.HTML(), "wb-result")
        top = [w.HTML(summary.title(self._scene)), self._output.bridge, self._progress.stop]
        self._output.root.children = [
            styled(w.HBox(top), "wb-top", "wb-buttons"),
            styled(w.VBox([self._progress.widget, self._result]), "wb-actions"),
            self._deck.widget,
        ]
        self.draw(study)
        frontend.vacate()
        frontend.occupy(self._close)
        self._output.display()
        _shown[study] = frontend.execution()

    def _read(self, study: Study) -> None:
        self._scene = replace(Scene.of_study(study, self._ledger), problem=self._problem)
        self._lines = study.summary()

    def _close(self) -> None:
        self._deck.close()
        self._output.close()

    def draw(self, study: Study) -> None:
        running = study.running
        self._read(study)
        self._progress.draw()
        self._progress.stop.layout.display = None if running else "none"
        notes = summary.notes([] if running else self._lines)
        self._result.value = notes if self._scene.pending else headline(self._scene) + notes
        self._deck.refresh()
        self._output.refresh()

    def finish(self, study: Study) -> None:
        self.draw(study)
        self._deck.wait()
        self._output.finish()
        self._output.bridge.winners += 1

    def follow(self, study: Study) -> None:
        while study.running:
            self.draw(study)
            time.sleep(0.1)
        self.finish(study)


def watch(study: Study) -> None:
    """Wait for the study. Nothing here needs an answer from the browser, so a busy cell will do."""
    try:
        view = StudyView(study)
    except BaseException:  # such as an interrupt, after which nobody would hold the study
        study.stop(finals=False)
        raise
    try:
        study.wait(tick=lambda: view.draw(study))
    finally:
        view.finish(study)


def show(study: Study) -> None:
    """Show the study, unless this cell just has: one that ends in `problem.tune()` would twice."""
    if _shown.get(study) == frontend.execution():
        return
    running, view = study.running, StudyView(study)
    if running:
        threading.Thread(
            target=view.follow, args=(study,), name="workbench-view", daemon=True
        ).start()
