"""The built-in `mma_gemm`. Off NVIDIA and AMD, both families of instructions are emulated."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from workbench.runtime import Database

KNOBS = ("INSTRUCTION", "WAVE_M", "WAVE_N", "WAVES_M", "WAVES_N", "BK", "STAGES")
# Primes; whole words but no whole tile; more tiles down than one band has.
SHAPES = [(67, 131, 37), (72, 40, 328), (1200, 70, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "values"),
    [
        ("half no no", ("mfma_32x32x4", 64, 64, 1, 2, 16, 2)),
        ("bfloat16 yes yes", ("mfma_16x16x4", 64, 64, 1, 1, 32, 2)),
        ("half yes no", ("mfma_16x16x16", 16, 16, 1, 4, 16, 2)),  # fewer words than work-items
        ("half no no", ("mma_16x8x16", 64, 32, 2, 2, 32, 2)),
        ("bfloat16 yes yes", ("mma_16x8x16", 16, 32, 1, 2, 64, 4)),
    ],
)
def test_each_instruction_is_right_at_any_size(device, options, values):
    family = "mma" if device.limits["compute_capability"] else "mfma"
    if device.limits["warp_size"] > 1 and values[0].split("_")[0] != family:
        pytest.skip("this card has the other family")
    at = dict(zip(("T", "TRANS_A", "TRANS_B"), options.split(), strict=True))
    config = dict(zip(KNOBS, values, strict=True))
    for m, n, k in SHAPES:
        trial = wb.load("mma_gemm").at(at, m=m, n=n, k=k, device=device, cache="hot").run(config)
        assert trial.ok, (m, n, k, trial.outcome())


@pytest.mark.parametrize(("dtype", "trans_b"), [(np.float16, "no"), (ml_dtypes.bfloat16, "yes")])
def test_a_call_sums_in_float_and_rounds_once(device, dtype, trans_b):
    """Sums of these whole numbers are exact in float, but not in either narrow type."""
    rng = np.random.default_rng(0)

    @settings(max_examples=20, deadline=None, derandomize=True, database=None)
    @given(*[st.integers(1, 140)] * 3)
    def check(m, n, k):
        a, b = rng.integers(-9, 21, (m, k)), rng.integers(-9, 21, (k, n))
        c = kernel(A=a.astype(dtype), B=(b.T if trans_b == "yes" else b).astype(dtype))
        assert c.dtype == dtype
        np.testing.assert_array_equal(
            c.astype(float), (a @ b).astype("f4").astype(dtype).astype(float)
        )

    with Database() as database:
        kernel = database.kernel("mma_gemm", device, TRANS_B=trans_b)
        check()
