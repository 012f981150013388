from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "gemm.ipynb"


def test_it_ends_with_a_plot_and_a_call_that_obeys_the_rule():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600).execute()
    *_, steps, _, crossover, call = (c.outputs for c in notebook.cells if c.cell_type == "code")
    assert steps[-1].data["text/plain"].count(" ok ") == 3
    assert "data:image/svg+xml" in crossover[-1].data["text/html"]
    assert "Stored as rule" in crossover[-1].data["text/plain"]
    assert "by a rule from" in call[-1].text
