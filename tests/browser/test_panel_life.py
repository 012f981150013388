"""A panel through reloads, reopenings, deleted cells and what other cells do."""

import re
import sqlite3
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

LOAD = "%load_ext workbench"
#: PAD makes the space too large to finish.
CELL = """%%gpukernel twice
#pragma wb size n = 4096
#pragma wb tune WG = 32, 64, 128
#pragma wb tune PAD = 0..4999
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = (cdiv(n, WG) + PAD) * WG, local = WG
#pragma wb expect y = 2 * x
__kernel void twice(const int n, __global const float *x, __global float *y) {
const int i = get_global_id(0);
if (i < n) y[i] = 2 * x[i];
}"""
POINTS = "el => el.figure?.views ? el.figure.points().length : 0"


def await_points(panel, least):
    plot = panel.locator(".wb-page:visible .wb-plot").element_handle()
    panel.page.wait_for_function(f"el => ({POINTS})(el) >= {least}", arg=plot)
    return plot


def searching(notebook, *more):
    book = notebook(LOAD, CELL, *more)
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    panel.locator(".wb-budget select").select_option("1 h")
    panel.get_by_role("button", name="Tune").click()
    await_points(panel, 4)
    return book, panel


def count(book, table):
    with closing(sqlite3.connect(book.folder / "db.sqlite", timeout=60)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("again", ["reopen", "reload"])
def test_a_panel_that_is_drawn_out_of_view_works(notebook, page, again):
    book = notebook(LOAD, *["#\n" * 60] * 3, CELL)
    book.run(0)
    book.run(4)
    book.run(0)
    getattr(book, again)()
    panel = book.cell(4).locator(".wb-panel")
    panel.get_by_role("tab", name="Source").click()
    expect(panel.locator(".wb-page:visible")).to_contain_text("__kernel void twice")
    page.keyboard.press("Home")
    expect(panel.get_by_role("tab", selected=True)).to_have_text("Trials")
    panel.get_by_role("slider").first.press("ArrowRight")
    await_points(panel, 2)


def test_keys_work_the_panel_and_never_the_notebook(notebook, page):
    book = notebook(LOAD, CELL)
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    await_points(panel, 1)
    for control in (".wb-budget select", ".noUi-handle", "[role=tab]", ".wb-plot", "button"):
        panel.locator(control).first.focus()
        page.keyboard.type("mddb")
    assert [cell.cell_type for cell in book.save().cells] == ["code"] * 2

    size = panel.get_by_label("n", exact=True)
    size.fill("1e3"), size.press("Enter")
    expect(size).to_have_value("1000")
    panel.get_by_role("slider").first.press("ArrowRight")
    expect(panel.locator(".wb-setting")).to_have_text("WG=64, PAD=0")
    plot = await_points(panel, 2)
    plot.focus()
    while "WG=32" not in panel.locator(".wb-plot-readout").text_content():
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(panel.locator(".wb-setting")).to_have_text("WG=32, PAD=0")

    span = "el => el.figure?.views && el.figure.plot.x_range.end - el.figure.plot.x_range.start"
    whole = plot.evaluate(span)
    page.keyboard.type("++")
    page.wait_for_function(f"el => ({span})(el) < {whole / 3}", arg=plot)
    panel.get_by_role("button", name="÷2").press("Enter")
    page.wait_for_function(f"el => ({span})(el) > {0.9 * whole}", arg=plot)


def test_the_open_tab_stays_when_the_cell_runs_again(notebook):
    book = notebook(LOAD, CELL)
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    panel.get_by_role("tab", name="Output").click()
    expect(panel).to_contain_text("All of its 4,096 elements are right.")
    book.type(1, CELL.replace("i < n", "i < n - 8").replace("%%gpukernel twice", "%%gpukernel k"))
    book.run(1)
    expect(panel).to_contain_text("only the last 8 elements. They were never written.")


def test_deleting_its_cell_ends_a_search_but_moving_it_does_not(notebook, page):
    book, _ = searching(notebook)
    book.cell(1).locator(".cm-content").click()
    book.command("notebook:move-cell-up")
    page.wait_for_timeout(2500)
    expect(book.cell(0).get_by_role("button", name="Stop")).to_be_enabled()
    book.command("notebook:delete-cell")
    deadline, seen = time.monotonic() + 100, None
    while seen != (seen := count(book, "trials")) and time.monotonic() < deadline:
        page.wait_for_timeout(4000)
    book.command("notebook:undo-cell-action")
    expect(book.cell(0)).to_contain_text("The finals were skipped")
    assert count(book, "winners") == 0


def test_an_interrupt_ends_a_search_whose_result_is_saved_after_a_reload(
    notebook, page, without_waits
):
    book, panel = searching(notebook)
    book.reload()
    expect(book.cell(1).get_by_role("button", name="Stop")).to_be_enabled()
    book.command("notebook:interrupt-kernel")
    expect(panel.locator(".wb-notes")).to_contain_text(re.compile("stopped.*Stored as winner"))
    expect(book.cell(1).locator(".wb-static")).to_contain_text("Stored as winner")
    saved = without_waits(book.save())
    assert "Stored as winner" in saved.cells[1].outputs[-1].data["text/html"]


def test_it_shows_what_another_cell_stores(notebook):
    book = notebook(LOAD, CELL, "twice.at().tune(evals=7, progress=False);")
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    book.run(2)
    book.cell(1)
    await_points(panel, 7)
    expect(panel.locator(".wb-headline")).to_contain_text("stored winner")


def test_nothing_is_cut_short_in_a_narrow_window(notebook, page):
    page.set_viewport_size({"width": 800, "height": 1000})
    names = CELL.replace("PAD", "WORK_GROUP_SIZE_Y").replace("WG", "WORK_GROUP_SIZE_X")
    book = notebook(
        "import workbench as wb\nwb.load('a_rather_long_name_of_a_kernel.cl').explore()"
    )
    (book.folder / "a_rather_long_name_of_a_kernel.cl").write_text(
        names.partition("\n")[2] + f"\n#pragma wb option {'LONG_' * 8}NAME = a, b, c"
    )
    panel = book.run(0).locator(".wb-panel")
    expect(panel.locator(".wb-badge")).to_have_text("Right")
    clipped = "all => all.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.innerText)"
    assert panel.locator("button, label, .wb-title").evaluate_all(clipped) == []
    menu, field = (panel.locator(f".wb-controls {name}") for name in ("select", "[type=text]"))
    assert menu.first.bounding_box()["height"] == field.first.bounding_box()["height"]
    title, copy = (
        panel.locator(name).bounding_box() for name in (".wb-title", ".wb-copy >> nth=0")
    )
    assert title["x"] + title["width"] <= copy["x"] or title["y"] + title["height"] <= copy["y"]
