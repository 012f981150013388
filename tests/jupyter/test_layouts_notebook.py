from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "mfma_layouts.ipynb"


def test_it_computes_what_it_teaches():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600).execute()
    assert len(nbformat.writes(notebook)) < 300_000
    viewer, formulas, panel, runs, broadcast, tile, check, _ = (
        cell.outputs for cell in notebook.cells if cell.cell_type == "code"
    )
    assert "application/vnd.jupyter.widget-view+json" in viewer[0].data
    assert "D_ROW" in viewer[1].data["text/html"]
    assert "lane 23, register 1" in formulas[0].text
    assert 'data-status="ok"' in panel[-1].data["text/html"]
    assert "".join(o.text for o in runs) == "{'SIDE': 32} ok\n{'BY_ROWS': 1} wrong\n"
    assert "block 1 is broadcast" in broadcast[1].data["text/plain"]
    assert "from register 32" in "".join(o.get("text", "") for o in tile)
    assert check[0].data["text/plain"] == "True"
