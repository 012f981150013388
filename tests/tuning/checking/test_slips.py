"""A slip in a first kernel gets a message that names the way out."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

import workbench as wb
from workbench.api.unfinished import Unfinished
from workbench.widgets.error_map import error_map
from workbench.widgets.headline import remarks
from workbench.widgets.ledger import Ledger
from workbench.widgets.scene import Scene

GATHER = """\
#pragma wb size n = 64, m = 16
#pragma wb option K = 2
#pragma wb in index[n], table[m]
#pragma wb init index = rng.integers(0, m, n)
#pragma wb out picked[n], y[n]
#pragma wb launch pick: global = n
#pragma wb launch scale: global = n
#pragma wb expect picked = table[index]
#pragma wb expect y = K * table[index]
__kernel void pick(__global const uchar *index, __global const float *table,
                   __global float *picked) {
    picked[get_global_id(0)] = table[index[get_global_id(0)]];
}
__kernel void scale(__global const float *picked, __global float *y) {
    y[get_global_id(0)] = K * picked[get_global_id(0)];
}
"""
COPY = """\
__kernel void copy(int w, int h, __global const float4 *a, __global float4 *b) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (x < w - CUT && y < h) b[y * w + x] = a[y * w + x];
}
"""


def gather(old, new):
    assert old in GATHER
    return wb.parse(GATHER.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("K * picked", "m * m * picked", "add a parameter 'int m', or write @m@"),
        ("K * picked", "table[0] * picked", "add 'table' to the kernel's"),
        ("K * picked", "WG * picked", "#pragma wb tune WG"),
        ("K * picked", "threadIdx.x * picked", "built as OpenCL"),
        ("K * picked", "K \u2013 picked", "U+2013 (en dash)"),
        ("scale(", "scale(int K, ", "K is a macro already"),
        ("#pragma wb size", "%%gpukernel\n#pragma wb size", "a cell's first line"),
    ],
)
def test_a_compile_error_says_once_what_the_compiler_cannot_know(old, new, advice):
    trial = gather(old, new).at().run()
    assert advice in trial.message
    assert sum(advice in found.message for found in trial.diagnostics) == 1


def test_code_indented_with_no_break_spaces_builds():
    template = gather("    y[", '\xa0\xa0if (!get_global_id(0)) printf("a\xa0b\\n");\u2003y[')
    trial = template.at().run()
    assert (trial.status, trial.output) == ("ok", "a\xa0b\n")


def test_random_indices_that_break_the_reference_are_named():
    with pytest.raises(wb.TemplateError, match=r"out of bounds.*#pragma wb init index = "):
        gather("#pragma wb init", "//").at().run()


def test_a_kernel_without_a_launch_is_named():
    text = GATHER.replace("#pragma wb launch scale", "//")
    trial = wb.parse(text.replace("*picked) {", "*picked, __global float *y) {")).at().run()
    assert "No launch names the kernel scale." in trial.message


@pytest.mark.parametrize(("factor", "is_near"), [("1.000005f", True), ("1.001f", False)])
def test_only_a_near_miss_is_put_down_to_rounding(factor, is_near):
    trial = gather("K * picked", f"K * {factor} * picked").at().run()
    assert trial.status == "wrong"
    assert ("#pragma wb tolerance y:" in trial.message) == is_near


def remarks_on(problem):
    trial = problem.run()
    assert trial.ok
    return " ".join(remarks(Scene(problem, Ledger([trial]), trial.config, trial)))


def test_the_output_that_lacks_an_expect_is_named():
    assert "No expect for picked: " in remarks_on(gather("#pragma wb expect picked", "//").at())


@pytest.mark.slow
def test_a_winner_for_exact_sizes_says_how_to_serve_others():
    study = wb.parse(GATHER).at(m=200).tune(evals=1, progress=False)
    assert re.search(r"uint8, such as \d+\. .*with a require\.", study.summary()[-1])
    bounded = gather("#pragma wb in ", "#pragma wb require m <= 256\n#pragma wb in ")
    assert "exact sizes" not in bounded.at(m=200).tune(evals=1, progress=False).summary()[-1]


def suggested(source):
    with pytest.raises(Unfinished) as caught:
        wb.parse(source).at().run()
    return f"{caught.value.directives}\n#pragma wb expect b = a\n{source}"


def test_the_directives_offered_for_an_image_run_as_they_are():
    assert wb.parse(suggested(COPY.replace("CUT", "0"))).at(w=50, h=9).run().ok


def test_a_buffer_that_starts_at_zero_is_not_told_to():
    text = GATHER.replace("K * picked", "NAN * K * picked")
    assert "init y = 0" in wb.parse(text).at().run().message
    assert "init y" not in wb.parse("#pragma wb init y = 0\n" + text).at().run().message


QUANTISER = """
#pragma wb size n = {n}
#pragma wb in x[n]
#pragma wb out q[n]
#pragma wb launch global = n
#pragma wb expect q = np.floor(x * 256)
__kernel void quantise(__global const float *x, __global char *q) {{
    q[get_global_id(0)] = {cast}(floor(x[get_global_id(0)] * 256));
}}
"""


@pytest.mark.parametrize("n", [100, 1 << 23])
def test_a_float_beyond_an_integer_outputs_range_may_not_wrap(n):
    wrapped = wb.parse(QUANTISER.format(n=n, cast="(int)")).at().run()
    assert re.search(r"expected (127|-128)\b", wrapped.message)
    assert wb.parse(QUANTISER.format(n=n, cast="convert_char_sat")).at().run().ok


def test_a_stated_type_that_the_kernel_does_not_take_is_named():
    text = QUANTISER.format(n=100, cast="convert_char_sat").replace("x[n]", "x[n]: float64")
    assert (
        "x is declared as float64, but the kernel takes float" in wb.parse(text).at().run().message
    )


def test_check_names_the_line_behind_a_crash():
    text = QUANTISER.format(n=100, cast="convert_char_sat").replace("q[get", "q[(1L << 40) + get")
    found = wb.parse(text, name="far").at().check()
    assert found.status == "crashed"
    assert re.search(r"Oclgrind found \S+:8:\d+: ", found.message)


def test_the_error_map_of_an_image_shows_its_wrong_edge():
    mismatch = wb.parse(suggested(COPY.replace("CUT", "1"))).at(w=50, h=9).run().mismatch
    assert np.array_equal(mismatch["grid"], np.tile(np.arange(50) == 49, (9, 1)))
    assert "b[9, 50, 4], rows 0 to 8 downwards</span> <span>49" in error_map(mismatch)
    png = base64.b64decode(re.search(r'base64,([^"]+)', error_map(mismatch))[1])
    is_red = (np.asarray(Image.open(io.BytesIO(png))) == (229, 72, 77, 255)).all(axis=2)
    assert np.array_equal(is_red, mismatch["grid"])
