"""The panel with ipywidgets alone, and in Notebook 7."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

CELL = """%%gpukernel
#pragma wb tune WG = 32, 64
#pragma wb in x[256]
#pragma wb out y[256]
#pragma wb launch global = 256, local = WG
#pragma wb expect y = 2 * x
__kernel void twice(__global const float *x, __global float *y) {
y[get_global_id(0)] = 2 * x[get_global_id(0)];
}"""


def without_our_extensions(folder):
    (config := folder / "config" / "labconfig").mkdir(parents=True)
    off = {"disabledExtensions": {"kernel-workbench": True}}
    (config / "page_config.json").write_text(json.dumps(off))
    server = "--ServerApp.jpserver_extensions=workbench.jupyter.server=False"
    return ("workbench", "lab", server), {}


def notebook_7(folder):
    """Beside the environment, in which it would also change JupyterLab."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "notebook>=7,<8"]
    subprocess.run([*pip, "--target", site := folder / "site"], check=True)
    ours, theirs = Path(sys.prefix, "share/jupyter/lab"), site / "share/jupyter/lab"
    for name in ("themes", "schemas/@jupyterlab"):
        (theirs / name).symlink_to(ours / name)
    variables = {"PYTHONPATH": site, "JUPYTER_PATH": theirs.parent, "JUPYTERLAB_DIR": theirs}
    exposed = "--JupyterNotebookApp.expose_app_in_browser=True"
    return ("notebook", "--allow-root", exposed), variables


@pytest.fixture
def lab(start, start_lab, tmp_path):
    program, variables = start(tmp_path)
    with start_lab(tmp_path, *program, **variables) as started:
        yield started


@pytest.mark.parametrize(
    ("start", "where"),
    [
        (without_our_extensions, {}),
        pytest.param(notebook_7, {"route": "notebooks"}, marks=pytest.mark.install),
    ],
)
def test_the_panel_works(notebook, page, complaints, where):
    book = notebook("%load_ext workbench", CELL, **where)
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    panel.get_by_role("slider").press("ArrowRight")
    expect(panel.locator(".wb-setting")).to_have_text("WG=64")
    expect(panel.locator(".wb-plot canvas").first).to_be_visible()
    panel.get_by_role("button", name="Tune").click()
    expect(panel.locator(".wb-notes")).to_contain_text("Stored as winner")
    book.reload()
    book.cell(1).get_by_role("tab", name="Output").click()
    panel.locator(".wb-output-panes").press("ArrowRight")
    expect(panel.locator(".wb-output-readout")).to_have_text(re.compile(r"y\[0\] = .*: right"))
    expect(book.cell(1).locator(".wb-static")).to_be_hidden()
    # In Notebook 7 the shortcuts' settings race with the others. Without our server extension,
    # BokehJS is sought there in vain before it comes from the kernel.
    known = r"reading 'schema'\)\s+at \S+/notebook_core" if where else "/kernel-workbench/bokeh/"
    complaints[:] = [text for text in complaints if not re.search(known, text)]
