"""The Output tab's pictures, with a mouse and with keys."""

import re

from playwright.sync_api import expect

CELL = """%%gpukernel
#pragma wb size b = 3, m = 600, n = 1000
#pragma wb tune BUG = 1, 0
#pragma wb in x[b, m, n]
#pragma wb scratch h[b, m, n]
#pragma wb out y[b, m]
#pragma wb launch spread: global = (n, m, b)
#pragma wb launch pick: global = (m, b)
#pragma wb init x = np.arange(b * m * n).reshape(b, m, n)
#pragma wb expect h = 2 * x
#pragma wb expect y = h[..., 0]
__kernel void spread(int m, int n, __global const float *x, __global float *h) {
const int i = (get_global_id(2) * m + get_global_id(1)) * n + get_global_id(0);
h[i] = BUG && i == 1077777 ? 5 : 2 * x[i];
}
__kernel void pick(int m, int n, __global const float *h, __global float *y) {
const int i = get_global_id(1) * m + get_global_id(0);
y[i] = h[i * n];
}"""


def test_one_wrong_element_is_found_zoomed_to_and_read(notebook, page):
    book = notebook("%load_ext workbench", CELL)
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    expect(panel.locator(".wb-message")).to_contain_text("Launch 1 (spread) went wrong")
    panel.get_by_role("tab", name="Output").click()
    expect(panel.locator(".wb-findings")).to_contain_text("1 of 1,800,000 elements is wrong")
    panes, readout = panel.locator(".wb-output-panes"), panel.locator(".wb-output-readout")
    shown = panel.locator(".wb-output-bar .wb-aside")
    wrong = "h[1, 477, 777] = 5, expected 2155554, off by -2.16e+6: wrong"
    expect(panel.locator(".wb-output-ring")).to_have_count(1)
    panes.press("Enter")
    expect(readout).to_have_text(wrong)
    panes.press("+")
    expect(shown).to_have_text("rows 402 to 551, columns 652 to 901")
    expect(readout).to_have_text(wrong)
    panes.press("ArrowRight")
    expect(readout).to_have_text("h[1, 477, 778] = 2155556, expected 2155556, off by 0: right")

    box = panel.locator(".wb-output-frame canvas").first.bounding_box()
    page.mouse.move(box["x"] + 0.1, box["y"] + 0.1)
    expect(readout).to_contain_text(re.compile(r"h\[1, 402, 652\]"))
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.up()
    expect(shown).to_have_text(re.compile("rows 402 to 47[67], columns 652 to 77[67]"))

    panel.get_by_label("Axis 1:").fill("477")
    page.keyboard.press("Enter")
    expect(shown).to_have_text("elements 0 to 999")
    panes.press("Enter")
    expect(readout).to_have_text(wrong)
    panel.get_by_label("Axis 0:").press("ArrowUp")
    expect(readout).to_contain_text("h[2, 477, 777]")

    panel.get_by_label("Buffer").select_option(index=1)
    expect(panel.locator(".wb-findings")).to_have_text("All of its 1,800 elements are right.")
    panel.get_by_label("BUG").uncheck()
    expect(panel.locator(".wb-launches")).to_contain_text(re.compile(r"s spread.*s pick"))
    expect(panel.get_by_label("Buffer")).not_to_contain_text("wrong")
