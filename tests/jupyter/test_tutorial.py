"""The first tutorial's steps, taken in a real kernel."""

import re
from pathlib import Path

import nbformat
import pytest

PAGE = Path(__file__).parents[2] / "docs" / "tutorials" / "first-kernel.md"


@pytest.mark.slow
def test_each_step_ends_as_the_page_says(python, run_notebook):
    blocks = re.findall(r"(?ms)^```(?:c|python)\n(.*?)^```", PAGE.read_text("utf-8"))
    load, first, loop, knobs, run, tune, serve = blocks
    wrong = first.replace("cols = 1024", "cols = 1000")
    mended = re.sub(r" *for \(int turn.*\n", loop, wrong)
    sources = [load, first, "print(row_sums.at().check().findings[0].kind)"]
    sources += [wrong, mended, knobs, run, tune]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    run_notebook(notebook)

    shown = [
        "".join(output.get("text") or output.data["text/plain"] for output in cell.outputs)
        for cell in notebook.cells[1:]
    ]
    said = ["ok: ", "sizes", "2,048 of 2,048 elements", "ok: ", "ok: ", "ok: ", "Stored as winner"]
    for words, text in zip(said, shown, strict=True):
        assert words in text
    assert re.match(r"\[777. 777. 777.\]\n.*size match: nearest", python("-c", serve))
