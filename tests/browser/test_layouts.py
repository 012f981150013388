"""The layout viewer under a real pointer: as a saved page, in a notebook, and as a panel's tab."""

import json
import re
from collections import Counter
from pathlib import Path

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

from workbench import matrix
from workbench.widgets.layouts.spec import describe

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "mfma_layouts.ipynb"
BOARD = "el.viewer.boards.find((each) => each.grid(name))"
CENTRE = f"""(el, [name, row, col]) => {{
    const board = {BOARD}, grid = board.grid(name);
    board.el.scrollIntoView({{ block: "nearest" }});
    const corner = board.el.getBoundingClientRect();
    return [corner.x + grid.x + (col + 0.5) * grid.cw, corner.y + grid.y + (row + 0.5) * grid.ch];
}}"""
#: The cells that are not dimmed, read from the pixels of Bokeh's upper canvas.
LIT = f"""async (el, name) => {{
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    const board = {BOARD}, grid = board.grid(name), lit = [];
    const {{ ctx, canvas }} = board.figure.views.roots[0].canvas_view.overlays;
    const {{ data }} = ctx.getImageData(0, 0, canvas.width, canvas.height);
    for (let row = 0; row < grid.rows; row++) for (let col = 0; col < grid.cols; col++) {{
        const [x, y] = [grid.x + (col + 0.5) * grid.cw, grid.y + (row + 0.5) * grid.ch];
        const alpha = data[4 * (Math.round(y) * canvas.width + Math.round(x)) + 3];
        if (alpha < 100) lit.push([row, col]);
    }}
    return lit;
}}"""


class Viewer:
    def __init__(self, within):
        self.el = within.locator(".wb-layout")
        self.readout = self.el.locator(".wb-layout-readout")
        self.shows("")

    def shows(self, text):
        expect(self.el).to_contain_text(text)
        expect(self.el).to_have_attribute("aria-busy", "false")

    def choose(self, label, option):
        self.el.get_by_label(label, exact=True).select_option(label=str(option))
        self.shows("")

    def press(self, name):
        self.el.get_by_role("button", name=name).click()

    def hover(self, grid, row, col):
        self.el.page.mouse.move(*self.el.evaluate(CENTRE, [grid, row, col]))

    def lit(self, grid):
        return {tuple(cell) for cell in self.el.evaluate(LIT, grid)}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    one = matrix.instruction("v_mfma_f32_32x32x4f16", "cdna1")
    return one.save(tmp_path_factory.mktemp("layouts") / "page.html", cbsz=1, abid=1)


@pytest.fixture
def viewer(page, saved):
    page.goto(saved.as_uri())
    return Viewer(page)


def test_a_saved_page_lights_what_belongs_together(viewer, page):
    viewer.shows("A's block 1 is broadcast")
    viewer.hover("D0", 5, 7)
    expect(viewer.readout).to_contain_text("A[5][0-3] of block 0lane 37v0-v1")
    viewer.choose("cbsz", 0)
    viewer.hover("D0", 5, 7)
    expect(viewer.readout).to_contain_text("A[5][0-3] of block 0lane 5v0-v1")

    viewer.choose("Wave tile", "64×64")
    viewer.choose("Waves", "2×2")
    viewer.hover("D0", 100, 37)
    expect(viewer.readout).to_contain_text("D[100][37]wave 2, lane 37v48")
    viewer.shows("Registers of wave 2")

    page.emulate_media(color_scheme="dark")
    viewer.choose("Instruction", "v_mfma_f32_16x16x16f16")
    viewer.hover("D0", 5, 7)
    expect(viewer.readout).to_contain_text("D[5][7]lane 23v1")
    expect(viewer.el.locator(".wb-layout-tip")).to_have_text("D[5][7] · lane 23 · v1")
    assert viewer.el.evaluate("el => el.viewer.theme.dark")
    assert viewer.lit("A0") == {(5, k) for k in range(16)}
    assert viewer.lit("B0") == {(k, 7) for k in range(16)}
    assert viewer.lit("registers A") == {(lane, e) for lane in (5, 21, 37, 53) for e in range(4)}
    assert viewer.lit("registers D") == {(23, 1)}
    page.mouse.down()
    page.mouse.up()
    page.mouse.move(0, 0)
    page.keyboard.press("ArrowDown")
    expect(viewer.readout).to_contain_text("D[6][7]lane 23v2")
    page.keyboard.press("Escape")

    viewer.hover("lanes", 23, 0)
    expect(viewer.readout).to_contain_text("Lane 23")
    assert viewer.lit("D0") == {(row, 7) for row in range(4, 8)}
    assert viewer.lit("A0") == {(7, k) for k in range(4, 8)}

    viewer.choose("Architecture", "CDNA4 (gfx950)")
    viewer.shows("Unconfirmed")
    viewer.press("C formulas")
    viewer.shows("#define D_COL(lane, e) ((lane) % 16)")


def test_the_browser_reads_the_digits_as_python_does(viewer):
    one = matrix.instruction("v_mfma_f32_16x16x4f16")
    cases = [(each, {}) for each in matrix.instructions("rdna4") + matrix.instructions("cdna4")]
    cases += [(one, {"cbsz": 1, "abid": 1, "blgp": 3}), (one.tile(32, 96, 8, waves=(2, 3)), {})]
    cases += [(matrix.instruction("wmma_f16_16x16x16_f16_w64"), {"opsel": 4})]
    found = viewer.el.evaluate(
        """(el, all) => JSON.stringify(JSON.parse(all).flatMap((s) => s.operands.map((given) => {
            const operand = new el.viewer.view.operands.A.constructor(given, s.start);
            const { blocks, rows, cols } = operand;
            return Array.from({ length: blocks * rows * cols }, (_, i) => {
                const [block, row] = [Math.floor(i / cols / rows), Math.floor(i / cols) % rows];
                const place = operand.place({ block, row, col: i % cols });
                const held = operand.elements(place)
                    .map((e) => (e.block * rows + e.row) * cols + e.col);
                return held.includes(i) ? (place.slot * 16 + place.wave) * 64 + place.lane : -1;
            });
        })))""",
        json.dumps([describe(*case) for case in cases]),
    )
    layouts = [
        subject.layout(name, **modifiers)
        for subject, modifiers in cases
        for name in getattr(subject, "instruction", subject).matrices
    ]
    for layout, places in zip(layouts, json.loads(found), strict=True):
        slot = (32 * layout.register + layout.bit_lo) // layout.bits
        assert ((slot * 16 + layout.wave) * 64 + layout.lane).ravel().tolist() == places


def test_bank_conflicts_and_their_cures(viewer):
    def cycles(layout, size, phases):
        """Counted afresh, from the address that the viewer offers for pasting."""
        body = viewer.el.locator("pre").inner_text().partition("col) ")[2].replace("/", "//")
        _, row, col = np.indices(layout.shape)
        byte = eval(body, {"row": row, "col": col})
        assert len(set(byte.flat)) == byte.size
        load = (32 * layout.register + layout.bit_lo) // (8 * size)
        asked = (
            byte[np.isin(layout.lane, p) & (load == n)] for p in phases for n in set(load.flat)
        )
        return sum(max(Counter(word % 32 for word in set(each // 4)).values()) for each in asked)

    viewer.choose("Architecture", "CDNA3 (gfx942)")
    viewer.choose("Instruction", "v_mfma_f32_16x16x16_f16")
    viewer.press("Local memory")
    viewer.shows("Bank model: 32 banks")
    a = matrix.instruction("v_mfma_f32_16x16x16_f16").layout("A")
    quarters = np.arange(64).reshape(4, 16)
    viewer.shows("16-way conflicts1 load of 8 bytes a lane: 64 cycles where 4 would do")
    assert cycles(a, 8, quarters) == 64
    viewer.hover("memory", 3, 0)
    expect(viewer.readout).to_contain_text(
        "Lane 3: byte 384, bank 0, phase 0. That bank must also serve lanes 0-2, 4-15"
    )
    viewer.choose("Padding", "16 bytes")
    viewer.shows("2-way conflicts1 load of 8 bytes a lane: 8 cycles")
    assert cycles(a, 8, quarters) == 8
    viewer.choose("Padding", "4 bytes")
    viewer.shows("2 loads of 4 bytes")
    for cure, sign in (("Find a padding", "* 136"), ("Find a swizzle", "^")):
        viewer.press(cure)
        viewer.shows(sign)
        viewer.shows("No conflicts")
        assert cycles(a, 8, quarters) == 4

    # Loads of 16 bytes pair lanes 0-3 with lanes 20-23.
    viewer.choose("Instruction", "v_smfmac_f32_16x16x32_f16")
    viewer.choose("Operand", "B")
    viewer.choose("Padding", "16 bytes")
    first = [[0, 20], [4, 16], [8, 28], [12, 24]]
    phases = [half + np.add.outer(pair, range(4)) for half in (0, 32) for pair in first]
    b = matrix.instruction("v_smfmac_f32_16x16x32_f16").layout("B")
    viewer.shows("1 load of 16 bytes a lane: 16 cycles where 8 would do")
    assert cycles(b, 16, phases) == 16

    viewer.choose("Architecture", "NVIDIA (mma.sync)")
    viewer.shows("8-way conflicts1 load by ldmatrix")
    viewer.press("Find a swizzle")
    viewer.shows("^ ((row) % 8 * 16)")


def test_in_a_notebook_and_in_a_panel(notebook, page):
    sources = [c.source for c in nbformat.read(NOTEBOOK, 4).cells if c.cell_type == "code"]
    book = notebook(sources[0], sources[2])
    viewer = Viewer(book.run(0))
    expect(book.cell(0).locator(".wb-static")).to_be_hidden()
    viewer.choose("Instruction", "v_mfma_f32_32x32x8_f16")
    viewer.shows("32×8 fp16")

    sent = []
    book.page.expose_function("sent", sent.append)
    page.evaluate(
        """() => window.jupyterapp.shell.currentWidget.sessionContext.session.kernel.anyMessage
        .connect((_, { msg, direction }) => direction === "send" && sent(msg.header.msg_type))"""
    )
    viewer.hover("D0", 9, 2)
    expect(viewer.readout).to_contain_text("D[9][2]lane 2v5")
    assert viewer.lit("A0") == {(9, k) for k in range(8)}
    assert "comm_msg" not in sent
    with page.expect_download() as download:
        viewer.press("Save as a page")
    assert "<title>v_mfma_f32_32x32x8_f16" in download.value.path().read_text("utf-8")
    assert "comm_msg" in sent

    panel = book.run(1)
    panel.locator(".lm-TabBar-tab", has_text="Layout").click()
    tab = Viewer(panel)
    tab.shows("v_mfma_f32_16x16x4")
    panel.locator(".widget-slider", has_text="SIDE").locator(".noUi-handle").press("ArrowRight")
    tab.shows(re.compile("v_mfma_f32_32x32x2"))
    tab.hover("A0", 3, 1)
    expect(tab.readout).to_contain_text("A[3][1]lane 35v0")
    book.save()
    assert book.path.stat().st_size < 40_000
