"""The panel: controls, a headline, buttons and tabs, all drawn from one explorer."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from ..api import views
from ..api.problem import Problem, runner_of
from ..api.template import Template, definition_of
from ..api.unfinished import refuse_unfinished
from ..runtime.devices import Device
from ..runtime.errors import WorkbenchError
from ..runtime.plan import Point
from ..runtime.values import Values
from ..tuning.trial import Trial
from . import frontend, markup, summary
from .actions import Actions
from .controls import Controls
from .explorer import Explorer
from .headline import headline
from .output import Output
from .position import applicable, knobs_among
from .repeater import Repeater
from .tabs import PANEL_TABS
from .tabs.deck import Deck
from .toolkit import styled, w

if TYPE_CHECKING:
    from ..api.study import Study

_VERDICT = Markup('<div class="wb-state" data-pending="{}">{}</div>')


def as_cell(template: Template) -> str:
    """A cell that defines the same template, wherever its notebook lies."""
    definition = definition_of(template)
    words = [re.sub(r"\W|^(?=\d)", "_", template.name)]
    files = {file for _, file, _ in definition.plan.origins if not file.startswith("workbench/")}
    if len(files) > 1 or re.search(r'^\s*#\s*include\s*"', template.text, re.MULTILINE):
        for folder in definition.folders:
            if folder != Path.cwd():
                words += ["--include", str(folder)]
    return f"%%gpukernel {shlex.join(words)}\n{template.text.rstrip()}"


class Panel:
    """Shows itself in a notebook. `widget` is its root, to place in a layout of your own."""

    def __init__(self, explorer: Explorer, in_cell: bool = False) -> None:
        self._explorer = explorer
        explorer.works_ahead = frontend.attended()
        self._output = Output(lambda: summary.of_scene(explorer.scene(), self._actions.lines))
        bridge = self._output.bridge
        bridge.cell = "" if in_cell else as_cell(explorer.template)
        self._controls = Controls(explorer, self._set, lambda text: self._actions.say(text))
        self._actions = Actions(explorer, bridge, self._set, self._controls.follow)
        self._deck = Deck(PANEL_TABS, explorer.scene, self._set, explorer)
        self._headline = styled(w.HTML(), "wb-result")
        self._last = Markup()
        template = explorer.template
        name = markup.title(template.name, template.hash[:8], "The hash of the source")
        top = [w.HTML(name), bridge, self._controls.device]
        self.widget = self._output.root
        self.widget.children = [
            styled(w.HBox(top), "wb-top"),
            styled(w.HBox([self._controls.widget, self._headline]), "wb-main"),
            self._actions.widget,
            self._deck.widget,
        ]
        self._painter = Repeater(self._draw)
        self._output.handlers = {
            "watching": explorer.follow_database,
            "deleted": self._actions.abandon,
        }
        self._draw()
        explorer.listeners += [self._painter.request, self._deck.refresh, self._output.refresh]
        frontend.occupy(self.close, explorer)
        explorer.announce()

    @property
    def problem(self) -> Problem:
        """The problem at the present sizes, options and device."""
        return self._explorer.scene().problem

    @property
    def config(self) -> Values:
        return dict(self._explorer.scene().config)

    @property
    def trial(self) -> Trial | None:
        """The outcome of `config`; None until it is known."""
        return self._explorer.scene().trial

    @property
    def study(self) -> "Study | None":
        """The study that Tune last started."""
        return self._actions.study

    def move(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> "Panel":
        """Set knobs, sizes and options, as their controls would."""
        given = {**(values or {}), **more}
        point, knobs = self._point(given), knobs_among(self._explorer.template, given)
        checked = point.options | point.sizes | runner_of(self.problem).spec.complete(knobs)
        self._explorer.move({name: checked[name] for name in given})
        self._controls.follow()
        return self

    def wait(self) -> "Panel":
        """Block until all that was asked for is measured and drawn."""
        self._actions.wait()
        self._explorer.wait()
        self._painter.wait()
        self._deck.wait()
        return self

    def close(self) -> None:
        """End the panel's work, a running study too, and leave its summary in its place."""
        self._explorer.close()
        self._actions.abandon()
        self._painter.close()
        self._deck.close()
        self._output.close()

    def display(self) -> None:
        self._explorer.wait()
        self._output.display()

    def _ipython_display_(self) -> None:
        if views.live("panel") and not self._explorer.closed:
            self.display()
        else:
            print(summary.as_text(self._explorer.wait(), self._actions.lines))

    def __repr__(self) -> str:
        return summary.as_text(self._explorer.scene(), self._actions.lines)

    def _point(self, given: Values) -> Point:
        """Where these values lead. A size or an option that can't be had is an error."""
        template = self._explorer.template
        asked = {name: value for name, value in given.items() if name not in template.knobs}
        kept = applicable(template, self._explorer.position.values | asked)
        return definition_of(template).plan.point(kept | asked)

    def _set(self, values: Values, device: Device | None = None) -> None:
        try:
            self._point(values)
            self._explorer.move(values, device)
        except WorkbenchError as error:
            self._actions.say(str(error))
        self._controls.follow()

    def _draw(self) -> None:
        scene = self._explorer.scene()
        if not scene.pending:
            self._last = headline(scene)
        # The old verdict stays, dimmed, so that the eye has something to compare the new one with.
        self._headline.value = _VERDICT.format(str(scene.pending).lower(), self._last)
        self._actions.draw(scene)


def open_panel(template: Template, values: Mapping[str, Any], settings: Mapping[str, Any]) -> Panel:
    explorer = Explorer(template, values, **settings)
    refuse_unfinished(explorer.runner(explorer.scene().problem))
    explorer.go(frontend.inherited(explorer))
    return Panel(explorer)
