"""A study as one HTML page that needs neither a kernel nor a network."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import bokeh  # noqa: F401  # its absence is reported when a view is imported
from markupsafe import Markup

from ..api.study import Study
from ..exchange.writing import write_text
from . import assets, ceilings, listings, markup, summary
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
    has_roof = (
        (device := scene.problem.device) in ceilings.known and scene.trial and scene.trial.flops
    )
    if has_roof and (roof := ceilings.measured(device, ceilings.unit_of(scene))):
        yield "Roofline", roofline(scene, roof)


def _failures(ledger: Ledger) -> Markup:
    failed = [entry for entry in ledger.standing if not entry.trial.ok]
    line = Markup('<div class="wb-note"><b>{}</b> {}</div>')
    shown = (line.format(e.setting, e.trial.outcome()) for e in failed[:_MOST_FAILURES])
    more = len(failed) - _MOST_FAILURES
    return Markup().join(shown) + markup.notes([f"… and {more:,} more."] * (more > 0))


def write_report(study: Study, path: Path, force: bool) -> None:
    scene = Scene.of_study(study, Ledger(study.trials))
    problem, charts = scene.problem, dict(_charts(scene))
    parts = {name: markup.div("wb-plot") + chart.footer() for name, chart in charts.items()}
    parts["The finals"] = summary.leaders(Ledger(study.finals), 20)
    parts["The fastest of the search"] = summary.leaders(Ledger(study.trials), 20)
    parts["Failures"] = _failures(scene.ledger)
    if scene.trial:
        parts["The best configuration's build"] = listings.build_report(scene.trial)
    parts["Template"] = listings.code(problem.template.text)
    device = problem.device
    origin = (
        f"{device.backend}, driver {device.driver} · source {problem.template.hash[:8]} · "
        f"kernel-workbench {version('kernel-workbench')}"
    )
    opening = summary.title(scene) + markup.aside(origin)
    opening += (Markup() if scene.pending else headline(scene)) + markup.notes(study.summary())
    sections = Markup().join(_SECTION.format(*part) for part in parts.items() if part[1])
    figures = [{"item": chart.item(), "data": chart.data} for chart in charts.values()]
    page = assets.page(str(problem), opening, sections, figures, "report.js")
    write_text(page, path, "report", force)
