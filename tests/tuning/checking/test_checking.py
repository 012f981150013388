"""Inputs, tolerances and the comparison, with NumPy in the kernel's place."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.runtime.binding import buffers, scope_of
from workbench.tuning.checking.comparison import POISON, compare
from workbench.tuning.checking.expectation import Data, from_expect
from workbench.tuning.checking.inputs import Spec, make_fixture

LIMITS = {"max_mem_alloc_size": 1 << 28, "global_mem_size": 1 << 30}
INEXACT = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.complex64, np.complex128]


def problem(*lines, dtype=np.float32, **settings):
    """The inputs, and a function that gives the complaint about an output `y`, or None."""
    plan = wb.parse("".join(f"#pragma wb {line}\n" for line in lines))._definition.plan
    scope, data = scope_of(plan, LIMITS, *plan.point({})), Data(**settings)
    specs = {
        name: Spec(buffer.role, buffer.shape, np.dtype(dtype))
        for name, buffer in buffers(scope, "in", "inout", "out").items()
    }
    fixture = make_fixture(scope, specs, data.inputs, data.seed)
    bounds = from_expect(scope, fixture, data)["y"]

    def complaint(y):
        fault = compare("y", np.array(y, dtype).reshape(specs["y"].shape), bounds, True)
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
