"""The README's cells and the bgmv notebook, run in a real kernel."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]


def test_the_readmes_cells_run_and_compute_what_they_say():
    cells = re.findall(r"(?s)```(?:c|python)\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))
    sources = ["%load_ext workbench", *cells, "assert (y == 2).all()"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, timeout=600).execute()
    assert "Stored as winner" in nbformat.writes(notebook)


def test_the_bgmv_notebook_runs_its_own_winner():
    notebook = nbformat.read(ROOT / "notebooks" / "bgmv.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600).execute()
    assert notebook.cells[3].outputs[0].data["text/plain"].count("| ok: ") == 2
    selection = notebook.cells[-1].outputs[0].text
    assert "size match: exact" in selection
    assert "shipped" not in selection
