"""What the panel hands to the extension: a winner to the sidebar, and a source to a new cell."""

from playwright.sync_api import expect

import workbench as wb

LOAD = "import workbench as wb"


def test_a_winner_saved_in_the_panel_reaches_the_open_sidebar(notebook, page):
    book = notebook(LOAD, "wb.load('gemv').explore(m=64, n=64)")
    book.command("kernel-workbench:show-winners")
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    expect(panel.locator(".wb-badge")).to_have_text("Right")
    sidebar = page.locator(".kw-sidebar")
    expect(sidebar).to_be_visible()
    expect(sidebar.locator(".kw-winner")).to_have_count(0)

    panel.get_by_role("button", name="Save as winner").click()
    expect(sidebar.locator("h3")).to_have_text(["gemv"])
    expect(sidebar.locator(".kw-winner")).to_contain_text("m=64, n=64")
    sidebar.locator(".kw-winner summary").click()
    expect(sidebar.locator(".kw-winner code").first).to_contain_text("WG=256")


def test_a_built_in_is_copied_to_a_cell_that_runs(notebook, page):
    book = notebook(LOAD, "wb.load('gemv').explore(m=64, n=64)", "print(gemv.hash)")
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    panel.get_by_role("button", name="Copy to a new cell").click()
    page.wait_for_function("() => jupyterapp.shell.currentWidget.model.cells.length === 5")
    expect(panel.locator("dialog")).to_have_count(0)
    setup, copy = (cell.source for cell in book.save().cells[2:4])
    assert setup == "%load_ext workbench"
    assert copy.partition("\n")[2].strip() == wb.load("gemv").text.strip()

    expect(book.run(3).locator(".wb-panel .wb-badge")).to_have_text("Right")
    expect(book.run(4).locator(".jp-OutputArea")).not_to_contain_text("Error")
