from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from workbench.runtime.backend import present_devices

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.mark.gpu
@pytest.mark.skipif(not present_devices(["cuda"]), reason="there is no GPU for CUDA")
def test_a_cuda_cell_is_tuned_and_a_script_runs_its_winner_on_torch(python):
    pytest.importorskip("torch")
    notebook = nbformat.read(NOTEBOOKS / "cuda_kernel.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600).execute()
    assert "16 ok" in nbformat.writes(notebook)
    assert "Matches torch" in python(NOTEBOOKS / "rms_norm_torch.py")
