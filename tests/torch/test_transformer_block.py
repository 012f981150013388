"""The notebook that puts a kernel into a model, run on a card if torch has one."""

import re
from pathlib import Path

import nbformat
import pytest

import workbench as wb

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "12_transformer_block.ipynb"


def shown(cell):
    return "".join(output.get("text") or output.data["text/plain"] for output in cell.outputs)


def test_it_goes_from_a_trace_to_a_timed_block(torch, monkeypatch, run_notebook):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # on busy cores, torch's threads wait for each other
    notebook = run_notebook(nbformat.read(NOTEBOOK, as_version=4))
    start, _, shares, panel, sweep, baselines, swapped, timed = (
        shown(cell) for cell in notebook.cells if cell.cell_type == "code"
    )
    has_card = torch.cuda.is_available()
    assert f"Running on {'cuda' if has_card else 'cpu'}" in start

    parts = re.search(r"(?s)([\d.]+)% norm\n(.*?)([\d.]+)% rest\n(.*)", shares)
    assert float(parts[1]) + float(parts[3]) == pytest.approx(100, abs=0.11)
    assert "aten::mean" in parts[2]
    assert "aten::linear" in parts[4]
    assert ": ok: " in panel
    assert "2 tuned" in sweep
    assert "20 calls of aten::mean" in sweep

    assert baselines.count("}: ok: ") == 2
    for name in ("eager", "torch.compile"):
        assert len(re.findall(rf"Baseline {name}: [\d.]+ .?s, so the kernel is", baselines)) == 2
    assert swapped.count("device match: device, size match: exact") == 2
    changes = re.findall(r"Relative change at .*: (.*)", swapped + timed)
    assert len(changes) == 6
    assert max(map(float, changes)) <= (1e-2 if has_card else 1e-6)

    times = re.findall(r"(\w+): ([\d.]+) ms before, ([\d.]+) ms after, speed-up ([\d.]+)", timed)
    assert [name for name, *_ in times] == ["Eager", "Compiled"]
    for _, before, after, gain in times:
        assert float(gain) == pytest.approx(float(before) / float(after), abs=0.02)
    if has_card:
        assert len(re.findall(r"Baseline eager: .* faster", baselines)) == 2
        assert float(times[0][3]) > 1


def test_its_kernel_is_right_in_bfloat16_and_builds_for_a_card(torch):
    cells = [cell.source for cell in nbformat.read(NOTEBOOK, as_version=4).cells]
    model = next(text for text in cells if text.startswith("def add_rms_norm"))
    exec(model.partition("class Block")[0], names := {"torch": torch})
    kernel = next(text for text in cells if text.startswith("%%gpukernel"))
    template = wb.parse(kernel.partition("\n")[2])

    problem = template.at(T="bfloat16", rows=5, cols=1032, expect=names["add_rms_norm"])
    assert problem.run().outcome().startswith("ok")
    assembly = template.inspect("sm_90").assembly
    assert "ld.global.nc.v4" in assembly
    assert "st.global.v4" in assembly
