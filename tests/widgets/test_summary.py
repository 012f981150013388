"""The static forms, and the views' absence."""

import pytest

import workbench as wb
from workbench.widgets import summary
from workbench.widgets.headline import comparisons
from workbench.widgets.ledger import Ledger
from workbench.widgets.scene import Scene


def test_the_summary_of_10000_trials_is_small(scale):
    found = [
        wb.Trial({"WG": index, "WRONG": 0}, "ok", samples=(1 + index * 37 % 1000,))
        for index in range(10_000)
    ]
    scene = Scene(scale.at(), Ledger(found), found[0].config, found[0])
    html = summary.of_scene(scene).bundle()["text/html"]
    assert "wb-sketch" in html
    assert len(html) < 40_000


@pytest.mark.parametrize(
    ("samples", "tone"),
    [((0.5, 0.5), "better"), ((2.0, 2.0), "worse"), ((0.99, 0.99), "level"), ((0.2, 1.4), "level")],
)
def test_a_difference_within_the_noise_is_level(scale, samples, tone):
    default = wb.Trial({"WG": 32, "WRONG": 0}, "ok", samples=(1.0, 1.0))
    other = wb.Trial({"WG": 64, "WRONG": 0}, "ok", samples=samples)
    scene = Scene(scale.at(), Ledger([default, other]), other.config, other)
    assert [found.tone for found in comparisons(scene)] == [tone]


def test_a_study_without_a_right_trial_has_a_report(scale, tmp_path):
    wrong = wb.parse(scale.text.replace("FACTOR * x\n", "-x\n"), name="</script><b>")
    study = wrong.at().tune(evals=1, progress=False)
    page = study.report("wrong.html").read_text()
    assert "No configuration was right" in page
    assert "</script><b>" not in page
    with pytest.raises(wb.InputError, match="Can't write"):
        study.report(tmp_path / "absent" / "x.html")


def test_studies_work_without_jupyter_and_bokeh(python, scale):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["IPython", "anywidget", "bokeh", "ipywidgets"]))
import workbench as wb

template = wb.parse({scale.text!r})
study = template.at().tune(evals=1)
study._ipython_display_()
for view in (template.explore, lambda: study.report("x.html")):
    try:
        view()
    except wb.InputError as error:
        print(error)
"""
    printed = python("-c", program)
    assert "Study of scale" in printed
    assert "The panel needs" in printed
    assert "A report needs bokeh" in printed
