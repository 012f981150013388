"""The panel in a real JupyterLab, as a user drives it."""

import re
from pathlib import Path

from playwright.sync_api import expect

from workbench.runtime import Database

LOAD = "%load_ext workbench\nimport workbench as wb\nkept = 41"
#: PAD makes the space too large to finish, and BROKEN has a setting that crashes.
TWICE = """\
#pragma wb size n = 4096
#pragma wb tune WG = 32, 64, 128
#pragma wb tune PAD = 0..499
#pragma wb option BROKEN = no, crash, syntax
#pragma wb let FAULT = (BROKEN == crash) + 2 * (BROKEN == syntax)
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = (cdiv(n, WG) + PAD) * WG, local = WG
#pragma wb expect y = 2 * x
__kernel void twice(const int n, __global const float *x, __global float *y) {
const int i = get_global_id(0);
#if FAULT == 1
y[(long)n << 34] = 1.0f;
#elif FAULT == 2
y[i] = nothing;
#endif
if (i < n) y[i] = 2 * x[i];
}"""
ROWS = """el => {
    const sources = el.figure?.views && el.figure.sources;
    return sources ? ["right", "finals"].flatMap((name) => [...sources.get(name).data.x]) : [];
}"""
#: Where the first trial is drawn, once the plot has caught up with its rows.
FIRST = """async (el) => {
    el.scrollIntoView({ block: "center" });
    const view = el.figure.views.roots[0];
    // Bokeh's promise can stay open for ever once a repaint has been superseded.
    await Promise.race([view.ready, new Promise((done) => setTimeout(done, 3000))]);
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    const { x, y } = el.figure.sources.get("right").data;
    const corner = view.canvas_view.el.getBoundingClientRect();
    const { x_scale, y_scale } = view.frame;
    return [corner.x + x_scale.compute(x[0]), corner.y + y_scale.compute(y[0])];
}"""


def await_rows(view, condition):
    """Wait until the trial numbers in the browser's plot, as `rows`, meet a condition."""
    plot = view.locator(".wb-plot").first
    view.page.wait_for_function(
        f"el => {{ const rows = ({ROWS})(el); return {condition}; }}", arg=plot.element_handle()
    )
    return sorted(plot.evaluate(ROWS))


def button(view, name):
    return view.get_by_role("button", name=name, exact=True)


def settled(panel, setting):
    headline = panel.locator('.wb-state[data-pending="false"] .wb-headline')
    expect(headline.locator(".wb-setting")).to_have_text(setting)
    return headline


def test_a_race_turns_the_verdict_once_the_panel_is_idle(notebook):
    racy = Path(__file__).parents[1] / "verdicts/races/shared_row_mean.cl"
    book = notebook(LOAD, f"%%gpukernel\n{racy.read_text()}")
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    headline = settled(panel, "BUG=1")
    expect(headline.locator(".wb-depth")).to_have_text("wide check")
    expect(headline.locator(".wb-badge")).to_have_text("Wrong")
    expect(headline).to_contain_text("mean = sum / 64;")
    expect(headline.locator(".wb-time")).to_have_count(0)


def test_printf_is_shown_as_text(notebook):
    printing = TWICE.replace("if (i < n)", 'if (!i) printf("<b>%d</b>\\n", n);\nif (i < n)')
    book = notebook(LOAD, f"%%gpukernel\n{printing}")
    book.run(0)
    printed = settled(book.run(1).locator(".wb-panel"), "WG=32, PAD=0").locator(".wb-printed")
    expect(printed).to_have_text("<b>4096</b>")
    expect(printed).to_have_css("word-break", "normal")


def test_type_move_crash_and_run_again(notebook, page):
    book = notebook(LOAD, "", "print(kept + 1, twice.name)")
    book.run(0)
    book.type(1, f"%%gpukernel\n{TWICE}")
    cell = book.run(1)
    panel = cell.locator(".wb-panel")
    expect(settled(panel, "WG=32, PAD=0").locator(".wb-time")).to_have_text(re.compile(r"\d .s"))
    expect(cell.locator(".wb-static")).to_be_hidden()

    panel.get_by_role("slider").first.press("ArrowRight")
    expect(settled(panel, "WG=64, PAD=0")).to_contain_text(re.compile(r"\d× the default"))
    assert await_rows(panel, "rows.length >= 2") == [1, 2]

    panel.get_by_label("BROKEN").select_option("crash")
    expect(panel.locator(".wb-badge")).to_have_text("Crashed")
    expect(book.run(2)).to_contain_text("42 twice")

    panel.get_by_label("BROKEN").select_option("syntax")
    expect(panel.locator(".wb-message")).to_contain_text("cell:16:8")
    page.wait_for_function(
        """() => JSON.stringify(window.jupyterapp.shell.currentWidget.model.cells.get(1).toJSON())
            .includes('"line":16')"""
    )

    panel.get_by_label("BROKEN").select_option("no")
    expect(panel.locator(".wb-badge")).to_have_text("Right")
    book.type(1, f"%%gpukernel\n{TWICE}\n// <img src=x onerror=alert(1)>")
    book.run(1)
    expect(settled(panel, "WG=64, PAD=0")).to_contain_text("the previous edit")
    for title in ("Heat map", "Knobs", "Edits"):
        panel.get_by_role("tab", name=title).click()
        expect(panel.locator(".wb-page:visible canvas").first).to_be_visible()
    ink = "el => el.figure?.plot.below[0].major_label_text_color"
    plot = panel.locator(".wb-page:visible .wb-plot")
    light = page.wait_for_function(ink, arg=plot.element_handle()).json_value()
    book.theme("Dark")
    page.wait_for_function(
        f"([el, light]) => ({ink})(el) !== light", arg=[plot.element_handle(), light]
    )
    book.theme("Light")
    panel.get_by_role("tab", name="Source").click()
    expect(panel.locator(".wb-page:visible")).to_contain_text("<img src=x")


def test_tune_stop_tap_save_and_reload(notebook, page, device):
    rule = "#pragma wb tune ALLOWED = 1, 0\n#pragma wb require ALLOWED"
    book = notebook(LOAD, f"%%gpukernel\n{TWICE}\n{rule}", "print(kept + 1)")
    page.evaluate(
        """() => window.addEventListener("kernel-workbench:winners-changed", () => {
            window.changes = (window.changes ?? 0) + 1;
        })"""
    )
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    panel.locator(".wb-budget select").select_option("1 h")
    button(panel, "Tune").click()
    await_rows(panel, "rows.length >= 6")
    expect(panel.locator(".wb-progress")).to_contain_text("left")
    expect(book.run(2)).to_contain_text("42")
    button(panel, "Stop").click()
    expect(panel.locator(".wb-notes")).to_contain_text(re.compile("stopped.*Stored as winner"))
    expect(panel.locator(".wb-tag").last).to_have_text("stored winner")
    page.wait_for_function(
        "el => el.figure.sources.get('finals').data.x.length",
        arg=panel.locator(".wb-plot").element_handle(),
    )
    page.wait_for_function("() => window.changes === 1")

    assert Database(book.folder / "db.sqlite").lookup("twice", device).size_match == "exact"

    # The knobs first go to a setting that has no point, so that any point's tap is seen.
    panel.get_by_label("ALLOWED").uncheck()
    expect(panel.locator(".wb-message")).to_contain_text("require ALLOWED fails")
    page.mouse.click(*panel.locator(".wb-plot").evaluate(FIRST))
    expect(panel.locator(".wb-badge")).to_have_text("Right")
    expect(panel.get_by_label("ALLOWED")).to_be_checked()

    button(panel, "Save as winner").click()
    expect(panel.locator(".wb-notes")).to_contain_text(re.compile(r"^WG=.*[Ss]tored"))
    page.wait_for_function("() => window.changes === 2")

    before = await_rows(panel, "rows.length >= 6")
    book.reload()
    after = await_rows(panel, f"rows.length >= {len(before)}")
    assert after == list(range(1, len(after) + 1))
    button(panel, "Load default").click()
    settled(panel, "WG=32, PAD=0, ALLOWED=1")
    assert book.path.stat().st_size < 200_000


def test_a_blocking_study_draws_live_and_has_a_report(notebook, page, without_waits):
    tune = "study = wb.load('twice.cl').at().tune(seconds=3600)\nstudy.report('report.html');"
    book = notebook(LOAD, tune)
    (book.folder / "twice.cl").write_text(TWICE)
    book.run(0)
    view = book.run(1, wait=False).locator(".wb-panel")
    await_rows(view, "rows.length >= 3")
    book.command("notebook:interrupt-kernel")
    expect(view).to_contain_text(re.compile("stopped.*Stored as winner"))
    book.run(0)
    rows = await_rows(view, "el.figure.sources.get('finals').data.x.length")
    saved = without_waits(book.save())
    assert "Stored as winner" in saved.cells[1].outputs[-1].data["text/html"]

    page.goto((book.folder / "report.html").as_uri())
    assert await_rows(page.locator("body"), "rows.length") == rows
    expect(page.locator(".wb-plot").last.locator("canvas").first).to_be_visible()


def test_stand_ins_for_the_extensions_and_the_kernel(notebook, page):
    page.route("**/kernel-workbench/bokeh/**", lambda route: route.fulfill(body=""))
    # This listener comes before the extension's, and takes only the first request.
    page.add_init_script(
        """window.addEventListener("kernel-workbench:new-cell", (event) => {
            event.stopImmediatePropagation();
            if (!window.offered) event.preventDefault();
            window.offered = event.detail.source;
        }, { capture: true })"""
    )
    book = notebook(LOAD, "wb.load('twice.cl').explore(WG=64)")
    (book.folder / "twice.cl").write_text(TWICE)
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    assert await_rows(panel, "rows.length >= 2") == [1, 2]
    assert page.evaluate("typeof window.Bokeh") == "undefined"

    button(panel, "Copy to a new cell").click()
    assert page.evaluate("window.offered") == f"%%gpukernel twice\n{TWICE}"
    expect(panel.locator("dialog")).to_have_count(0)
    button(panel, "Copy to a new cell").click()
    expect(panel.locator("dialog textarea")).to_have_value(f"%%gpukernel twice\n{TWICE}")
    button(panel, "Close").click()

    page.evaluate("() => window.jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(panel).to_be_hidden()
    expect(book.cell(1).locator(".wb-static .wb-time")).to_be_visible()
