import pytest

import workbench as wb

BARE = """
#ifndef WG
#define WG 32
#endif
__kernel void scale(int n, float alpha, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = alpha * x[i];
}
"""


def test_a_kernel_without_directives_is_told_which_to_add():
    with pytest.raises(wb.TemplateError, match="It compiles") as caught:
        wb.parse(BARE).at().run()
    lines = caught.value.directives
    for line in ("size n = 1024", "tune WG = 32, 16, 64, 128", "in x[n]", "out y[n]"):
        assert f"#pragma wb {line}\n" in lines
    assert wb.parse(lines + BARE).at(expect=lambda alpha, x: alpha * x).run().status == "ok"


def test_a_kernel_without_directives_still_shows_its_compile_error():
    trial = wb.parse(BARE.replace("* x[i]", "* z[i]")).at().run()
    assert (trial.status, trial.diagnostics[0].where) == ("compile_error", ("<text>", 7, 31))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"mm": 1}, "Did you mean 'm'"),
        ({"WG": 64}, "is a knob"),
        ({"m": "many"}, "must be a number"),
        ({"cache": "warm"}, "'cold' or 'hot'"),
        ({"seed": -1}, "seed"),
        ({"inputs": {"a": [[1.0]]}}, "Did you mean 'A'"),
        ({"inputs": {"A": [[1.0], [1.0, 2.0]]}}, "not an array"),
        ({"inputs": 3}, "dict of arrays"),
        ({"expect": 3}, "must be a function"),
        ({"rtol": -1}, "from 0 up"),
    ],
)
def test_a_bad_problem_is_refused_at_once(settings, reason):
    with pytest.raises(wb.InputError, match=reason):
        wb.load("gemv").at(**settings)


@pytest.mark.parametrize(
    ("knobs", "reason"),
    [({"UNROL": 1}, "Did you mean 'UNROLL'"), ({"WG": 3}, "64, 128"), ({"m": 1}, "not a knob")],
)
def test_a_bad_configuration_is_refused(knobs, reason):
    with pytest.raises(wb.InputError, match=reason):
        wb.load("gemv").at().run(**knobs)


def test_a_link_error_names_the_symbol(cpu):
    text = "float absent(float);" + BARE.replace("x[i]", "absent(x[i])")
    assert "absent" in wb.parse(text).at(device=cpu).run().message


def test_a_problems_method_called_on_a_template_points_to_at():
    with pytest.raises(AttributeError, match=r"\.at\(\)\.tune\("):
        wb.parse(BARE).tune()
    assert not hasattr(wb.parse(BARE), "anything")


@pytest.mark.parametrize("parameter", ["read_only image2d_t odd", "sampler_t odd"])
def test_an_image_or_sampler_is_refused_by_name(parameter):
    head = "#pragma wb out y[1]\n#pragma wb launch global = 1\n"
    source = f"{head}__kernel void k({parameter}, __global float *y) {{ y[0] = 1; }}"
    with pytest.raises(wb.TemplateError, match=r"'odd' has the type .* __global buffer"):
        wb.parse(source).at(device="opencl").run()
