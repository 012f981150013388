"""The built-in `mx_flatmm`. On an NVIDIA card these run on the tensor cores."""

import re

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.kernels.reference.mx_flatmm import mx_flatmm as reference
from workbench.matrix import microscaling as mx
from workbench.runtime import Database, WorkbenchError

BITS = {"FP4": 4, "FP6": 6, "BF6": 6, "FP8": 8, "BF8": 8}
RARER = ["FP4 FP4", "FP6 FP6", "FP8 FP8", "FP4 FP8", "BF8 BF6", "BF6 BF8"]
PAIRS = ["FP8 FP4", *(pytest.param(pair, marks=pytest.mark.slow) for pair in RARER)]


@pytest.fixture(scope="module", params=PAIRS)
def flatmm(request, device):
    """The formats, and their product by a plain call. Up to k = 128, one build serves."""
    a_format, b_format = request.param.split()

    def call(a, b):
        (m, k), n = a[0].shape, len(b[0])
        weights, scales = mx.preshuffle(*b, b_format)
        c = np.empty((m, n), ml_dtypes.bfloat16)  # which selects C_DATA_TYPE
        kernel(A=mx.pack(a[0], a_format), A_scales=a[1], B=weights, B_scales=scales, C=c, k=k)
        return c.astype(float)

    with Database() as database:
        kernel = database.kernel("mx_flatmm", device, A_DATA_TYPE=a_format, B_DATA_TYPE=b_format)
        yield a_format, b_format, call


def every_code(name):
    """A row for each code and scale, with zeros around it, and the value that it stands for."""
    count, scales = 1 << BITS[name], np.array([0, 1, 17, 120, 127, 129, 238, 254, 255], np.uint8)
    rows = np.arange(count * len(scales))
    codes, row_scales = np.zeros((len(rows), 128), int), scales[rows // count, None].repeat(4, 1)
    codes[rows, rows * 37 % 128] = rows % count
    values = mx.dequantise(codes, row_scales, name).sum(axis=1)
    with np.errstate(over="ignore"):
        return (codes, row_scales), values.astype(np.float32)


@pytest.mark.slow
def test_every_code_is_decoded_exactly_with_nan_and_infinity(flatmm):
    a_format, b_format, call = flatmm
    (a, a_values), (b, b_values) = every_code(a_format), every_code(b_format)
    for got, right in [
        (call(a, mx.quantise(np.ones((1, 128)), b_format))[:, 0], a_values),
        (call(mx.quantise(np.ones((9, 128)), a_format), b)[8], b_values),
    ]:
        subnormal = (np.abs(right) < 2.0**-126) & (right != 0)
        np.testing.assert_array_equal(got[~subnormal], right[~subnormal])
        assert (np.abs(got[subnormal]) <= 2.0**-126).all()


def test_the_reference_obeys_the_same_rule():
    (b, right), (ones, scales) = every_code("BF8"), mx.quantise(np.ones((1, 128)), "FP4")
    got = reference(
        mx.pack(ones, "FP4"), scales, *mx.preshuffle(*b, "BF8"), "FP4", "BF8", len(right)
    )
    np.testing.assert_array_equal(got[0], right)


@pytest.mark.parametrize(("m", "n", "k"), [(9, 1, 32), (37, 150, 96), (16, 64, 128)])
def test_a_call_multiplies_what_was_quantised_and_nan_keeps_to_its_row_and_column(flatmm, m, n, k):
    """Small whole numbers are exact in every format and sum, so no reference is involved."""
    a_format, b_format, call = flatmm
    rng = np.random.default_rng(0)
    a, b = (
        rng.integers(-4, 5, (rows, k)) * 2.0 ** rng.integers(-2, 3, (rows, k // 32)).repeat(32, 1)
        for rows in (m, n)
    )
    right = (a @ b.T).astype(ml_dtypes.bfloat16).astype(float)
    a[-1, -1], right[-1] = np.inf, np.nan
    if n > 1:
        b[-1, 0] = right[:, -1] = np.nan
    np.testing.assert_array_equal(call(mx.quantise(a, a_format), mx.quantise(b, b_format)), right)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("at", "config", "form", "depths"),
    [
        ({}, {"BK": 128}, "1 ODD", [288, 640]),
        ({}, {"BK": 256, "TN": 2, "BM": 8, "WAVES": 2}, "0 EVEN", [288, 512]),
        ({}, {"BK": 128, "WAVES": 7, "SPLIT_K": 1, "SLICES": 3}, "1 EVEN", [1184, 2304]),
        (
            {"A_DATA_TYPE": "FP6", "B_DATA_TYPE": "FP6", "C_DATA_TYPE": "BF16", "m": 75, "n": 999},
            {"BK": 128, "BM": 32, "WAVES": 1, "SPLIT_K": 1, "PERSISTENT": 1, "RESIDENT": 1},
            "0 ODD",
            [32, 416],  # at first, all slices but one are empty
        ),
    ],
)
def test_each_form_of_the_loop_is_chosen_by_k_and_is_right(device, at, config, form, depths):
    for k in depths:
        problem = wb.load("mx_flatmm").at({"m": 19, "n": 77, "k": k} | at, device=device)
        settings = {"SPLIT_K": 0, "SLICES": 4} | config
        macros = dict(re.findall(r"#define (\w+) (\w+)\n", problem.render(settings)))
        assert "{HAS_HOT_LOOP} {TAIL_NUMBER}".format(**macros) == form
        trial = problem.run(settings)
        assert trial.ok, trial.outcome()


def test_k_must_be_a_multiple_of_32(device):
    trial = wb.load("mx_flatmm").at(k=100, device=device).run()
    assert trial.status == "invalid"
    assert "k % 32 == 0 fails with k=100" in trial.message
    with Database() as database, pytest.raises(WorkbenchError, match="k % 32 == 0 fails"):
        database.lookup("mx_flatmm", device, k=100)
