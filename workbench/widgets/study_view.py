"""A study in a notebook."""

from dataclasses import replace

from ..api.problem import Problem, runner_of
from ..api.study import Study
from ..tuning.checking.expectation import CheckSettings
from ..tuning.local import LocalRunner
from . import markup, summary
from .headline import headline
from .ledger import Ledger
from .live_view import LiveView
from .output import Output
from .progress import Progress
from .scene import Scene
from .tabs import STUDY_TABS
from .tabs.deck import Deck
from .toolkit import styled, w


def _without_arrays(problem: Problem) -> Problem:
    """Outputs outlive their studies, and a loop of studies must not keep all their inputs."""
    spec = replace(runner_of(problem).spec, checks=CheckSettings())
    return Problem(problem.template, LocalRunner(spec))


class View(LiveView[Study]):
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
        super().__init__(study)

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
        notes = markup.notes([] if running else self._lines)
        self._result.value = notes if self._scene.pending else headline(self._scene) + notes
        self._deck.refresh()
        self._output.refresh()

    def _wait_for_plots(self) -> None:
        self._deck.wait()
