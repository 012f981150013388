import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database

SHAPES = [(1, 1), (1, 4099), (3, 7), (67, 1030), (129, 2048), (1025, 3)]
KNOBS = ("WG", "LANES", "ROWS", "VECTOR", "UNROLL")


@pytest.mark.slow
@pytest.mark.parametrize(
    "values", [(256, 64, 1, 4, 4), (64, 1, 4, 8, 2), (128, 128, 2, 1, 8), (64, 8, 4, 2, 1)]
)
def test_it_is_right_at_odd_sizes(device, values):
    gemv, config = wb.load("gemv"), dict(zip(KNOBS, values, strict=True))
    trials = {(m, n): gemv.at(m=m, n=n, device=device).run(config) for m, n in SHAPES}
    assert {shape: trial.outcome() for shape, trial in trials.items() if not trial.ok} == {}


def test_its_winner_serves_other_shapes(device):
    assert wb.load("gemv").at(m=64, n=64, device=device).tune(evals=1, progress=False).promoted
    rng = np.random.default_rng(0)
    with Database() as database:
        gemv = database.kernel("gemv", device)
        for m, n in SHAPES:
            a, x = (rng.integers(-9, 9, shape).astype(np.float32) for shape in ((m, n), n))
            np.testing.assert_array_equal(gemv(A=a, x=x), a @ x)
