"""The notebook that `workbench lab` opens, run as nbconvert runs it."""

import re
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter

from workbench.runtime import Database

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "01_first_kernel.ipynb"


def test_is_stored_without_outputs():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


def test_runs_and_leaves_static_summaries(tmp_path, device, run_notebook):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    run_notebook(notebook)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.output_type in ("stream", "error")]
    panel, fault, study = (
        output.data for output in outputs if "text/html" in output.get("data", ())
    )
    assert re.search(r"WG=64, UNROLL=1: ok: [\d.]+ .s", panel["text/plain"])
    for form in ("text/plain", "text/html"):
        assert "y was written out of bounds, at index 1000" in fault[form]
        assert "1024 work-items for 1000 elements" in fault[form]
    assert "6 trials" in study["text/plain"]
    assert "Stored as winner" in study["text/html"]
    found = Database(tmp_path / "db.sqlite").lookup("matvec", device, m=2048, n=1024)
    assert found.size_match == "exact"

    page, _ = HTMLExporter().from_notebook_node(notebook)
    assert page.count('class="wb-headline"') == 3
    states = [
        model["state"] for model in next(iter(notebook.metadata.widgets.values())).state.values()
    ]
    sliders = [s["description"] for s in states if s["_model_name"] == "SelectionSliderModel"]
    assert sliders == ["WG", "UNROLL", "WG"]
