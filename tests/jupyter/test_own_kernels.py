"""The worked examples. Their last cell holds the shipped winners to NumPy."""

from pathlib import Path

import nbformat
import pytest


@pytest.mark.slow
def test_each_kernel_is_right_and_tuned_and_serves_other_sizes(run_notebook):
    notebook = nbformat.read(Path(__file__).parents[2] / "notebooks" / "02_own_kernels.ipynb", 4)
    run_notebook(notebook)
    *cells, studies, _ = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"][1:]
    assert [": ok: " in outputs[-1].data["text/plain"] for outputs in cells] == [True] * 3
    assert sum("Stored as winner" in shown.data.get("text/html", "") for shown in studies) == 3
