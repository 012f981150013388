from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "matrix_vector.ipynb"


def test_every_step_is_right_and_the_call_takes_the_winner():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600).execute()
    _, lanes, fill, study, symv, call = (c.outputs for c in notebook.cells if c.cell_type == "code")
    tables = [outputs[-1].data["text/plain"] for outputs in (lanes, fill, symv)]
    assert [table.count(" ok ") for table in tables] == [3, 2, 2]
    assert "Stored as winner" in study[-1].data["text/html"]
    assert "device match: device, size match: nearest" in call[-1].text
