"""A configuration is lent as far as its checks went, and no further."""

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError, NotFoundError

pytestmark = pytest.mark.slow

WINDOW = """
#pragma wb size n = 300
#pragma wb arg radius = 2, gain = 1.0, stride = n
#pragma wb in x[n]
#pragma wb out y[1]
#pragma wb launch global = 1, local = 1
#pragma wb expect y = gain * (x[0] + radius)
__kernel void k(int stride, int radius, float gain, __global const float *x, __global float *y) {
    y[0] = GAIN * (x[0] + RADIUS);
}
"""
PARTS = """
#pragma wb size m = 40, n = 40, batch = 30000
#pragma wb in A[m, n], b[batch]
#pragma wb out y[m, n]
#pragma wb launch global = m * n, local = 1
#pragma wb expect y = A + b.max()
__kernel void k(int batch, __global const float *A, __global const float *b, __global float *y) {
    float most = b[0];
    for (int i = 0; i < batch; i++) most = fmax(most, b[i]);
    y[get_global_id(0)] = A[get_global_id(0) % 20000] + most;
}
"""


def test_a_right_kernel_serves_near_and_far(scale, tune, factor):
    tune(scale(2))
    assert [factor(n) for n in (1, 7, 63, 512, 5000, 1_000_000)] == [2] * 6
    with pytest.raises(NotFoundError, match=r"checked only up to n = \d+\. Tune it"):
        factor(3_000_000)
    with Database(misses="misses.jsonl") as database:
        found = database.lookup("k", n=3_000_000)
    assert found.device_match == "default"
    assert "db.kernel refuses these sizes" in str(found)


@pytest.mark.parametrize("capacity", [600, 4096, 65535])
def test_a_default_stops_short_of_a_fixed_capacity(scale, tune, factor, capacity):
    tune(scale(f"i < {capacity} ? 2 : 0", expect=2))
    assert factor(400) == 2
    with pytest.raises(NotFoundError):
        factor(capacity + 1)


def test_a_lookup_without_sizes_names_the_winner_however_far(scale, tune):
    tune(scale(2).replace("n = 64", "n = 100000"), n=64)
    with Database() as database:
        found = database.lookup("k")
    assert (found.tuned_sizes, found.size_match, found.unchecked) == ({"n": 64}, "any", None)


def test_a_large_problem_stands_for_eight_times_itself(scale, tune, factor):
    tune(scale(2), n=1 << 20, evals=1)
    assert factor(5_000_001) == 2
    with Database() as database:
        assert not database.lookup("k", n=1 << 23).unchecked
        assert database.lookup("k", n=(1 << 23) + 1).unchecked


def test_two_sizes_are_tried_large_together_beside_a_huge_third(cpu):
    text = PARTS.replace("30000", "3000000").replace("b.max()", "b[:9].max()")
    text = text.replace("i < batch", "i < min(batch, 9)")
    wb.parse(text).at(device=cpu).tune(progress=False)
    arrays = {"A": np.ones((160, 160), np.float32), "b": np.ones(3_000_000, np.float32)}
    with Database() as database, pytest.raises(NotFoundError):
        database.kernel("k", cpu)(**arrays)


def window(tune, cpu, radius="radius", gain="gain", more=""):
    tune(more + WINDOW.replace("RADIUS", radius).replace("GAIN", gain))
    kernel = Database().kernel("k", cpu)
    return lambda **scalars: kernel(x=np.zeros(300, np.float32), **scalars)[0]


def test_right_scalars_have_no_bounds(tune, cpu):
    call = window(tune, cpu)
    assert [call(radius=-70000), call(radius=1 << 20, gain=-0.5), call(gain=1e9)] == [
        -70000,
        -(1 << 19),
        2e9,
    ]
    with pytest.raises(InputError, match=r"stride == \(n\) fails"):
        call(stride=7)


def test_scalars_stop_where_the_kernel_does(tune, cpu):
    call = window(tune, cpu, "min(radius, 100)", "fmin(gain, 100.0f)")
    assert [call(radius=40), call(gain=50.0), call(gain=-1e6)] == [40, 100, -2e6]
    for scalars in ({"radius": 101}, {"gain": 101.0}):
        with pytest.raises(InputError, match="checked for no other values"):
            call(**scalars)


def test_all_that_a_require_allows_is_served_if_its_edge_is_right(tune, cpu):
    call = window(tune, cpu, "clamp(radius, 0, 100)", more="#pragma wb require 0 <= radius <= 100")
    assert [call(radius=0), call(radius=100)] == [0, 100]


def test_a_rule_holds_only_where_it_was_measured(scale, cpu):
    template = wb.parse(scale(2), name="k")
    template.crossover("WG=16", "WG=32", by="n", n=[100, 400], refine=0, device=cpu, progress=False)
    with Database() as database:
        obeyed = [database.lookup("k", cpu, n=n).rule is not None for n in (99, 101, 399, 401)]
    assert obeyed == [False, True, True, False]


PLANE = """
#pragma wb size m = 20, n = 30, taps = 4
#pragma wb in x[m, n], w[taps]
#pragma wb out y[m, n]
#pragma wb launch global = m * n, local = 1
#pragma wb expect y = x + w[0]
{line}
__kernel void k(int m, int n, __global const float *x, __global const float *w,
                __global float *y) {{
    y[get_global_id(0)] = {fault} ? 0 : x[get_global_id(0)] + w[0];
}}
"""


@pytest.mark.parametrize(
    ("line", "fault", "shape"),
    [
        ("", "m % 16 == 0 && n % 16 == 0", (32, 32, 4)),
        ("", "m == n", (24, 24, 4)),
        ("", "@taps@ == 8", (20, 30, 8)),
        ("#pragma wb let THIN = m == 2 && n > 20", "THIN", (2, 30, 4)),
        ("", "m == 1", (1, 30, 4)),
    ],
)
def test_a_path_that_odd_sizes_never_take_is_tried_too(tune, cpu, line, fault, shape):
    tune(PLANE.format(line=line, fault=fault))
    arrays = {"x": np.ones(shape[:2], np.float32), "w": np.ones(shape[2], np.float32)}
    with Database() as database, pytest.raises(NotFoundError):
        database.kernel("k", cpu)(**arrays)


@pytest.mark.parametrize(
    ("rule", "n", "others"),
    [("n & (n - 1) == 0", 4096, (512, 16384)), ("n % 1000 == 0", 4000, (1000, 5000))],
)
def test_a_narrow_require_still_leaves_neighbours(scale, tune, factor, rule, n, others):
    tune(f"#pragma wb require {rule}" + scale(2), n=n, evals=1)
    assert [factor(other) for other in others] == [2, 2]


SCALARS = """
#pragma wb size n = 1000
#pragma wb arg {arguments}
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = n
#pragma wb expect y = {expect}
__kernel void k(int n, {parameters}, __global const float *x, __global float *y) {{
    const int i = get_global_id(0);
    y[i] = {code};
}}
"""


@pytest.mark.parametrize(
    ("arguments", "parameters", "expect", "code", "n", "refused"),
    [
        ("c = (1, 0)", "int2 c", "c[0] * x + c[1]", "c.x * x[i]", 1000, {"c": (2, 3)}),
        ("mode = 0", "int mode", "x + mode", "x[i] + (mode == 3 ? 0 : mode)", 1000, {"mode": 3}),
        (
            "on = 0, by = 0.0",
            "int on, float by",
            "x + on * by",
            "x[i]",
            1000,
            {"on": 1, "by": 0.5},
        ),
        ("unread = 0", "int unread", "x", "x[i + unread]", 1000, {"unread": 5}),
        (
            "by = 3",
            "int by",
            "np.roll(x, -by)",
            "x[min(i + by - (i + by >= n) * n, n - 1)]",
            200,
            {"by": 500},
        ),
    ],
)
def test_no_scalar_is_served_unchecked(tune, cpu, arguments, parameters, expect, code, n, refused):
    tune(SCALARS.format(arguments=arguments, parameters=parameters, expect=expect, code=code))
    kernel, x = Database().kernel("k", cpu), np.ones(n, np.float32)
    assert (kernel(x=x) == 1).all()
    with pytest.raises(InputError, match="checked for no other values"):
        kernel(x=x, **refused)


def test_a_scalar_that_expect_leaves_out_is_held_to_the_default(cpu):
    parts = {"arguments": "gain = 1.0", "parameters": "float gain", "expect": "x"}
    text = "#pragma wb tune CUT = 0, 1" + SCALARS.format(**parts, code="(CUT ? 1 : gain) * x[i]")
    assert "Stored" in wb.parse(text).at(device=cpu).save(CUT=1)
    kernel, x = Database().kernel("k", cpu), np.ones(1000, np.float32)
    found = [(kernel(x=x, gain=gain)[0], kernel.selection.config["CUT"]) for gain in (1.0, 3.0)]
    assert found == [(1, 1), (3, 0)]
