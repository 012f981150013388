"""A study as one HTML page that needs neither a kernel nor a network."""

import json
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from markupsafe import Markup

from ..api.study import Study
from ..exchange.writing import write_text
from . import assets, ceilings, listings, summary
from .charts.chart import Chart
from .charts.effects import by_influence, effects
from .charts.heat_map import heat_map
from .charts.roofline import roofline
from .charts.trials import trials
from .headline import headline
from .ledger import Ledger
from .scene import Scene

_SECTION = Markup("<section><h2>{}</h2>{}</section>")
_MOST_FAILURES = 50


def _charts(scene: Scene) -> Iterator[tuple[str, Chart]]:
    yield "Trials", trials(scene)
    knobs = by_influence(scene)
    if knobs:
        yield "Each knob's effect", effects(scene)
    if len(knobs) > 1:
        yield "The two knobs that matter most", heat_map(scene, knobs[0], knobs[1])
    if (roof := ceilings.known.get(scene.problem.device)) and scene.trial and scene.trial.flops:
        yield "Roofline", roofline(scene, roof)


def _failures(ledger: Ledger) -> Markup:
    failed = [entry for entry in ledger.standing if not entry.time_ms]
    line = Markup('<div class="wb-note"><b>{}</b> {}</div>')
    shown = (line.format(e.setting, e.trial.outcome()) for e in failed[:_MOST_FAILURES])
    more = len(failed) - _MOST_FAILURES
    return Markup().join(shown) + summary.notes([f"… and {more:,} more."] * (more > 0))


def inline_script(script: str) -> Markup:
    """Script text that can't end its own element."""
    return Markup(re.sub(r"<(?=/script|!--)", r"\\x3C", script, flags=re.IGNORECASE))


def render_report(study: Study) -> str:
    scene = Scene.of_study(study, Ledger(study.trials))
    problem, charts = scene.problem, dict(_charts(scene))
    plot = Markup('<div class="wb-plot"></div>')
    parts = {name: plot + chart.footer() for name, chart in charts.items()}
    parts["The finals"] = summary.leaders(Ledger(study.finals), 20)
    parts["The fastest of the search"] = summary.leaders(Ledger(study.trials), 20)
    parts["Failures"] = _failures(scene.ledger)
    if scene.trial:
        parts["The best setting's build"] = listings.build_report(scene.trial)
    parts["Template"] = listings.code(problem.template.text)
    device = problem.device
    origin = (
        f"{device.backend}, driver {device.driver} · source {problem.template.hash[:8]} · "
        f"kernel-workbench {version('kernel-workbench')}"
    )
    opening = summary.title(scene) + listings.aside(origin)
    opening += (Markup() if scene.pending else headline(scene)) + summary.notes(study.summary())
    figures = json.dumps([{"item": c.item(), "data": c.data} for c in charts.values()])
    return str(
        Markup(assets.text("report.html")).format(
            title=str(problem),
            styles=Markup(assets.text("summary.css", "panel.css", "report.css")),
            opening=opening,
            sections=Markup().join(_SECTION.format(*part) for part in parts.items() if part[1]),
            figures=Markup(figures.replace("<", "\\u003c")),
            bokeh=inline_script(assets.bokeh_js().decode()),
            script=inline_script(assets.script("report.js")),
        )
    )


def write_report(study: Study, path: Path, force: bool) -> None:
    page = render_report(study)
    write_text(page, path, "report", force)
