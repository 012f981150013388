"""The Profile tab, and the heat that it puts beside the cell's lines."""

from playwright.sync_api import expect

KERNEL = """\
%%gpukernel
#pragma wb size n = 4096
#pragma wb tune WG = 64, 32
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = WG
#pragma wb expect y = np.exp(0.1 * x)
#pragma wb flops n
__kernel void grow(__global const float *x, __global float *y) {
    const int i = get_global_id(0);
    y[i] = exp(0.1 * x[i]);  // <b>doubles</b>
}"""


def test_a_finding_shows_in_the_tab_and_beside_its_line_until_an_edit(notebook, page):
    book = notebook(KERNEL)
    cell = book.run(0)
    cell.get_by_role("tab", name="Profile").click()
    cell.get_by_role("button", name="Profile", exact=True).click()
    expect(cell.locator("ol li")).to_contain_text(["cell:11 This line computes in double"])
    expect(cell.locator("code").filter(has_text="<b>doubles</b>")).to_have_count(1)
    bar = cell.locator(".kw-heat-finding")
    line = cell.locator(".cm-line").filter(has_text="exp(0.1 * x[i])")
    assert "double precision" in bar.get_attribute("title")
    assert abs(bar.bounding_box()["y"] - line.bounding_box()["y"]) < 4
    line.click()
    page.keyboard.type(" ")
    expect(cell.locator(".kw-heat")).to_have_count(0)
