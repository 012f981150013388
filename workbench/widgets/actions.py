"""The panel's buttons: tuning, saving a winner, and jumping to a known configuration."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ..api.template import definition_of
from ..runtime.values import Values, describe
from ..tuning.threads import detach
from . import markup
from .explorer import Explorer
from .history import Place
from .output import Bridge
from .progress import Progress
from .scene import Scene, explain
from .toolkit import button, styled, w

if TYPE_CHECKING:
    from ..api.study import Study

_BUDGETS = (("10 s", 10), ("30 s", 30), ("2 min", 120), ("10 min", 600), ("1 h", 3600))


class _Note(NamedTuple):
    """What the last action came to."""

    lines: list[str]
    #: The state that it speaks of. In another it would mislead.
    about: object


def _state(scene: Scene, is_passing: bool) -> object:
    """A problem with its stored winner, and for a passing remark the configuration too."""
    return Place.of(scene.problem), scene.winner and scene.winner.id, is_passing and scene.config


class Actions:
    """One study or save runs at a time, on a thread that also reports on it."""

    def __init__(
        self,
        explorer: Explorer,
        bridge: Bridge,
        load: Callable[[Values], None],
        follow: Callable[[], None],
    ) -> None:
        self.study: Study | None = None
        self._note = _Note([], None)
        self._explorer = explorer
        self._bridge = bridge
        self._load = load
        self._follow = follow
        self._idle = threading.Event()
        self._idle.set()
        self._progress = Progress()
        self._budget = styled(
            w.Dropdown(options=_BUDGETS, value=30, tooltip="The longest that a search may take"),
            "wb-budget",
        )
        self._tune = button("Tune", self.tune, "Search for the fastest configuration, and store it")
        self._tune.button_style = "primary"
        self._save = button(
            "Save as winner",
            self.save,
            "Store this configuration, unless the stored winner is as fast",
        )
        self._notes = styled(w.HTML(), "wb-notes")
        search = [self._tune, self._budget, self._progress.stop]
        others = [
            button("Time again", explorer.again, "Check and time this configuration afresh"),
            button("Load default", self._reset, "Move the knobs to the default"),
            button("Load winner", self._recall, "Move the knobs to the stored winner"),
            self._save,
        ]
        bar = [styled(w.HBox(group), "wb-buttons") for group in (search, others)]
        self.widget = styled(
            w.VBox([styled(w.HBox(bar), "wb-bar"), self._progress.widget, self._notes]),
            "wb-actions",
        )

    @property
    def _scene(self) -> Scene:
        return self._explorer.scene()

    @property
    def lines(self) -> list[str]:
        (lines, about), scene = self._note, self._scene
        return lines if about in (_state(scene, False), _state(scene, True)) else []

    def draw(self, scene: Scene) -> None:
        busy = not self._idle.is_set()
        self._tune.disabled = self._budget.disabled = busy
        self._save.disabled = busy or not (scene.trial and scene.trial.time_ms)
        self._notes.value = markup.notes(self.lines)
        self._progress.draw()

    def say(self, *lines: str, is_passing: bool = True) -> None:
        self._note = _Note(list(lines), _state(self._scene, is_passing))
        self._explorer.announce()

    def wait(self) -> None:
        self._idle.wait()

    def abandon(self) -> None:
        if self.study is not None:
            self.study.stop(finals=False)

    def tune(self) -> None:
        self._begin(self._search)

    def save(self) -> None:
        self._begin(self._offer, "Timing it in turn with the default and the stored winner…")

    def _begin(self, work: Callable[[Scene], list[str]], *lines: str) -> None:
        if not self._idle.is_set():
            return
        self._idle.clear()
        self._explorer.works_ahead = False
        self._hold(True)
        self.say(*lines, is_passing=False)
        detach("action", partial(self._conduct, work, self._scene))

    def _conduct(self, work: Callable[[Scene], list[str]], scene: Scene) -> None:
        try:
            lines = work(scene)
            self._explorer.read_again(scene.problem)
        except Exception as error:
            lines = [explain(error)]
        self.say(*lines, is_passing=False)
        self._explorer.works_ahead = True
        self._bridge.winners += 1
        self._hold(False)
        self._explorer.move()
        self._idle.set()
        self._explorer.announce()

    def _hold(self, held: bool) -> None:
        self._explorer.held = held
        self._follow()

    def _settings(self) -> dict[str, Any]:
        timeouts = self._explorer.timeouts
        return {"db": self._explorer.db, "timeout": timeouts.run, "build_timeout": timeouts.build}

    def _search(self, scene: Scene) -> list[str]:
        explorer = self._explorer
        study = scene.problem.tune(seconds=self._budget.value, wait=False, **self._settings())
        self.study = study
        study.observe(scene.ledger.add)
        self._progress.start(study)

        def tick() -> None:
            if explorer.closed:
                study.stop(finals=False)
            explorer.announce()

        study.wait(tick=tick)
        scene.ledger.baselines = study.baselines or scene.ledger.baselines
        for trial in study.finals:
            scene.ledger.add(trial, final=True)
        # A user who went on exploring keeps the controls.
        unmoved = self._scene.config == scene.config and self._scene.ledger is scene.ledger
        if study.best and unmoved and not explorer.closed:
            self._load(study.best.config)
        return study.summary()

    def _offer(self, scene: Scene) -> list[str]:
        note = scene.problem.save(scene.config, **self._settings())
        return [f"{describe(scene.config)}: {note}" if scene.config else note]

    def _reset(self) -> None:
        self._load(self._scene.problem.default)

    def _recall(self) -> None:
        self._explorer.read_again(self._scene.problem)  # the sidebar may have rolled it back
        if (winner := self._scene.winner) is None:
            self.say(self._scene.warning or "No winner is stored for this problem.")
            return
        knobs = self._explorer.template.knobs
        usable = {n: v for n, v in winner.config.items() if v in knobs.get(n, ())}
        lines = []
        if not winner.is_of(definition_of(self._explorer.template)):
            lines.append("The stored winner was found for another edit of this source.")
        if lost := {n: v for n, v in winner.config.items() if n not in usable}:
            lines.append(f"This one doesn't offer {describe(lost)}.")
        self._load(self._scene.problem.default | usable)
        self.say(*lines)
