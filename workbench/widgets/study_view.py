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

    _plots: Deck

    def __init__(self, study: Study) -> None:
        self._problem = _without_arrays(study.problem)
        self._ledger = Ledger()
        study.observe(self._ledger.add)
        self._read(study)
        self._output = Output(lambda: summary.of_scene(self._scene, self._lines))
        self._progress = Progress()
        self._plots = Deck(STUDY_TABS, lambda: self._scene)
        self._result = styled(w.HTML(), "wb-result")
        self._open(study, summary.title(self._scene), [self._result], self._plots.widget)

    def _read(self, study: Study) -> None:
        self._scene = replace(Scene.of_study(study, self._ledger), problem=self._problem)
        self._lines = study.summary()

    def _draw_results(self, study: Study, running: bool) -> None:
        self._read(study)
        notes = markup.notes([] if running else self._lines)
        self._result.value = notes if self._scene.pending else headline(self._scene) + notes
        self._plots.refresh()
        self._output.refresh()
