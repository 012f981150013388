"""The built-in `gemm`. A trial also looks for overruns and for scratch that was never written."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from workbench.runtime import Database

# One element; primes; whole words but no whole tile; whole tiles; one long side each.
SHAPES = [(1, 1, 1), (67, 131, 37), (72, 68, 20), (128, 64, 32), (3, 2, 1031), (257, 4, 2)]
DTYPES = {"float": "f4", "double": "f8", "half": "f2", "complex64": "c8", "complex128": "c16"}
KNOBS = ("BM", "BN", "BK", "TM", "TN")


def gemm_with(scalars):
    text = wb.load("gemm").text
    assert "alpha = 1, beta = 0" in text
    return wb.parse(text.replace("alpha = 1, beta = 0", scalars))


def failures(gemm, device, config, shapes=SHAPES, **settings):
    problems = (
        gemm.at(m=m, n=n, k=k, device=device, cache="hot", **settings) for m, n, k in shapes
    )
    trials = {str(problem): problem.run(config) for problem in problems}
    return {problem: trial.outcome() for problem, trial in trials.items() if not trial.ok}


@pytest.mark.slow
@pytest.mark.parametrize("route", ["direct", "indirect"])
@pytest.mark.parametrize(
    ("element", "trans_a", "trans_b"),
    [
        ("float", "no", "no"),
        ("double", "yes", "no"),
        ("half", "no", "yes"),
        ("complex64", "conjugate", "yes"),
        ("complex128", "yes", "conjugate"),
    ],
)
def test_both_routes_are_right_in_every_type(device, route, element, trans_a, trans_b):
    gemm = gemm_with("alpha = 0.5 - 2j if COMPLEX else 0.5, beta = 3 + 1j if COMPLEX else -3")
    options = {"T": element, "TRANS_A": trans_a, "TRANS_B": trans_b}
    assert failures(gemm, device, {"ROUTE": route}, **options) == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("route", "values"),
    [
        ("direct", (128, 128, 16, 8, 8)),  # the default for large products on a GPU
        ("direct", (16, 128, 16, 4, 4)),  # more work-items than A's slab has words
        ("indirect", (128, 16, 16, 8, 4)),  # strips narrower than 8
    ],
)
def test_other_tiles_are_right(device, route, values):
    config = dict(zip(KNOBS, values, strict=True), ROUTE=route)
    assert failures(wb.load("gemm"), device, config) == {}


@pytest.mark.parametrize("route", ["direct", "indirect"])
@pytest.mark.parametrize(("scalars", "unread"), [("1, beta = 0", "C"), ("0, beta = 2", "AB")])
def test_what_a_zero_multiplies_may_be_nan(device, route, scalars, unread):
    def inputs(m, n, k):
        shapes = {"A": (m, k), "B": (k, n), "C": (m, n)}
        return {name: np.full(shapes[name], np.nan, np.float32) for name in unread}

    gemm = gemm_with(f"alpha = {scalars}")
    assert failures(gemm, device, {"ROUTE": route}, SHAPES[1:3], inputs=inputs) == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("element", "trans_a", "trans_b"),
    [("float", "conjugate", "yes"), ("half", "yes", "no"), ("complex64", "no", "conjugate")],
)
def test_a_call_takes_sizes_and_type_from_its_arrays(device, element, trans_a, trans_b):
    """Small whole numbers make every type exact, so no reference or tolerance is involved."""
    dtype, rng = np.dtype(DTYPES[element]), np.random.default_rng(0)

    def matrix(*shape):
        real, imaginary = rng.integers(-2, 3, (2, *shape))
        return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)

    def stored(factor, trans):
        return {"no": factor, "yes": factor.T, "conjugate": factor.T.conj()}[trans]

    @settings(max_examples=40, deadline=None, derandomize=True, database=None)
    @given(*[st.integers(1, 140)] * 3, st.integers(-2, 2), st.integers(-2, 2))
    def check(m, n, k, alpha, beta):
        a, b, c = matrix(m, k), matrix(k, n), matrix(m, n)
        right = alpha * (a @ b) + beta * c
        assert gemm(A=stored(a, trans_a), B=stored(b, trans_b), C=c, alpha=alpha, beta=beta) is c
        np.testing.assert_array_equal(c, right)

    with Database() as database:
        gemm = database.kernel("gemm", device, TRANS_A=trans_a, TRANS_B=trans_b)
        check()
        assert gemm.selection.options["T"] == element
