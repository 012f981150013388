"""Directives that read the source's own macros, or replace them."""

from pathlib import Path

import pytest

import workbench as wb

FILL = """
#pragma wb out y[WIDTH]
#pragma wb launch global = WIDTH, local = WG
#pragma wb expect y = WIDTH
#include "fill.cl"
"""
KERNEL = """__kernel void fill(__global int *y) {
    y[get_global_id(0)] = WIDTH + WG - get_local_size(0);
}
"""


@pytest.mark.parametrize(
    "defines",
    [
        "#define WIDTH 4096\n#define WG 8\n",
        "#ifndef WIDTH\n#define WIDTH 4\n#endif\n#undef WG\n# define WG (4 * \\\n 2) /* a\nb */\n",
        "#ifdef S\n#define WIDTH 8\n#define WG 1\n#else\n#define WIDTH 9\n#define WG 8\n#endif\n",
    ],
)
def test_a_size_or_a_knob_replaces_the_files_own_define(defines):
    Path("fill.cl").write_text(defines + KERNEL)
    template = wb.parse("#pragma wb size WIDTH = 64\n#pragma wb tune WG = 4, 16" + FILL)
    assert template.at(WIDTH=32).run(WG=16).ok
    Path("fill.cl").write_text(defines + "oops\n" + KERNEL)
    broken = wb.parse(template.text).at().run()
    assert broken.diagnostics[0].where[:2] == ("fill.cl", defines.count("\n") + 1)


def test_the_files_own_value_is_the_default_if_it_is_listed():
    assert wb.parse("#pragma wb tune WG = 4, 8\n#define WG 8\nint a[WG];").knobs == {"WG": (8, 4)}


def test_a_correction_under_an_if_stays():
    code = "#if WG > 4\n#undef WG\n#define WG 4\n#endif\nint a[WG];"
    assert "#define WG 4\n" in wb.parse(f"#pragma wb tune WG = 8\n{code}").at().render()


def test_a_headers_passing_macro_is_its_own():
    Path("own.h").write_text("#define WG 3\nint three(void) { return WG; }\n#undef WG\n")
    Path("fill.cl").write_text('#include "own.h"\n' + KERNEL.replace("+ WG", "+ WG + three() - 3"))
    assert wb.parse("#pragma wb option WIDTH = 8\n#pragma wb tune WG = 4" + FILL).at().run().ok


def test_our_own_headers_macro_is_not_replaced():
    with pytest.raises(wb.TemplateError, match=r"needs its own ONE. Give the knob another name"):
        wb.parse("#pragma wb tune ONE = 1, 2\n#include <workbench/clblast.h>")


def test_derived_macros_mean_what_they_do_in_c():
    template = wb.parse("""
        #pragma wb size n = LOOSE * 3, whole = SUM
        #pragma wb tune WG = 4, 8, 32
        #pragma wb out y[whole]
        #pragma wb launch global = GROUPS * WG, local = WG
        #pragma wb expect y = SUM + HALF
        #define LOOSE 1 + 2
        #define SUM (LOOSE * 3u + 7 / 2)
        #define HALF (1.0f / 2)
        #define UP(a, b) (((a) + (b) - 1) / (b))
        #define GROUPS (WG < 16 ? UP(SUM, WG) : 1)
        __kernel void k(__global float *y) {
            if (get_global_id(0) < SUM) y[get_global_id(0)] = SUM + HALF;
        }
    """)
    assert template.sizes == {"n": 9, "whole": 10}
    assert all(template.at().run(WG=size).ok for size in (4, 32))


@pytest.mark.parametrize(
    "body", ["-W / 2", "(6 - 20) % W", "010", "2 && W", "16 / sizeof(float)", "(float)W / 2 * F"]
)
def test_a_directive_and_the_compiler_agree_on_a_macro(body):
    template = wb.parse(f"""
        #pragma wb size W = 3
        #pragma wb option F = 4
        #pragma wb out y[2]
        #pragma wb launch global = 1
        #pragma wb expect y = np.array([X, 1 / F])
        #define W 7L
        #define F 2.0f
        #define X {body}
        __kernel void k(__global float *y) {{ y[0] = X, y[1] = 1 / F; }}
    """)
    trial = template.at().run()
    assert (trial.status, "redefined" in trial.log) == ("ok", False), trial.message


@pytest.mark.parametrize("body", ["sizeof(real)", "get_local_id(0)", "(other + 1)"])
def test_a_macro_that_is_no_arithmetic_is_an_unknown_name(body):
    with pytest.raises(wb.TemplateError, match=r"Unknown name 'X'. The source's macro"):
        wb.parse(f"#pragma wb require X > 1\n#define X {body}\n")


@pytest.mark.parametrize(
    ("listing", "values"),
    [("32..128:32", (32, 64, 96, 128)), ("8, 4..40:x2", (8, 4, 16, 32)), ("-1..1", (-1, 0, 1))],
)
def test_a_knob_takes_the_ranges_of_a_sweep(listing, values):
    assert wb.parse(f"#pragma wb tune WG = {listing}\nint a[WG];").knobs == {"WG": values}


@pytest.mark.parametrize("listing", ["1..8:0", "0..8:x2", "1..8:", "1..10**12", "1..999999999999"])
def test_a_range_that_never_ends_is_refused(listing):
    with pytest.raises(wb.TemplateError, match=r"no rising range|at most 65536"):
        wb.parse(f"#pragma wb tune WG = {listing}")
