"""A Triton cell, its panel, and the notebook that teaches them."""

import sys
from pathlib import Path

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from workbench.jupyter.magic import KernelError
from workbench.widgets.tabs.assembly import AssemblyTab
from workbench.widgets.tabs.layout import LayoutTab
from workbench.widgets.tabs.tab import Host

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "04_triton_kernel.ipynb"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_line_magic("load_ext", "workbench")
    yield shell
    shell.cleanup()
    InteractiveShell.clear_instance()


def test_a_cell_gives_a_verdict_and_an_error_takes_its_template_away(shell, template, capsys):
    text = template("twice", "n = 1000", "n = 1048576").text
    shell.run_cell_magic("gpukernel", "--device interpreter", text)
    printed = capsys.readouterr().out
    assert "no time" in printed
    assert "shrunk from n=1048576" in printed
    assert shell.user_ns["twice"].knobs["BLOCK"] == (256, 128)
    with pytest.raises(KernelError, match=r"cell:15:21: error: two is not defined"):
        shell.run_cell_magic(
            "gpukernel", "--device interpreter", text.replace("2 * tl", "two * tl")
        )
    assert "twice" not in shell.user_ns


def test_the_tabs_follow_the_knobs(template):
    panel = template("product").explore(device="interpreter")
    try:
        explorer = panel.wait()._explorer
        assert explorer.scene().trial.ok
        host = Host(lambda: None, None, explorer)

        def drawn(tab, **knobs):
            explorer.go(explorer.position._replace(values=explorer.position.values | knobs))
            scene = explorer.wait()
            assert tab.suits(scene)
            tab.draw(scene)
            host.jobs[-1].wait()
            tab.draw(scene)
            return tab

        layout = drawn(LayoutTab(host))
        assert "wgmma" in layout._note.value
        host.target.menu.value = "gfx942"
        choice = drawn(layout, matrix_instr_nonkdim=32, num_warps=8)._viewer.spec["choice"]
        assert (choice["name"], choice["waves"]) == ("v_mfma_f32_32x32x8_f16", "2×4")
        assert "v_mfma" in drawn(AssemblyTab(host))._text.value
    finally:
        panel.close()


def test_the_notebook_shows_a_fault_mends_it_and_builds_for_both_vendors(run_notebook):
    notebook = run_notebook(nbformat.read(NOTEBOOK, 4))
    _, panel, fault, mended, instructions, _ = (
        "".join(output.get("text") or output.data["text/plain"] for output in cell.outputs)
        for cell in notebook.cells
        if cell.cell_type == "code"
    )
    assert "num_warps=4: ok: " in panel
    assert "BK=32: ok: " in fault
    assert "BK=64: wrong: " in fault
    assert "ok: " in mended
    assert "sm_90: wgmma" in instructions
    assert "gfx942: v_mfma" in instructions
