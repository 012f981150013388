"""The layout viewer under a real pointer: as a saved page, in a notebook, and as a panel's tab."""

import io
import json
import re
import time
from collections import Counter
from pathlib import Path

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from workbench import matrix
from workbench.widgets.layouts.spec import describe

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "09_mfma_layouts.ipynb"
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
        self.shows("")

    def menu(self, label):
        return self.el.get_by_label(label, exact=True)

    def chosen(self, label):
        return self.menu(label).locator("option:checked")

    def type(self, text):
        """At a typist's pace. Playwright would wait for each picture, and the menu would forget."""
        session, start = self.el.page.context.new_cdp_session(self.el.page), time.time() - 2
        for index, key in enumerate(text):
            event = {"type": "keyDown", "key": key, "text": key, "timestamp": start + index / 20}
            session.send("Input.dispatchKeyEvent", event)

    def zoomed(self, state):
        expect(self.el.locator(".wb-layout-board").first).to_have_attribute("data-zoomed", state)

    def save(self, path):
        with self.el.page.expect_download() as download:
            self.press("Save as a page")
        download.value.save_as(path)
        return path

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


def test_wgmma_has_b_in_shared_memory(viewer):
    viewer.choose("Architecture", "NVIDIA Hopper (wgmma)")
    viewer.choose("Instruction", (one := matrix.instruction("wgmma.m64n64k16")).name)
    viewer.hover("D0", 41, 9)
    expect(viewer.readout).to_contain_text("B[0-15][9]shared memoryfrom byte 1168")
    expect(viewer.readout).to_contain_text("D[41][9]wave 2, lane 4v7")
    viewer.press("Local memory")
    viewer.choose("Swizzle", "64 bytes")
    viewer.choose("Lines run along", "n")
    viewer.hover("B0", 11, 42)
    byte = one.shared("B", swizzle=64, transposed=True).byte
    expect(viewer.readout).to_contain_text(f"B[11][40-47] is at byte {byte[11, 40]},")
    assert viewer.lit("memory") == {divmod(int(each) // 16, 8) for each in byte[8:, 40]}
    viewer.press("C formulas")
    viewer.shows("B in shared memory: lines of 64 bytes along n")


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
    panel.get_by_role("tab", name="Layout").click()
    tab = Viewer(panel)
    tab.shows("v_mfma_f32_16x16x4")
    panel.locator(".widget-slider", has_text="SIDE").locator(".noUi-handle").press("ArrowRight")
    tab.shows(re.compile("v_mfma_f32_32x32x2"))
    tab.hover("A0", 3, 1)
    expect(tab.readout).to_contain_text("A[3][1]lane 35v0")
    book.save()
    assert book.path.stat().st_size < 40_000


def test_a_tile_shows_what_each_issue_broadcasts(viewer):
    viewer.choose("Wave tile", "64×64")
    viewer.shows("Issue 0 (cbsz:1 abid:0) broadcasts A's rows 0-31 from lanes 0-31.")
    viewer.shows("Issue 1 (cbsz:1 abid:1) broadcasts A's rows 32-63 from lanes 32-63.")
    viewer.choose("Issue", "1: cbsz:1 abid:1")
    expect(viewer.readout).to_contain_text("It adds to D[32-63][0-63].")
    assert viewer.lit("registers A") == {(lane, e) for lane in range(32, 64) for e in range(4)}
    assert viewer.lit("A0") == {(row, k) for row in range(32, 64) for k in range(4)}
    viewer.hover("D0", 3, 40)
    expect(viewer.readout).to_contain_text("in issue 0 (cbsz:1 abid:0).")

    for name, m, n in (("32x32x4f16", 64, 32), ("16x16x4f16", 128, 64), ("4x4x1f32", 32, 64)):
        tile = matrix.instruction(f"v_mfma_f32_{name}").tile(m, n)
        spec = json.dumps(describe(tile, {}))
        viewer.el.evaluate("(el, spec) => el.viewer.open(JSON.parse(spec))", spec)
        number, issue = [*enumerate(tile.issues())][-1]
        modifiers = " ".join(f"{key}:{value}" for key, value in issue.modifiers.items())
        viewer.choose("Issue", f"{number}: {modifiers}")
        viewer.el.page.mouse.move(0, 0)
        lanes = tile.instruction.layout("A" if n == 64 else "B", **issue.modifiers).lane
        sums = f"D[{issue.rows[0]}-{issue.rows[-1]}][{issue.cols[0]}-{issue.cols[-1]}]"
        expect(viewer.readout).to_contain_text(f"{lanes.min()}-{lanes.max()}. It adds to {sums}")


def test_a_search_says_what_it_did_and_never_makes_things_worse(viewer):
    viewer.choose("Architecture", "CDNA3 (gfx942)")
    viewer.choose("Instruction", "v_mfma_f32_16x16x4_f32")
    viewer.press("Local memory")
    viewer.shows("What-if. This slab is only what the menus describe.")
    viewer.choose("Lines run along", "m")
    viewer.press("Find a padding")
    viewer.shows("Found a padding: 2 cycles, down from 4.")
    viewer.press("Find a swizzle")
    viewer.shows("Found a swizzle: 2 cycles, as before. The padding is no longer needed")
    expect(viewer.chosen("of chunks of")).to_have_text("64 bytes")
    viewer.press("C formulas")
    viewer.shows("#define A_BYTE(row, col) ((col) * 128 + (((row) * 4) ^ ((col) % 2 * 64)))")

    viewer.press("Local memory")
    viewer.choose("Elements in a line", 16)
    viewer.press("Find a swizzle")
    viewer.shows("No swizzle is needed, so nothing was changed.")

    subjects = [
        matrix.instruction(name, arch)
        for name, arch in [
            *(("v_mfma_f32_32x32x2_f32", "cdna4"), ("v_mfma_f64_16x16x4_f64", "cdna3")),
            *(("v_mfma_i32_16x16x32_i8", "cdna3"), ("v_smfmac_f32_16x16x32_f16", "cdna3")),
            *(("v_wmma_f32_16x16x16_f16", "rdna3"), ("m16n8k16", "nvidia")),
        ]
    ]
    rows = viewer.el.evaluate(
        """async (el, specs) => {
            const { viewer } = el, rows = [];
            const drawn = async () => (await viewer.update(), viewer.view.cycles);
            for (const spec of JSON.parse(specs)) for (const alongK of [true, false])
            for (const length of [1, 68]) {
                viewer.open(spec, { matrix: "B", changes: { B: { alongK, length } } });
                const row = [await drawn()];
                for (const cure of ["padding", "swizzle", "padding"]) {
                    el.querySelector(`[aria-label="Find a ${cure}"]`).click();
                    row.push(await drawn(), viewer.said.finding);
                }
                rows.push(row);
            }
            return rows;
        }""",
        json.dumps([describe(each, {}) for each in subjects]),
    )
    for start, *steps in rows:
        cycles = [start, *steps[::2]]
        assert cycles == sorted(cycles, reverse=True)
        assert all(said.startswith(("Found a", "No ")) for said in steps[1::2])
    assert any("No swizzle in the menus does better" in row[4] for row in rows)


def test_every_control_works_by_keyboard(viewer, page):
    viewer.menu("Instruction").focus()
    viewer.type("v_mfma_f32_16x16x16")
    viewer.shows("16×16 fp16")
    viewer.el.get_by_role("button", name="Layout").focus()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    viewer.shows("16-way conflicts")
    controls = viewer.el.locator("button:enabled, select:enabled")
    names = controls.evaluate_all("all => all.map(each => each.ariaLabel)")
    for index in range(names.index("Local memory") + 1, names.index("Find a padding") + 1):
        page.keyboard.press("Tab")
        expect(controls.nth(index)).to_be_focused()
    page.keyboard.press("Space")
    viewer.shows("Found a padding")
    expect(viewer.el.get_by_role("button", name="Find a padding")).to_be_focused()

    viewer.press("Layout")
    viewer.el.get_by_role("application").focus()
    for key in ("ArrowDown", "PageDown", "PageDown", "ArrowUp", "ArrowRight"):
        page.keyboard.press(key)
    expect(viewer.readout).to_contain_text("D[15][1]lane 49v3")
    page.keyboard.press("+")
    viewer.zoomed("true")
    page.keyboard.press("-")
    viewer.zoomed("false")
    for key in ("PageDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(viewer.readout).to_contain_text("Lane 1 holds these.")


def test_a_drag_zooms_after_a_pause_and_the_zoom_ends_with_its_picture(viewer, page):
    viewer.choose("Instruction", "v_mfma_f32_16x16x16f16")
    viewer.hover("D0", 2, 2)
    page.mouse.down()
    page.wait_for_timeout(700)
    viewer.hover("D0", 6, 6)
    viewer.hover("D0", 10, 10)
    page.mouse.up()
    viewer.zoomed("true")
    viewer.choose("Instruction", "v_mfma_i32_16x16x16i8")
    viewer.zoomed("false")


@pytest.mark.parametrize("width", [440, 800, 1040, 1440])
def test_no_caption_is_cut_off(viewer, page, width):
    page.set_viewport_size({"width": width, "height": 1000})
    for view, grid in (("Layout", "A0"), ("Local memory", "memory")):
        viewer.press(view)
        top = viewer.el.locator(".wb-layout-stage").evaluate("el => el.offsetTop")
        viewer.hover(grid, 3, 0)
        assert viewer.el.locator(".wb-layout-stage").evaluate("el => el.offsetTop") == top
        assert not viewer.el.locator(".wb-layout-title, .wb-layout-said").evaluate_all(
            "all => all.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.innerText)"
        )


def test_the_table_of_issues_keeps_its_rows_in_a_narrow_window(viewer, page):
    page.set_viewport_size({"width": 440, "height": 1000})
    viewer.choose("Wave tile", "64×64")
    viewer.press("C formulas")
    rows = viewer.menu("the issues").locator("span")
    tops = "all => all.map((row) => new Set([...row.getClientRects()].map((r) => r.top)).size)"
    assert rows.evaluate_all(tops) == [1, 1, 1]


def test_what_bokeh_leaves_at_the_edge_of_its_canvas_is_hidden(viewer, page):
    for offset in (0.3, 0.7):
        viewer.el.evaluate(
            """async (el, offset) => {
                Object.assign(el.style, { position: "absolute", inset: `${offset}px` });
                await new Promise((done) => setTimeout(done, 300));
                const [view] = el.viewer.boards[0].figure.views.roots;
                const { ctx, canvas } = view.canvas_view.primary;
                ctx.save();
                ctx.resetTransform();
                ctx.strokeStyle = "#f00";
                ctx.strokeRect(0.5, 0.5, canvas.width - 1, canvas.height - 1);
                ctx.restore();
            }""",
            offset,
        )
        pixels = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)
        assert (pixels[..., 0] - pixels[..., 1:].max(axis=-1)).max() < 80


def test_keys_waiting_and_saving_in_a_notebook(notebook, page, tmp_path):
    book = notebook(
        "from workbench import matrix\n"
        "mfma = matrix.instruction('v_mfma_f32_16x16x16_f16', 'gfx942')\n"
        "mfma.tile(48, 16, 48, waves=(1, 3)).explore()",
        "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)",
    )
    viewer = Viewer(book.run(0))
    viewer.choose("Waves", "1×4")
    viewer.choose("Waves", "1×3")
    viewer.press("Local memory")
    viewer.choose("Operand", "B")
    viewer.choose("Padding", "8 bytes")
    viewer.choose("XOR swizzle", "2 ways")
    address = viewer.el.locator("pre").inner_text()
    saved = viewer.save(tmp_path / "page.html")

    book.theme("Dark")
    viewer.shows("")
    assert viewer.el.evaluate("el => el.viewer.theme.dark")

    # Each of these is a command to JupyterLab, which would change or delete the cell.
    viewer.press("Layout")
    for control in (viewer.menu("Colour by"), *viewer.el.locator("button, [tabindex]").all()):
        control.focus()
        for key in ("m", "a", "d", "d", "x", "ArrowDown"):
            page.keyboard.press(key)
        expect(control).to_be_focused()
    viewer.menu("Instruction").focus()
    viewer.type("v_mfma_f32_32x32x8_f")
    viewer.shows("32×8 fp16")
    page.keyboard.press("ArrowDown")
    viewer.shows("")
    expect(viewer.menu("Instruction")).to_be_focused()
    assert [cell.cell_type for cell in book.save().cells] == ["code", "code"]

    before = viewer.el.locator(".wb-layout-facts b").inner_text()
    book.run(1, wait=False)
    book.cell(0)
    viewer.menu("Architecture").select_option(label="CDNA1 (gfx908)")
    viewer.menu("Instruction").select_option(label="v_mfma_f32_4x4x1f32")
    viewer.el.get_by_role("button", name="C formulas").click()
    status = viewer.el.locator(".wb-layout-status")
    expect(status).to_contain_text(f"The picture still shows the earlier choice, {before}.")
    expect(viewer.chosen("Instruction")).to_have_text("v_mfma_f32_4x4x1f32")
    (book.folder / "go").touch()
    viewer.shows("// v_mfma_f32_4x4x1f32 on cdna1")
    expect(status).to_be_hidden()

    for leave, name in (
        (book.reopen, "v_mfma_f32_16x16x4f32"),
        (book.reload, "v_mfma_i32_4x4x4i8"),
    ):
        leave()
        viewer = Viewer(book.cell(0))
        viewer.choose("Instruction", name)
        expect(viewer.el.locator(".wb-layout-facts b")).to_have_text(name)

    other = page.context.new_page()
    other.goto(saved.as_uri())
    viewer = Viewer(other)
    assert viewer.el.locator("pre").inner_text() == address
    own = {"Wave tile": "48×16", "k": 48, "Waves": "1×3"}
    for label, option in [("Wave tile", "one instruction"), ("Wave tile", "32×32"), *own.items()]:
        viewer.choose(label, option)
    viewer.shows("9 issues for a 48×16×48 wave tile1×3 waves")
    assert viewer.el.locator("pre").inner_text() == address


SLABS = """%%gpukernel slabs
#pragma wb tune PAD = 0, 1, 4
#pragma wb out y[1]
#pragma wb launch global = 1
// wb slab A: length = 64, padding = 2 * PAD
__kernel void slabs(__global float *y) {
#ifdef __AMDGCN__
    __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, PAD);
    __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, c, 0, 0, PAD);
#endif
    y[0] = PAD;
}"""


def test_a_panel_shows_the_kernels_own_slab_for_one_target(notebook, page, tmp_path):
    book = notebook(
        "%load_ext workbench",
        SLABS,
        "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)",
    )
    book.run(0)
    panel = book.run(1)
    panel.get_by_role("tab", name="Layout").click()
    tab = Viewer(panel)
    tab.shows("cdna3")
    tab.press("Local memory")
    tab.shows("The kernel's slab.")
    tab.shows("16-way conflicts")
    tab.choose("Padding", "8 bytes")
    tab.shows("What-if. This is not the kernel's slab, which has lines of 64 elements along k.")
    tab.press("Back to the kernel's")
    tab.shows("16-way conflicts")
    tab.choose("Operand", "B")
    tab.shows("What-if. This is an example, not the kernel's slab.")
    tab.choose("Operand", "A")

    panel.get_by_label("Call", exact=True).select_option(index=1)
    tab.shows("v_mfma_f32_32x32x8_f16")
    knob = panel.locator(".widget-slider", has_text="PAD").locator(".noUi-handle")
    for padding in (2, 8):
        knob.press("ArrowRight")
        tab.shows(f"along k, padded by {padding} bytes.")
        tab.shows("v_mfma_f32_32x32x8_f16")
    tab.shows("No conflicts")
    saved = tab.save(tmp_path / "page.html")

    target = panel.get_by_label("Target", exact=True).locator("visible=true")
    book.run(2, wait=False)
    book.cell(1)
    target.select_option(label="gfx90a")
    expect(tab.el).to_contain_text("Waiting for the kernel")
    (book.folder / "go").touch()
    tab.shows("cdna2")
    panel.get_by_role("tab", name="Assembly").click()
    expect(panel.get_by_role("button", name="Check for races")).to_be_visible()
    expect(target).to_have_value("gfx90a")
    target.select_option(label="gfx908")
    panel.get_by_role("tab", name="Layout").click()
    tab.shows("cdna1")

    page.goto(saved.as_uri())
    Viewer(page).shows(re.compile("The kernel's slab.*along k, padded by 8 bytes"))
