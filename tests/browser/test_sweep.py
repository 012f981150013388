"""A sweep's live view in a real JupyterLab."""

from pathlib import Path

from playwright.sync_api import expect

LADDER = Path(__file__).parent.parent / "api" / "sweeps" / "ladder.cl"
WINNERS = "el => el.figure?.views && el.figure.sources.get('winners').data.x.length"


def test_a_sweep_is_drawn_as_it_runs_stops_on_request_and_leaves_a_summary(notebook):
    book = notebook(
        f"import workbench as wb\nladder = wb.load({str(LADDER)!r})\n"
        "sweep = ladder.sweep(n=range(64, 4000), evals=3, cache='hot', wait=False)\nsweep",
        "sweep.cover(10**6)",
    )
    view = book.run(0).locator(".wb-panel")
    expect(view.locator(".wb-status")).to_contain_text("of 3,936 problems")
    plot = view.locator(".wb-plot").element_handle()
    book.page.wait_for_function(f"el => ({WINNERS})(el) >= 2", arg=plot)
    view.get_by_role("button", name="Stop").click()
    expect(view).to_contain_text("The same sweep goes on from here.")
    expect(book.run(1).locator(".wb-static")).to_contain_text("1 configuration in 1 build")

    saved = [output.get("data", {}) for output in book.save().cells[0].outputs]
    assert any("(stopped)" in data.get("text/html", "") for data in saved)
    assert any("<th>K</th>" in data.get("text/html", "") for data in saved)
