"""The Assembly tab's source and instructions, with a mouse and with keys."""

from playwright.sync_api import expect

CELL = """%%gpukernel
#pragma wb size n = 4096
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = 64
#include <workbench/portable.h>
__kernel void twice(__global const float *x, __global float *y) {
const int i = get_global_id(0);
const float v = x[i];  // <b>read</b>
y[i] = 2 * v;
}"""


def test_pointing_at_a_line_marks_its_instructions_and_back(notebook, page):
    book = notebook("%load_ext workbench", CELL)
    book.run(0)
    panel = book.run(1).locator(".wb-panel")
    panel.get_by_role("tab", name="Assembly").click()
    source, listing = (panel.locator(".wb-linked pre").nth(n) for n in (0, 1))
    source.get_by_text("<b>read</b>").hover()
    expect(listing.locator(".wb-marked", has_text="LDG")).to_have_count(1)
    listing.get_by_text("STG").hover()
    expect(source.locator(".wb-marked")).to_have_text("y[i] = 2 * v;")

    panel.get_by_label("Show").select_option("PTX")
    expect(listing).to_contain_text(".entry")
    source.get_by_text("y[i] =").click()
    page.keyboard.press("ArrowUp")
    expect(listing.locator(".wb-marked", has_text="ld.global")).to_have_count(1)
