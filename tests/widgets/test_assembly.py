"""The Assembly tab with AMD's targets, and its race check."""

import pytest

import workbench as wb

pytestmark = pytest.mark.slow

FLIP = """\
#pragma wb size n = 64
#pragma wb tune WG = 32, 16
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n, local = WG
__kernel void flip(__global const float *x, __global float *y) {
    __local float tile[WG];
    tile[get_local_id(0)] = tanh(x[get_global_id(0)]);  // <i>
    if (WG == 16) barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = tile[WG - 1 - get_local_id(0)];
}"""


def test_figures_and_findings_belong_to_the_setting_shown(screen):
    view = screen(wb.parse(FLIP))
    view.open("Assembly")
    assert (view["Target"].value, len(view["Target"].options)) == ("gfx942", 4)
    assert "<b>128</b> <span>bytes of LDS" in view.html
    assert "leave out the code of tanh" in view.html
    assert '<span class="wb-keyword">ds_read_b32</span>' in view.html
    assert ".amdhsa" not in view.html

    view.press("Check for races")
    assert "Read-write data race in local memory" in view.html
    assert "&lt;text&gt;:8:" in view.html
    assert "// &lt;i&gt;" in view.html

    view.set("WG", 16)
    assert "<b>64</b> <span>bytes of LDS" in view.html
    assert "Race check" not in view.html
    view.press("Check for races")
    assert "No race, stray access or divergent barrier" in view.html


def test_a_target_that_only_has_layouts_says_so(screen):
    call = "#ifdef __GFX11__\n__builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c);\n#endif"
    view = screen(wb.parse(f"{FLIP}\n{call}"))
    view.open("Assembly")
    assert view["Target"].value == "gfx1100"
    assert "gfx1100 has layouts, but no assembly. Choose from: gfx908" in view.html
