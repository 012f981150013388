import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "microscaling.ipynb"


def test_its_outputs_bear_out_its_text():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600).execute()
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    shown = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)
    assert re.search(r"its byte is (\d+)\. quantise gave \[\1\]", shown)
    assert "[nan nan nan  1.  1.]" in shown
    assert re.search(r"quantised values: 0\.0[12]%\s+against the original values: 1\d\.", shown)
    assert "k = 384: HAS_HOT_LOOP 1 TAIL_NUMBER ODD" in shown
    assert shown.count(" ok ") == 2
