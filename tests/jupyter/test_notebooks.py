"""The teaching notebooks and the README's cells, run in a real kernel."""

import re
from pathlib import Path

import nbformat
import pytest

from workbench.runtime.discovery import present_devices

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
NOTEBOOKS = ROOT / "notebooks"
LADDER = sorted(NOTEBOOKS.glob("*.ipynb"))


@pytest.fixture
def executed(run_notebook):
    return lambda name: run_notebook(nbformat.read(NOTEBOOKS / name, as_version=4))


def printed(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)


@pytest.mark.parametrize("path", LADDER, ids=lambda path: path.stem)
def test_each_is_stored_without_outputs_and_has_a_test(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert any(path.name in test.read_text("utf-8") for test in ROOT.glob("tests/**/test_*.py"))


@pytest.mark.parametrize("path", LADDER, ids=lambda path: path.stem)
def test_each_has_its_place_in_the_ladder_and_links_that_lead_somewhere(path):
    number = LADDER.index(path) + 1
    texts = [c.source for c in nbformat.read(path, 4).cells if c.cell_type == "markdown"]
    assert path.name.startswith(f"{number:02}_")
    assert texts[0].startswith(f"# {number}. ")
    assert path == LADDER[-1] or LADDER[number].name in texts[0]
    assert path.name in (ROOT / "docs" / "tutorials" / "notebooks.md").read_text("utf-8")
    links = re.findall(r"\]\(([^)#]+)", "\n".join(texts))
    assert [link for link in links if not (NOTEBOOKS / link).exists()] == []


def test_the_readmes_cells_run_and_compute_what_they_say(run_notebook):
    cells = re.findall(r"(?s)```(?:c|python)\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))
    sources = ["%load_ext workbench", *cells, "assert (y == 2).all()"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    run_notebook(notebook)
    assert "Stored as winner" in nbformat.writes(notebook)


def test_the_bgmv_notebook_runs_its_own_winner(executed):
    notebook = executed("06_bgmv.ipynb")
    assert notebook.cells[3].outputs[0].data["text/plain"].count("| ok: ") == 2
    selection = notebook.cells[-1].outputs[0].text
    assert "size match: exact" in selection
    assert "shipped" not in selection


def test_gemm_ends_with_a_plot_and_a_call_that_obeys_the_rule(executed):
    notebook = executed("08_gemm.ipynb")
    *_, steps, _, crossover, call = (c.outputs for c in notebook.cells if c.cell_type == "code")
    assert steps[-1].data["text/plain"].count(" ok ") == 3
    assert "data:image/svg+xml" in crossover[-1].data["text/html"]
    assert "Stored as rule" in crossover[-1].data["text/plain"]
    assert "by a rule from" in call[-1].text


def test_matrix_vector_is_right_at_every_step_and_calls_its_winner(executed):
    notebook = executed("05_matrix_vector.ipynb")
    _, lanes, fill, study, symv, call = (c.outputs for c in notebook.cells if c.cell_type == "code")
    tables = [outputs[-1].data["text/plain"] for outputs in (lanes, fill, symv)]
    assert [table.count(" ok ") for table in tables] == [3, 2, 2]
    assert "Stored as winner" in study[-1].data["text/html"]
    assert "device match: device, size match: nearest" in call[-1].text


def test_mfma_layouts_computes_what_it_teaches(executed):
    notebook = executed("09_mfma_layouts.ipynb")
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


def test_microscalings_outputs_bear_out_its_text(executed):
    shown = printed(executed("10_microscaling.ipynb"))
    assert re.search(r"its byte is (\d+)\. quantise gave \[\1\]", shown)
    assert "[nan nan nan  1.  1.]" in shown
    assert re.search(r"quantised values: 0\.0[12]%\s+against the original values: 1\d\.", shown)
    assert "k = 384: HAS_HOT_LOOP 1 TAIL_NUMBER ODD" in shown
    assert shown.count(" ok ") == 2


def test_production_borrows_a_winner_tunes_the_miss_and_ships_a_bundle(executed):
    shown = printed(executed("11_production.ipynb"))
    served = re.findall(r"(\d+) rows: .*size match: (\w+)", shown)
    assert served == [("256", "exact"), ("100", "nearest"), ("100", "exact")]
    assert re.search(r"Right: True\s+Imported the workbench: False", shown)


def test_the_cuda_notebook_gives_a_verdict_and_assembly_without_a_gpu_too(executed):
    shown = printed(executed("03_cuda_kernel.ipynb"))
    assert "BLOCK=256, VECTOR=1: ok: " in shown
    assert re.search(r"VECTOR=1:\s+ld.global\S*16\s+VECTOR=8:\s+ld.global\S*v4", shown)
    assert re.search(r"16 ok|here is a verdict\.\s+ok: ", shown)


@pytest.mark.gpu
@pytest.mark.skipif(not present_devices(["cuda"]), reason="there is no GPU for CUDA")
def test_a_cuda_cell_is_tuned_and_a_script_runs_its_winner_on_torch(python, executed):
    pytest.importorskip("torch")
    notebook = executed("03_cuda_kernel.ipynb")
    assert "16 ok" in nbformat.writes(notebook)
    assert "Matches torch" in python(NOTEBOOKS / "rms_norm_torch.py")


def test_why_slow_is_right_at_every_step_and_ends_beside_the_library(executed):
    cells = [cell for cell in executed("07_why_slow.ipynb").cells if cell.cell_type == "code"]
    texts = [cell.outputs[-1].data["text/plain"] for cell in cells if ".profile(" in cell.source]
    assert [text.count("\nAgainst ") for text in texts] == [0, 1, 0, 0, 1, 1]
    assert all(re.match(r"Profile of .* [µm]s\n", text) for text in texts)
    assert not any("ends as" in text for text in texts)
    assert re.search(r"12 ok(?s:.*)Baseline ", cells[-1].outputs[-1].data["text/plain"])
