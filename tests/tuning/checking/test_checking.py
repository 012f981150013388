"""Inputs, tolerances and the comparison, with NumPy in the kernel's place."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.runtime.binding import buffers, scope_of
from workbench.tuning.checking.comparison import POISON
from workbench.tuning.checking.expectation import CheckSettings
from workbench.tuning.checking.inputs import Spec, make_input_set
from workbench.tuning.checking.judge import Judge

LIMITS = {"max_mem_alloc_size": 1 << 28, "global_mem_size": 1 << 30}
INEXACT = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.complex64, np.complex128]


def problem(*lines, dtype=np.float32, output=None, **settings):
    """The inputs, and a function that gives the complaint about an output `y`, or None."""
    plan = wb.parse("".join(f"#pragma wb {line}\n" for line in lines))._definition.plan
    scope, data = scope_of(plan, LIMITS, *plan.point({})), CheckSettings(**settings)
    specs = {
        name: Spec(buffer.role, buffer.shape, np.dtype(output if name == "y" and output else dtype))
        for name, buffer in buffers(scope, "in", "inout", "out").items()
    }
    fixture = make_input_set(scope, specs, data.inputs, data.seed)
    judge = Judge(scope, fixture, data)

    def complaint(y):
        fault = judge.fault(
            "y", np.array(y, specs["y"].dtype).reshape(specs["y"].shape), True, True
        )
        return fault and fault.message

    return fixture.inputs, complaint


def dot(n, *more, **settings):
    inputs, complaint = problem(
        f"in a[{n}], b[{n}]", "out y[1]", "expect y = a @ b", *more, **settings
    )
    return inputs["a"] * inputs["b"], complaint


def doubling(*more, **settings):
    inputs, complaint = problem(
        "in x[4, 50]", "out y[4, 50]", "expect y = 2 * x", *more, **settings
    )
    return inputs["x"] + inputs["x"], complaint


@pytest.mark.parametrize("init", [[], [f"init {v} = rng.random(131072)" for v in "ab"]])
def test_a_right_long_dot_product_passes_in_any_order(init):
    for seed in range(30):
        terms, complaint = dot(131072, *init, seed=seed)
        assert complaint(np.cumsum(terms)[-1]) is None
        assert complaint(terms.sum()) is None
        assert complaint(np.cumsum(np.cumsum(terms.reshape(-1, 64), axis=0)[-1])[-1]) is None


@pytest.mark.slow
def test_dropping_the_last_of_1000_terms_fails():
    for seed in range(200):
        terms, complaint = dot(1000, seed=seed)
        assert complaint(np.cumsum(terms)[-1]) is None
        assert "y[0] is" in complaint(terms[:-1].sum())


def test_a_sum_that_cancels_to_nothing_passes():
    a = np.random.default_rng(0).random(5000, np.float32)
    terms, complaint = dot(10000, inputs={"a": np.r_[a, -a], "b": np.ones(10000)})
    assert complaint(terms.reshape(2, -1).T.copy()[:, ::-1].sum(axis=0).sum()) is None


def test_every_element_of_a_matrix_product_is_held_to_its_own_sum():
    inputs, complaint = problem("in A[64, 1000], B[1000, 48]", "out y[64, 48]", "expect y = A @ B")
    a, b = inputs["A"], inputs["B"]
    y = np.cumsum(a[:, :, None] * b, axis=1)[:, -1]
    assert complaint(y) is None
    assert "3,072 of 3,072" in complaint(a[:, :-1] @ b[:-1])
    y[5, 7] -= a[5, -1] * b[-1, 7]
    assert complaint(y).startswith("y[5, 7] is")


def test_single_precision_does_not_pass_for_double():
    terms, complaint = dot(1000, dtype=np.float64)
    assert complaint(np.cumsum(terms)[-1]) is None
    assert "expected" in complaint(terms.astype(np.float32).sum())


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_types_allow_for_rounding_a_float32_sum(dtype):
    inputs, complaint = problem(
        "in A[99, 1000], x[1000]", "out y[99]", "expect y = A @ x", dtype=dtype
    )
    a, x = (array.astype(np.float32) for array in inputs.values())
    assert complaint(a @ x) is None
    assert "expected" in complaint(a[:, :-1] @ x[:-1])


@pytest.mark.parametrize("dtype", INEXACT)
def test_the_tolerance_follows_the_type(dtype):
    y, complaint = doubling(dtype=dtype)
    eps = float(ml_dtypes.finfo(dtype).eps)
    assert complaint(y * (1 + eps)) is None
    assert "200 of 200" in complaint(y * (1 + 1000 * eps))


def test_the_imaginary_part_counts():
    y, complaint = doubling(dtype=np.complex64)
    y[1, 2] = y[1, 2].conjugate()
    assert complaint(y).startswith("y[1, 2] is")


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint64])
def test_integers_are_exact_and_wrap_as_in_c(dtype):
    y, complaint = doubling(dtype=dtype)
    assert complaint(y) is None
    y[3, 9] ^= 1
    assert complaint(y).startswith("y[3, 9] is")


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_stray_nan_or_infinity_fails(dtype, value):
    y, complaint = doubling(dtype=dtype)
    y[0, 17] = value
    assert "y[0, 17] is" in complaint(y)
    assert "1 of 200" in complaint(y)


@pytest.mark.parametrize("dtype", INEXACT)
def test_poison_is_reported_as_never_written(dtype):
    y, complaint = doubling(dtype=dtype)
    y[3, 49:].view(np.uint8)[:] = POISON
    assert "y[3, 49] was never written" in complaint(y)


def test_an_expected_nan_must_still_be_written():
    inputs, complaint = problem("in x[50]", "out y[50]", "expect y = np.sqrt(x)")
    negative = inputs["x"] < 0
    y = np.where(negative, np.float32("nan"), np.sqrt(abs(inputs["x"])))
    assert complaint(y) is None
    assert "expected nan" in complaint(np.nan_to_num(y))
    y.view(np.int32)[negative] = -1
    assert "never written" in complaint(y)


def test_a_step_in_the_reference_does_not_loosen_the_other_elements():
    lines = ("in x[100000]", "out y[100000]", "expect y = np.where(x > 0.5, 100, 1)")
    inputs, complaint = problem(*lines)
    y = np.where(inputs["x"] > 0.5, 100.0, 1.0)
    assert complaint(y) is None
    y[inputs["x"].argmin()] = 0
    assert "is 0.0, expected 1.0" in complaint(y)


@pytest.mark.parametrize(
    ("lines", "settings"),
    [
        ([], {"rtol": 0.01}),
        ([], {"atol": np.float32(0.01)}),
        (["tolerance rtol = 0.01"], {}),
        (["tolerance rtol = 1", "tolerance y: atol = 0.01"], {}),
        (["tolerance rtol = 1"], {"rtol": 0.01}),
    ],
)
def test_tolerances_can_be_set(lines, settings):
    y, complaint = doubling(*lines, **settings)
    assert complaint(y * 1.004) is None
    assert "expected" in complaint(y * 1.02)


def test_inputs_are_seeded():
    first, again, other = (doubling(seed=seed)[0] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_an_inout_name_means_its_value_before():
    inputs, complaint = problem("inout y[9]", "expect y = y + 1")
    assert complaint(inputs["y"] + 1) is None
    assert "9 of 9" in complaint(inputs["y"])


def test_functions_get_what_they_name_and_replace_the_directive():
    _, complaint = problem(
        *("size n = 3", "in x[n]", "out y[n]", "expect y = x"),
        inputs=lambda n: {"x": np.arange(n)},
        expect=lambda x, n: x * n,
    )
    assert complaint([0, 3, 6]) is None


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"expect": lambda x: x.T}, "has shape"),
        ({"expect": lambda x: x * 1j}, "complex"),
        ({"expect": lambda x: [[1], [1, 2]]}, "not an array"),
        ({"expect": lambda x: None}, "not an array"),
        ({"expect": lambda x: x * np.nan}, "prove nothing"),
        ({"expect": lambda x: 1 / 0}, "ZeroDivisionError"),
        ({"expect": lambda x: x.__imul__(2)}, "read-only"),
        ({"expect": lambda xx: xx}, "Did you mean 'x'"),
        ({"inputs": {"x": np.ones(3)}}, "has shape"),
        ({"inputs": {"x": np.full((4, 50), 0.5)}, "dtype": np.int32}, "don't fit"),
        ({"inputs": {"x": np.eye(4, 50) * 1e6}, "dtype": np.float16}, "don't fit"),
        ({"rtol": -1}, "from 0 up"),
    ],
)
def test_unusable_data_is_bad_input(settings, reason):
    with pytest.raises(wb.InputError, match=reason):
        doubling(**settings)


def test_a_problem_too_large_for_the_device_is_refused_before_it_is_made():
    with pytest.raises(wb.InputError, match="smaller sizes"):
        dot(10**12)


def test_a_quantiser_needs_no_tolerance_and_its_truncating_twin_fails():
    lines = ("in x[2000000]", "out y[2000000]", "expect y = np.rint(x * 127).astype(np.int8)")
    inputs, complaint = problem(*lines, output=np.int8)
    scaled, exact = inputs["x"] * np.float32(127), np.rint(inputs["x"].astype(float) * 127)
    assert (np.rint(scaled) != exact).any()
    assert complaint(np.rint(scaled)) is None
    assert "expected" in complaint(np.trunc(scaled))
    exact[np.abs(scaled - exact).argmin()] += 1
    assert "1 of 2,000,000" in complaint(exact)


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
def test_any_of_many_tied_places_is_right_but_none_between_them(dtype):
    lines = ("in x[8, 4096]", "init x = rng.integers(0, 9, (8, 4096))", "out y[8]")
    inputs, complaint = problem(*lines, "expect y = x.argmax(1)", dtype=dtype, output=np.int32)
    places = np.array([np.flatnonzero(row == 8)[100 + at] for at, row in enumerate(inputs["x"])])
    assert complaint(places) is None
    places[3] = np.flatnonzero(inputs["x"][3] == 7)[100]
    assert "y[3] is" in complaint(places)


@pytest.mark.parametrize(("kind", "is_open"), [("", True), (", kind='stable'", False)])
def test_a_sort_may_order_equal_keys_anyhow_unless_it_is_stable(kind, is_open):
    lines = ("in x[4, 300]", "out y[4, 300]", f"expect y = np.argsort(x, axis=1{kind})")
    inputs, complaint = problem(*lines, dtype=np.int32)
    backwards = 299 - np.argsort(inputs["x"][:, ::-1], axis=1, kind="stable")
    assert (complaint(backwards) is None) == is_open


def test_an_exact_comparison_stays_exact():
    lines = ("in a[999], b[999]", "out y[999]", "expect y = a > b")
    values = [f"init {name} = rng.integers(0, 5, 999) / 10" for name in "ab"]
    inputs, complaint = problem(*lines, *values, output=np.uint8)
    assert complaint(inputs["a"] > inputs["b"]) is None
    assert "is 1, expected 0" in complaint(inputs["a"] >= inputs["b"])


@pytest.mark.parametrize(
    ("formula", "in_float32"),
    [
        ("np.expm1(x)", lambda x: np.exp(x) - 1),
        ("np.logaddexp(0, x)", lambda x: np.log(1 + np.exp(x))),
        ("1 / (1 + np.exp(-x))", lambda x: (1 + np.tanh(x / 2)) / 2),
        ("x * (1 + np.tanh(np.sqrt(2 / np.pi) * x))", lambda x: x * (1 + np.tanh(0.79788456 * x))),
        (
            "x * np.cos(np.arange(x.size) / 3)",
            lambda x: x * np.cos(np.arange(x.size, dtype="f") / 3),
        ),
    ],
)
def test_the_usual_formulas_pass_in_their_tails_and_near_their_zeros(formula, in_float32):
    lines = ("in x[200000]", "init x = rng.normal(0, 5, 200000)", "out y[200000]")
    inputs, complaint = problem(*lines, f"expect y = {formula}")
    assert complaint(in_float32(inputs["x"])) is None
    assert "expected" in complaint(in_float32(inputs["x"]) * 1.01)


def test_a_faint_row_is_held_to_its_own_size():
    scale = "np.where(np.arange(64) == 9, 1e-9, 1)[:, None]"
    lines = ("in x[64, 50]", f"init x = rng.normal(size=(64, 50)) * {scale}", "out y[64]")
    inputs, complaint = problem(*lines, "expect y = np.abs(x).sum(axis=1)")
    y = np.abs(inputs["x"]).sum(axis=1)
    assert complaint(y) is None
    y[9] *= 1.01
    assert "y[9] is" in complaint(y)


def test_a_half_that_is_always_rounded_one_way_fails():
    inputs, complaint = problem("in x[500]", "out y[500]", "expect y = x / 3", output=np.float16)
    exact = inputs["x"].astype(float) / 3
    nearest = exact.astype(np.float16)
    assert complaint(nearest) is None
    assert complaint(inputs["x"].astype(np.float16) * np.float16(1 / 3)) is None
    assert "rounded up" in complaint(np.where(nearest < exact, np.nextafter(nearest, 9), nearest))


def test_an_integer_that_is_wrong_in_its_top_bit_is_not_called_unwritten():
    y, complaint = doubling(dtype=np.uint32)
    y[0, 0] ^= 1 << 31
    assert "expected" in complaint(y)


def test_an_expect_may_read_the_bytes_of_an_integer():
    lines = ("in x[9]", "out y[36]", "expect y = x.view(np.uint8)")
    inputs, complaint = problem(*lines, dtype=np.int32, output=np.uint8)
    assert complaint(inputs["x"].view(np.uint8)) is None


@pytest.mark.parametrize("settings", [{"atol": 2}, {"rtol": 1.5}])
def test_a_tolerance_that_zeros_would_meet_is_refused(settings):
    with pytest.raises(wb.InputError, match=r"tolerance .tol = .*an output of zeros would pass"):
        doubling(**settings)
